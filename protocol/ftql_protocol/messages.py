"""Control messages: msgpack maps, distinguished by the key "type".

`tag=` and `field(name=...)` pin the names that SPEC.md specifies.
"""

import math
from typing import Annotated, Any, Literal

import msgpack
import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from ftql_protocol.config import (
    FLOAT_BITS,
    MAX_ACTIONS,
    BitsPerRound,
    Count,
    Feedback,
    Milliseconds,
    Name,
    PlayerConfig,
    QuantizerName,
    StrictStruct,
)
from ftql_protocol.errors import InputError, MalformedFrameError, VersionMismatchError

VERSION = 1
MAX_REASON_LENGTH = 2000
MAX_PARAMS_BYTES = 60_000
_MAX_LIST_LENGTH = 1024
_MAX_MAP_LENGTH = 64
_MAX_PARAMS_DEPTH = 8
_FIXMAP_PREFIX = 0x8  # the high four bits of a msgpack map with at most 15 keys

Token = Annotated[str, Meta(max_length=64)]
Reason = Annotated[str, Meta(max_length=MAX_REASON_LENGTH)]


class AgentOverrides(StrictStruct, frozen=True, kw_only=True, omit_defaults=True):
    """The settings that an agent chooses for itself. The coordinator supplies the rest."""

    bits: Annotated[int, Meta(ge=1, le=FLOAT_BITS)] | BitsPerRound | None = None
    quantizer: QuantizerName | None = None
    learner: Name | None = None
    params: dict[Name, Any] = {}
    feedback: Feedback | None = None
    preset: Literal["paper"] | None = None
    acknowledge: bool = False

    def __post_init__(self) -> None:
        if not _is_serializable(self.params) or len(msgpack.packb(self.params)) > MAX_PARAMS_BYTES:
            raise InputError(
                f"an agent can send up to {_MAX_MAP_LENGTH} parameters in {MAX_PARAMS_BYTES:,}"
                f" bytes: finite numbers, UTF-8 text, and lists of up to {_MAX_LIST_LENGTH:,} items"
            )


def _is_serializable(value: object, depth: int = 0) -> bool:
    """Return whether `value` fits in a Join, and in the JSON and TOML files of a saved run."""
    match value:
        case dict() if len(value) <= _MAX_MAP_LENGTH:
            has_text_keys = all(isinstance(key, str) and _is_utf8(key) for key in value)
            return has_text_keys and _is_serializable([*value.values()], depth)
        case list() | tuple() if len(value) <= _MAX_LIST_LENGTH and depth < _MAX_PARAMS_DEPTH:
            return all(_is_serializable(item, depth + 1) for item in value)
        case int():
            return abs(value) < 2**63
        case float():
            return math.isfinite(value)
    return isinstance(value, str) and _is_utf8(value)


def _is_utf8(text: str) -> bool:
    """Return False for lone surrogates, which undecodable command-line bytes become."""
    return text.encode(errors="replace").decode() == text


class Join(StrictStruct, frozen=True, kw_only=True, tag="join"):
    """An agent's request to control a player.

    Attributes:
        token: Identifies the agent across its connections.
        session: From the last Welcome, if the agent still has that session's state.
        completed_rounds: The number of rounds that this state covers.
        features: The values of `Feature` that the agent implements. Other names are ignored.
        max_history_bytes: The limit on a HistoryChunk's records, which one round may exceed.
    """

    version: int
    player: Count
    token: Token = ""
    overrides: AgentOverrides = field(name="choice", default=AgentOverrides())
    session: Token = ""
    completed_rounds: Count = field(name="done", default=0)
    features: tuple[Token, ...] = ()
    max_history_bytes: Count | UnsetType = field(name="chunk", default=UNSET)


class HistoryRequest(StrictStruct, frozen=True, tag="more"):
    """A request for the next HistoryChunk."""


class Ping(StrictStruct, frozen=True, tag="ping"):
    """An agent's keepalive, and its reply to a Probe."""


class FinalReport(StrictStruct, frozen=True, kw_only=True, tag="report"):
    """An agent's final strategy and snapshots, as little-endian float64 arrays."""

    strategy: bytes
    snapshots: bytes = b""


class Failed(StrictStruct, frozen=True, kw_only=True, tag="failed"):
    """An agent's notice that its learner raised an exception."""

    reason: Reason


