"""A player's active rounds: a function of the seed, its activity and its absences.

The number of idle rounds before an active one is geometric, so rare activity costs nothing per
idle round. It is found by multiplication and comparison only, which any IEEE 754 implementation
reproduces exactly. With q₀ = 1 − activity and qⱼ₊₁ = qⱼ × qⱼ, and the stream's next sample u:

    survival = 1, gap = 0
    for j from 30 down to 0:
        if survival × qⱼ ≥ 1 − u: survival = survival × qⱼ, gap = gap + 2ʲ

The first gap starts at round 0, and each later one after the previous active round. If a gap ends
inside an absence, that round is not active, and the next gap starts at the end of the absence.
"""

from collections.abc import Sequence

import numpy as np

from ftql_compiler.primitives import any_lane, as_word, inline
from ftql_compiler.program import Program, bind_kernel
from ftql_compiler.state import BlockIntArray, FloatPointer, IntArray, Layout, State
from ftql_protocol.config import PlayerConfig
from ftql_protocol.random_streams import Purpose, derive_stream_keys, draw_uniform

_GAP_BITS = 31  # 2**31 − 1 exceeds MAX_ROUNDS
_MIN_THRESHOLD = 2.0**-52  # of 1 − u, so a smaller qⱼ never passes the test
_LAST_ABSENCE = (2**62, 2**62)  # ends each player's list; no round reaches it

# The columns of `ActivityState.samplers`.
_STREAM_KEY, _POSITION, _POWER_INDEX, _POWER_COUNT, _ABSENCE_INDEX, _COLUMN_COUNT = range(6)


class ActivityState(State):
    """Samples the active rounds of several players. It has one lane for each block of replicas."""

    player_count: int
    total_rounds: int
    samplers: BlockIntArray  # [player, column]
    idle_powers: FloatPointer  # the qⱼ of each distinct activity
    absence_bounds: IntArray  # each player's start and end rounds, alternating

    def initialize(self, configs: Sequence[PlayerConfig]) -> None:
        """Set the fields above for a run of `configs`. Block b samples for replica b."""
        samplers = np.zeros((self.layout.block_count, len(configs), _COLUMN_COUNT), np.int64)
        idle_powers: list[float] = []
        power_ranges: dict[float, tuple[int, int]] = {}
        absence_bounds: list[int] = []
        for index, config in enumerate(configs):
            if config.activity not in power_ranges:
                powers = _compute_idle_powers(config.activity)
                power_ranges[config.activity] = (len(idle_powers), len(powers))
                idle_powers += powers
            keys = derive_stream_keys(config.seed, Purpose.ACTIVITY, config.player, self.layout)
            samplers[:, index, _STREAM_KEY] = keys[:, 0].view(np.int64)
            samplers[:, index, [_POWER_INDEX, _POWER_COUNT]] = power_ranges[config.activity]
            samplers[:, index, _ABSENCE_INDEX] = len(absence_bounds)
            for absence in (*config.absences, _LAST_ABSENCE):
                absence_bounds += absence
        self.set("player_count", len(configs))
        self.set("total_rounds", configs[0].round_count)
        self.set("samplers", samplers)
        self.set("idle_powers", np.array(idle_powers, np.float64))
        self.set("absence_bounds", np.array(absence_bounds, np.int64))


def _compute_idle_powers(activity: float) -> list[float]:
    """Return q₀, q₁ and so on, as far as they can affect a gap."""
    powers: list[float] = []
    power = 1.0 - activity
    while power >= _MIN_THRESHOLD and len(powers) < _GAP_BITS:
        powers.append(power)
        power *= power
    return powers


@inline
def _draw_gap(state: ActivityState, row: int) -> int:
    samplers = state.samplers
    gap = 0
    if samplers[row + _POWER_COUNT]:
        stream_key = as_word(samplers[row + _STREAM_KEY])
        threshold = 1.0 - draw_uniform(stream_key, samplers[row + _POSITION])
        samplers[row + _POSITION] += 1
        survival = 1.0
        for bit in range(samplers[row + _POWER_COUNT] - 1, -1, -1):
            product = survival * state.idle_powers[samplers[row + _POWER_INDEX] + bit]
            if any_lane(threshold <= product):
                survival = product
                gap += 1 << bit
    return gap


@inline
def draw_next_active_round(state: ActivityState, player: int, start_round: int) -> int:
    """Return the first active round from `start_round` on, or `total_rounds` if there is none.

    `start_round` must be 0 in the player's first call, and then 1 + the previous result.
    """
    row = player * _COLUMN_COUNT
    while start_round < state.total_rounds:
        candidate = start_round + _draw_gap(state, row)
        index = state.samplers[row + _ABSENCE_INDEX]
        while state.absence_bounds[index + 1] <= candidate:
            index += 2
        state.samplers[row + _ABSENCE_INDEX] = index
        if candidate < state.absence_bounds[index]:
            return candidate if candidate < state.total_rounds else state.total_rounds
        start_round = state.absence_bounds[index + 1]
    return state.total_rounds


class _CountState(ActivityState):
    active_round_counts: BlockIntArray  # [player]


def _count_active_rounds(state: _CountState, start_round: int, round_count: int) -> None:
    for player in range(state.player_count):
        active_round = draw_next_active_round(state, player, 0)
        while active_round < state.total_rounds:
            state.active_round_counts[player] += 1
            active_round = draw_next_active_round(state, player, active_round + 1)


def count_active_rounds(configs: Sequence[PlayerConfig]) -> IntArray:
    """Return [player, replica]: the number of active rounds in the whole run."""
    replica_count = configs[0].replica_count
    counts = np.empty((len(configs), replica_count), np.int64)
    sampled_indices = []
    for index, config in enumerate(configs):
        if config.activity < 1:
            sampled_indices.append(index)
        else:
            counts[index] = config.present_round_count
    if sampled_indices:
        sampled_counts = np.zeros((replica_count, len(sampled_indices)), np.int64)
        state = _CountState(Layout(replica_count), active_round_counts=sampled_counts)
        state.initialize([configs[index] for index in sampled_indices])
        Program([bind_kernel(_count_active_rounds, state)], 1).run(0, 1)
        counts[sampled_indices] = sampled_counts.T
    return counts


def select_layout(configs: Sequence[PlayerConfig]) -> Layout:
    """Return the widest layout in which the replicas of a block have the same active rounds."""
    replica_count = configs[0].replica_count
    if any(config.activity < 1 for config in configs):
        return Layout(replica_count)
    return Layout.from_replica_count(replica_count)
