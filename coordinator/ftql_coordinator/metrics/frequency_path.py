"""Records replica 0's action counts over time, for a chart of its frequencies in the simplex."""

from math import ceil

import numpy as np

from ftql_compiler.primitives import unlikely
from ftql_compiler.program import bind_kernel
from ftql_compiler.state import DynamicRows, FloatArray, IntArray, Layout, MutableInt, Rows, State
from ftql_coordinator.metrics.base import Collector, MetricInputs

SIMPLEX_ACTION_COUNT = 3
_MAX_TOTAL_ACTIONS = 600
# Frequencies change in proportion to 1 / round, so the points are spaced logarithmically.
_MAX_POINT_COUNT = 600
_SENTINEL_ROUND = np.iinfo(np.int64).max  # ends a list of rounds; no run reaches it


class _PathState(State):
    point_rounds: IntArray
    point_count: MutableInt
    action_count: int
    action_counts: Rows  # [player, action]
    recorded_counts: DynamicRows  # [point, player, action]


def _record_point(state: _PathState, start_round: int, round_count: int) -> None:
    while unlikely(start_round + round_count >= state.point_rounds[state.point_count]):
        first_row = state.point_count * state.action_count
        for action in range(state.action_count):
            state.recorded_counts[first_row + action] = state.action_counts[action]
        state.point_count += 1


def has_frequency_path(action_counts: list[int]) -> bool:
    """Return whether a small game has a player whose frequencies lie in a triangle."""
    return SIMPLEX_ACTION_COUNT in action_counts and sum(action_counts) <= _MAX_TOTAL_ACTIONS


class FrequencyPathCollector(Collector):
    """Copies `action_counts`, the rows of the play collector, at the end of each of `rounds`."""

    def __init__(self, inputs: MetricInputs, action_counts: Rows) -> None:
        frame_count = ceil(inputs.round_count / inputs.batch_size)
        frames = np.unique(np.geomspace(1, frame_count, _MAX_POINT_COUNT).round().astype(np.int64))
        self.rounds: IntArray = np.minimum(frames * inputs.batch_size, inputs.round_count)
        first_block = Layout(1, inputs.layout.lane_count)
        self._state = _PathState(
            first_block,
            point_rounds=np.append(self.rounds, _SENTINEL_ROUND),
            action_count=len(action_counts),
            action_counts=action_counts,
            recorded_counts=first_block.allocate_rows(len(self.rounds) * len(action_counts)),
        )
        self.step = bind_kernel(_record_point, self._state)

    def get_action_counts(self) -> FloatArray:
        """Return [point, all players' actions]: the counts of replica 0 at each of `rounds`."""
        return self._state.recorded_counts.read().reshape(len(self.rounds), -1)
