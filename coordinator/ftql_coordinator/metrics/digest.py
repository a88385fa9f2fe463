"""The checksum of every action and code, which all drivers of a run must agree on."""

import hashlib
from collections.abc import Sequence

from ftql_compiler.primitives import Lanes, Words, as_word, inline, to_bits
from ftql_compiler.program import bind_kernel
from ftql_compiler.state import BlockIntArray, IntArray, Layout, Rows, State, WordTable
from ftql_coordinator.metrics.base import Collector, MetricInputs
from ftql_protocol.config import PlayerConfig
from ftql_protocol.random_streams import Purpose, derive_stream_keys
from ftql_protocol.scheduled.calendar import Calendar, get_player

_MIX_SHIFT = 29
_MIX_MULTIPLIER = 0x9E3779B1  # a prime near 2**32 divided by the golden ratio
_LOW_HALF_MASK = 0xFFFFFFFF
_HALF_WORD_BITS = 32
_DIGEST_HEX_LENGTH = 16


class _DigestState(State):
    frame_buffer: Rows
    row_count: int
    salts: WordTable  # [row]
    digest: Words


@inline
def _hash_value(value: Lanes, salt: Words) -> Words:
    salted = to_bits(value) ^ salt
    return salted + (salted & as_word(_LOW_HALF_MASK)) * (salted >> _HALF_WORD_BITS)


@inline
def _mix_digest(digest: Words) -> Words:
    return (digest ^ (digest >> _MIX_SHIFT)) * _MIX_MULTIPLIER


@inline
def _update_digest(state: _DigestState, start_round: int, round_count: int) -> None:
    digest = state.digest
    for row in range(state.row_count):
        digest += _hash_value(state.frame_buffer[row], state.salts[row])
    state.digest = _mix_digest(digest)


class _ScheduledDigestState(_DigestState):
    active_players: BlockIntArray
    ending_frames: BlockIntArray
    round_actions: Rows
    code_starts: IntArray
    batch_size: int
    total_rounds: int


def _update_scheduled_digest(
    state: _ScheduledDigestState, start_round: int, round_count: int
) -> None:
    digest = state.digest
    for index in range(state.active_players[0]):
        player = get_player(state.active_players, index)
        digest += _hash_value(state.round_actions[player], state.salts[player])
    for index in range(state.ending_frames[0]):
        player = get_player(state.ending_frames, index)
        for row in range(state.code_starts[player], state.code_starts[player + 1]):
            digest += _hash_value(state.frame_buffer[row], state.salts[row])
    state.digest = _mix_digest(digest)


def _update_digest_after_batch(
    state: _ScheduledDigestState, start_round: int, round_count: int
) -> None:
    if (start_round + 1) % state.batch_size == 0 or start_round + 1 == state.total_rounds:
        _update_digest(state, start_round, round_count)


class DigestCollector(Collector):
    """Folds each frame's buffer into one 64-bit word per replica."""

    _state_class = _DigestState

    def __init__(self, inputs: MetricInputs) -> None:
        row_count = len(inputs.frame_buffer)
        self._state = self._state_class(
            inputs.layout,
            frame_buffer=inputs.frame_buffer,
            row_count=row_count,
            salts=derive_stream_keys(0, Purpose.DIGEST, 0, Layout(row_count)),
        )
        self.step = bind_kernel(_update_digest, self._state)

    def compute_digest(self) -> str:
        """Return a hexadecimal checksum of all replicas' words."""
        words = self._state.read("digest").astype("<u8")
        return hashlib.sha256(words.data).hexdigest()[:_DIGEST_HEX_LENGTH]


class ScheduledDigestCollector(DigestCollector):
    """Folds in each round's actions, and the codes of the frames that end in it.

    If no player `has_timing`, the digest is that of a `DigestCollector` on the same play.

    Args:
        inputs: Its `actions` hold one round.
        player_configs: Every player's configuration.
        calendar: Lists the active players and the ending frames.
        code_starts: [player + 1], the first row of its codes in `inputs.frame_buffer`.
    """

    _state_class = _ScheduledDigestState

    def __init__(
        self,
        inputs: MetricInputs,
        player_configs: Sequence[PlayerConfig],
        calendar: Calendar,
        code_starts: IntArray,
    ) -> None:
        super().__init__(inputs)
        state = self._state
        state.set("active_players", calendar.active_players)
        state.set("ending_frames", calendar.ending_frames)
        state.set("round_actions", inputs.actions)
        state.set("code_starts", code_starts)
        state.set("batch_size", player_configs[0].batch_size)
        state.set("total_rounds", inputs.round_count)
        has_timing = any(config.has_timing for config in player_configs)
        kernel = _update_scheduled_digest if has_timing else _update_digest_after_batch
        self.step = bind_kernel(kernel, state)
