"""Runs a user's quantizer: a plain class with one instance at each end, on arrays of replicas."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ftql_compiler.program import Step
from ftql_compiler.state import BoolArray, FloatArray, Rows
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import MAX_CODE_BITS, MAX_MAGNITUDE, PlayerConfig
from ftql_protocol.errors import InputError, QuantizerError
from ftql_protocol.random_streams import Purpose
from ftql_protocol.user_classes import (
    USER_ERRORS,
    ReplicaGroup,
    bind_group_callbacks,
    convert_result,
    create_generators,
    describe_user_error,
    get_signature,
    group_replicas,
    select_named_arguments,
)

_INJECTED_PARAMETERS = ("actions", "replicas", "rng", "low", "high", "bits")


class UserQuantizer(Protocol):
    """What a user implements. Every array has one value per replica."""

    def get_bits(self, round_index: int) -> int:
        """Return the round's code width. Without this method it is the `bits` setting."""

    def encode(self, round_index: int, action: NDArray[np.intp], payoff: FloatArray) -> ArrayLike:
        """Return integer codes that fit in the round's width."""

    def decode(self, round_index: int, action: NDArray[np.intp], code: NDArray[Any]) -> ArrayLike:
        """Return the payoffs. It also gets the keyword `received` if it names it."""


def check_quantizer_class(name: str, factory: Any) -> None:
    """Raise InputError unless `factory` has a quantizer's methods and a usable constructor."""
    has_methods = all(callable(getattr(factory, method, None)) for method in ("encode", "decode"))
    if not (has_methods and callable(factory)):
        raise InputError(
            f"{name} must be a class with the methods encode(round_index, action, payoff) and"
            " decode(round_index, action, code)",
            parameter="quantizer",
        )
    try:
        arguments = select_named_arguments(factory, dict.fromkeys(_INJECTED_PARAMETERS))
        get_signature(factory).bind(**arguments)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"cannot construct {name}: {error}; its constructor can receive"
            f" {', '.join(_INJECTED_PARAMETERS)}",
            parameter="quantizer",
        ) from None


def uses_bits_setting(factory: type) -> bool:
    """Return whether the `bits` setting has any effect on a user's quantizer."""
    return "bits" in get_signature(factory).parameters or not hasattr(factory, "get_bits")


class _QuantizerEnd:
    """One instance of the user's class, connected to its replicas in one end's buffers."""

    def __init__(
        self,
        instance: UserQuantizer,
        group: ReplicaGroup,
        config: PlayerConfig,
        buffers: FrameBuffers,
        payoffs: Rows,
    ) -> None:
        assert buffers.code_widths is not None
        self._instance = instance
        self._group = group
        self._config = config
        self._buffers = buffers
        self._code_widths = buffers.code_widths
        self._payoffs = payoffs
        self._passes_received = "received" in get_signature(instance.decode).parameters
        self._round_index = 0
        self.max_width = 1

    def call_guarded(self, method: Callable[..., None], start_round: int, round_count: int) -> None:
        """Call one of the `*_frame` methods, and convert what it raises to QuantizerError."""
        try:
            method(self, start_round, round_count)
        except USER_ERRORS as error:
            raise QuantizerError(
                f"{self._config.quantizer.name} raised in round {self._round_index + 1:,}:"
                f" {describe_user_error(error)}"
            ) from error

    def write_frame_widths(self, start_round: int, round_count: int) -> None:
        """Write the frame's code widths."""
        for offset, width in enumerate(self._get_widths(start_round, round_count)):
            for row in self._get_rows(offset):
                self._group.write_row(self._code_widths, row, width)

    def encode_frame(self, start_round: int, round_count: int) -> None:
        """Write the frame's codes."""
        for offset in range(round_count):
            width = self._read_sent_width(offset)
            self.max_width = max(self.max_width, width)
            self._round_index = start_round + offset
            for row in self._get_rows(offset):
                codes = self._encode_row(row, width) if width else 0
                self._group.write_row(self._buffers.codes, row, codes)

    def decode_frame(self, start_round: int, round_count: int, usable: Rows) -> None:
        """Write the frame's payoffs, and in `usable`, whether each round has one."""
        for offset, width in enumerate(self._get_widths(start_round, round_count)):
            self._round_index = start_round + offset
            sent_width = self._read_sent_width(offset)
            if width != sent_width:
                raise ValueError(
                    f"get_bits() returned {width} at the decoder, but the code has {sent_width}"
                    " bits; it must depend only on what both ends know"
                )
            received = self._group.read_row(self._buffers.received, offset, np.bool_)
            self._group.write_row(usable, offset, received if width else False)
            if width:
                for row in self._get_rows(offset):
                    payoffs = self._decode_row(row, width, received)
                    self._group.write_row(self._payoffs, row, payoffs)

    def _get_widths(self, start_round: int, round_count: int) -> list[int]:
        if not hasattr(self._instance, "get_bits"):
            return [self._config.quantizer.bits] * round_count
        widths = []
        for round_index in range(start_round, start_round + round_count):
            self._round_index = round_index
            widths.append(_validate_width(self._instance.get_bits(round_index)))
        return widths

    def _read_sent_width(self, offset: int) -> int:
        return int(self._group.read_row(self._code_widths, self._get_rows(offset)[0])[0])

    def _get_rows(self, offset: int) -> range:
        codes_per_round = self._config.codes_per_round
        return range(offset * codes_per_round, (offset + 1) * codes_per_round)

    def _read_actions(self, row: int) -> NDArray[np.intp]:
        """Return the actions that the payoffs in `row` belong to."""
        if self._config.feedback == "bandit":
            return self._group.read_row(self._buffers.actions, row, np.intp)
        return np.full(self._group.replica_count, row % self._config.action_count, np.intp)

    def _encode_row(self, row: int, width: int) -> NDArray[Any]:
        payoffs = self._group.read_row(self._payoffs, row)
        result = self._instance.encode(self._round_index, self._read_actions(row), payoffs)
        codes = convert_result("encode", result, (self._group.replica_count,))
        max_code = 2**width - 1
        is_valid = (codes >= 0) & (codes <= np.int64(max_code)) & (np.floor(codes) == codes)
        if not is_valid.all():
            raise ValueError(
                f"encode() must return integers from 0 to {max_code} for a {width}-bit code,"
                f" not {codes[is_valid.argmin()]}"
            )
        return codes.astype(np.int64)  # the digest would distinguish the float -0.0 from 0

    def _decode_row(self, row: int, width: int, received: BoolArray) -> NDArray[Any]:
        codes = self._group.read_row(self._buffers.codes, row, np.int64)
        codes &= (2**width - 1) * received  # the link model also flips bits beyond `width`
        keywords = {"received": received.copy()} if self._passes_received else {}
        actions = self._read_actions(row)
        result = self._instance.decode(self._round_index, actions, codes, **keywords)
        payoffs = convert_result("decode", result, (self._group.replica_count,))
        payoffs = np.where(received, payoffs.astype(np.float64), 0.0)
        is_valid = abs(payoffs) <= MAX_MAGNITUDE
        if not is_valid.all():
            raise ValueError(
                f"decode() must return payoffs of magnitude up to {MAX_MAGNITUDE:g},"
                f" not {payoffs[is_valid.argmin()]}"
            )
        return payoffs