class Welcome(StrictStruct, frozen=True, kw_only=True, tag="welcome"):
    """The acceptance of a Join.

    Attributes:
        completed_rounds: The Join's, or 0 if the agent must discard its state.
        period_milliseconds: The minimum duration of a round, if the agent has `Feature.PERIOD`.
    """

    config: PlayerConfig = field(name="terms")
    session: Token
    completed_rounds: Count = field(name="done")
    period_milliseconds: Milliseconds | UnsetType = field(name="period", default=UNSET)


class HistoryChunk(StrictStruct, frozen=True, kw_only=True, tag="history"):
    """Journal records to replay.

    Attributes:
        end_round: For a scheduled player, the rounds that are complete after these records.
        is_live: Whether live play follows the last record.
    """

    start_round: Count = field(name="first")
    end_round: Count | UnsetType = field(name="end", default=UNSET)
    records: bytes
    is_live: bool = field(name="live")


class Waiting(StrictStruct, frozen=True, kw_only=True, tag="waiting"):
    """The players that the coordinator is waiting for."""

    players: tuple[Count, ...]


class Probe(StrictStruct, frozen=True, tag="probe"):
    """A liveness check of a connection, which the agent answers with a Ping."""


class JoinRejected(StrictStruct, frozen=True, kw_only=True, tag="refused"):
    """The rejection of a Join."""

    reason: Reason


class Stopped(StrictStruct, frozen=True, kw_only=True, tag="stopped"):
    """The coordinator's notice that it ended the run, or this agent's part in it, early."""

    reason: Reason


class RunFinished(StrictStruct, frozen=True, tag="done"):
    """The run is complete and its result is stored."""


UplinkMessage = Join | HistoryRequest | Ping | FinalReport | Failed
DownlinkMessage = Welcome | HistoryChunk | Waiting | Probe | JoinRejected | Stopped | RunFinished


def truncate_reason(cause: object) -> str:
    """Convert text or an exception to valid UTF-8 of at most MAX_REASON_LENGTH characters."""
    return str(cause).encode(errors="replace").decode()[:MAX_REASON_LENGTH]


def is_control_frame(frame: bytes) -> bool:
    """Return whether `frame` is a control message (a map), not a round frame (integer or bin)."""
    return bool(frame) and frame[0] >> 4 == _FIXMAP_PREFIX


def encode_message(message: UplinkMessage | DownlinkMessage) -> bytes:
    """Serialize a control message."""
    frame: bytes = msgpack.packb(msgspec.to_builtins(message, builtin_types=(bytes,)))
    return frame


def decode_uplink(frame: bytes) -> UplinkMessage:
    """Parse an agent's control message, or raise MalformedFrameError."""
    fields = _unpack_fields(frame, max_array_length=_MAX_LIST_LENGTH)
    if fields.get("type") == "join" and (version := fields.get("version")) != VERSION:
        agent_version = version if isinstance(version, int) else "unknown"
        raise VersionMismatchError(
            f"the agent uses protocol version {agent_version} and the coordinator version"
            f" {VERSION}; install the same release of ftql at both ends"
        )
    message: UplinkMessage = _convert_fields(fields, UplinkMessage)
    return message


def decode_downlink(frame: bytes) -> DownlinkMessage:
    """Parse the coordinator's control message, or raise MalformedFrameError."""
    fields = _unpack_fields(frame, max_array_length=MAX_ACTIONS)
    message: DownlinkMessage = _convert_fields(fields, DownlinkMessage)
    return message


def _unpack_fields(frame: bytes, max_array_length: int) -> dict[str, Any]:
    if not is_control_frame(frame):
        raise MalformedFrameError("the frame is not a control message")
    try:
        fields: dict[str, Any] = msgpack.unpackb(
            frame, max_array_len=max_array_length, max_map_len=_MAX_MAP_LENGTH, max_ext_len=0
        )
    except ValueError as error:
        raise MalformedFrameError(str(error)) from None
    return fields


def _convert_fields(fields: dict[str, Any], message_type: Any) -> Any:
    try:
        return msgspec.convert(fields, message_type, builtin_types=(bytes,))
    except msgspec.ValidationError as error:
        raise MalformedFrameError(str(error)) from None