def _validate_width(width: Any) -> int:
    if np.ndim(width) == 0 and width in range(MAX_CODE_BITS + 1):
        return int(width)
    actual = f"shape {np.shape(width)}" if np.ndim(width) else f"{width!r:.80}"
    raise ValueError(
        f"get_bits() must return one integer from 0 to {MAX_CODE_BITS}, with shape (), not {actual}"
    )


class PythonCodec:
    """One end of a user's quantizer.

    Args:
        config: The player's configuration.
        buffers: The buffers of this end.
        payoffs: The encoder's input, or the decoder's output.
        custom_quantizers: The classes that this process's user supplied, by name.
    """

    def __init__(
        self,
        config: PlayerConfig,
        buffers: FrameBuffers,
        payoffs: Rows,
        custom_quantizers: Mapping[str, type],
    ) -> None:
        name = config.quantizer.name
        if name not in custom_quantizers:
            raise InputError(
                "an agent never imports a quantizer that the coordinator names:"
                f" start the agent with `quantizer={name}`",
                parameter="quantizer",
            )
        self._layout = payoffs.layout
        groups = group_replicas(config, self._layout)
        try:
            instances = _create_instances(custom_quantizers[name], config, groups)
        except USER_ERRORS as error:
            cause = describe_user_error(error)
            raise QuantizerError(f"{name} raised during initialization: {cause}") from error
        self._ends = [
            _QuantizerEnd(instance, group, config, buffers, payoffs)
            for instance, group in zip(instances, groups, strict=True)
        ]

    def build_width_step(self) -> Step:
        """Return a step that writes `code_widths`."""
        return self._bind_method(_QuantizerEnd.write_frame_widths)

    def build_encode_step(self) -> Step:
        """Return a step that writes `codes`."""
        return self._bind_method(_QuantizerEnd.encode_frame)

    def build_decode_step(self, usable: Rows) -> Step:
        """Return a step that writes the payoffs, and 0 to `usable` for a lost or unsent round."""
        return self._bind_method(partial(_QuantizerEnd.decode_frame, usable=usable))

    def get_max_width(self) -> int:
        """Return the width of the widest code so far, and at least 1."""
        return max(end.max_width for end in self._ends)

    def _bind_method(self, method: Callable[..., None]) -> Step:
        callbacks = [partial(end.call_guarded, method) for end in self._ends]
        return bind_group_callbacks(callbacks, self._layout)


def _create_instances(
    factory: type, config: PlayerConfig, groups: Sequence[ReplicaGroup]
) -> list[UserQuantizer]:
    arguments = select_named_arguments(
        factory,
        {
            "actions": config.action_count,
            "replicas": groups[0].replica_count,
            "rng": None,
            "low": config.quantizer.low,
            "high": config.quantizer.high,
            "bits": config.quantizer.bits,
        },
    )
    if "rng" not in arguments:
        return [factory(**arguments) for _ in groups]
    generators = create_generators(config, Purpose.CODE, groups)  # equal at both ends
    return [factory(**arguments | {"rng": generator}) for generator in generators]
