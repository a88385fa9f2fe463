"""Records the other collectors' cumulative sums at planned rounds, for every replica."""

from dataclasses import dataclass

import numpy as np

from ftql_compiler.math import maximum
from ftql_compiler.primitives import Lanes, inline, unlikely, where
from ftql_compiler.program import Program, bind_kernel
from ftql_compiler.state import (
    ConstantIntArray,
    DynamicRows,
    FloatArray,
    IntArray,
    MutableInt,
    Rows,
    State,
)
from ftql_coordinator.metrics.base import MetricInputs
from ftql_coordinator.metrics.checkpoint_plan import TOTALS_PER_CHECKPOINT, CheckpointPlan

_SENTINEL_ROUND = np.iinfo(np.int64).max  # ends a list of rounds; no run reaches it
# The rows of one checkpoint's totals.
_PAYOFF, _ACTIVE_ROUNDS, _FAIRNESS, _COLLISIONS, _SENT_BITS, _REGRET = range(TOTALS_PER_CHECKPOINT)


@dataclass(frozen=True, kw_only=True)
class CumulativeRows:
    """The running sums that checkpoints read. One that the run does not collect is None."""

    action_counts: Rows  # [player, action]
    payoff_sums: Rows  # [player]
    collision_counts: Rows | None
    sent_bits: Rows | None
    swap_gains: Rows | None  # [player, action played, alternative]


class _CheckpointState(State):
    next_round: MutableInt  # the earlier of the next entries of the two arrays
    total_rounds: IntArray
    total_index: MutableInt
    totals: DynamicRows  # [checkpoint, total]
    count_rounds: IntArray
    count_index: MutableInt
    recorded_counts: DynamicRows  # [checkpoint, player, action]

    player_count: int
    action_offsets: ConstantIntArray
    action_counts: Rows
    payoff_sums: Rows
    collision_counts: Rows
    collision_row_count: int
    sent_bits: Rows
    sent_bit_row_count: int
    swap_gains: Rows
    regret_player_count: int


@inline
def _sum_rows(rows: Rows, start: int, count: int, stride: int) -> Lanes:
    total = 0.0
    for index in range(count):
        total += rows[start + index * stride]
    return total


@inline
def _sum_external_regrets(state: _CheckpointState) -> Lanes:
    total = 0.0
    start = 0
    for player in range(state.regret_player_count):
        action_count = state.action_offsets[player + 1] - state.action_offsets[player]
        best_gain = _sum_rows(state.swap_gains, start, action_count, action_count)
        for alternative in range(1, action_count):
            gain = _sum_rows(state.swap_gains, start + alternative, action_count, action_count)
            best_gain = maximum(gain, best_gain)
        total += best_gain
        start += action_count * action_count
    return total


@inline
def _record_play_totals(state: _CheckpointState, row: int) -> None:
    payoff_total = 0.0
    active_round_total = 0.0
    active_player_count = 0.0
    mean_sum = 0.0
    squared_mean_sum = 0.0
    for player in range(state.player_count):
        start = state.action_offsets[player]
        action_count = state.action_offsets[player + 1] - start
        active_rounds = _sum_rows(state.action_counts, start, action_count, 1)
        mean_payoff = state.payoff_sums[player] / maximum(active_rounds, 1.0)
        payoff_total += state.payoff_sums[player]
        active_round_total += active_rounds
        active_player_count += where(active_rounds > 0.0, 1.0, 0.0)
        mean_sum += mean_payoff
        squared_mean_sum += mean_payoff * mean_payoff
    state.totals[row + _PAYOFF] = payoff_total
    state.totals[row + _ACTIVE_ROUNDS] = active_round_total
    # Jain's index, over the players that have been active. Payoffs that are all 0 count as equal.
    has_payoff = squared_mean_sum > 0.0
    denominator = where(has_payoff, active_player_count * squared_mean_sum, 1.0)
    state.totals[row + _FAIRNESS] = where(has_payoff, mean_sum * mean_sum / denominator, 1.0)


def _record_checkpoints(state: _CheckpointState, start_round: int, round_count: int) -> None:
    if unlikely(start_round >= state.next_round):
        action_count = state.action_offsets[state.player_count]
        # Several are due at once after rounds in which no player was active.
        while start_round >= state.total_rounds[state.total_index]:
            row = state.total_index * TOTALS_PER_CHECKPOINT
            totals = state.totals
            _record_play_totals(state, row)
            totals[row + _COLLISIONS] = _sum_rows(
                state.collision_counts, 0, state.collision_row_count, 1
            )
            totals[row + _SENT_BITS] = _sum_rows(state.sent_bits, 0, state.sent_bit_row_count, 1)
            totals[row + _REGRET] = _sum_external_regrets(state)
            state.total_index += 1
        while start_round >= state.count_rounds[state.count_index]:
            row = state.count_index * action_count
            for action in range(action_count):
                state.recorded_counts[row + action] = state.action_counts[action]
            state.count_index += 1
        state.next_round = min(
            state.total_rounds[state.total_index], state.count_rounds[state.count_index]
        )


@dataclass(frozen=True, kw_only=True)
class CheckpointTotals:
    """Sums over all players up to each of `rounds`, with shape (replica, checkpoint)."""

    rounds: IntArray
    payoffs: FloatArray
    active_rounds: FloatArray
    fairness: FloatArray  # not a sum: Jain's index of the players' mean payoffs so far
    collisions: FloatArray | None
    sent_bits: FloatArray | None  # None if the bits per active round are constant
    external_regrets: FloatArray | None


@dataclass(frozen=True)
class CheckpointRecords:
    """What a finished run recorded. It holds only arrays, so it can outlive the run."""

    plan: CheckpointPlan
    totals: CheckpointTotals
    count_rounds: IntArray
    recorded_counts: FloatArray  # [replica, checkpoint, action]

    def get_action_counts(self, completed_rounds: IntArray) -> FloatArray:
        """Return [replica, point, action] at `recent_start_rounds` or `evaluation_rounds`."""
        return self.recorded_counts[:, np.searchsorted(self.count_rounds, completed_rounds)]


class CheckpointRecorder:
    """Its `step` runs before all other steps of a frame, and costs one comparison in most."""

    def __init__(self, inputs: MetricInputs, plan: CheckpointPlan, sums: CumulativeRows) -> None:
        layout = inputs.layout
        self.event_rounds = plan.resolved_event_rounds
        self._plan = plan
        self._sums = sums
        self._round_count = inputs.round_count
        self._count_rounds = np.union1d(plan.recent_start_rounds, plan.evaluation_rounds)
        self._action_count = int(inputs.action_offsets[-1])
        self._state = _CheckpointState(
            layout,
            total_rounds=np.append(plan.total_rounds, _SENTINEL_ROUND),
            totals=layout.allocate_rows(len(plan.total_rounds) * TOTALS_PER_CHECKPOINT),
            count_rounds=np.append(self._count_rounds, _SENTINEL_ROUND),
            recorded_counts=layout.allocate_rows(
                max(len(self._count_rounds) * self._action_count, 1)
            ),
            player_count=inputs.player_count,
            action_offsets=inputs.action_offsets,
            action_counts=sums.action_counts,
            payoff_sums=sums.payoff_sums,
            # A field must hold rows, so one that is never read holds `payoff_sums`.
            collision_counts=sums.collision_counts or sums.payoff_sums,
            collision_row_count=len(sums.collision_counts or ()),
            sent_bits=sums.sent_bits or sums.payoff_sums,
            sent_bit_row_count=len(sums.sent_bits or ()),
            swap_gains=sums.swap_gains or sums.payoff_sums,
            regret_player_count=inputs.player_count if sums.swap_gains else 0,
        )
        self.step = bind_kernel(_record_checkpoints, self._state)

    def finish_records(self) -> CheckpointRecords:
        """Record the remaining checkpoints, after the last round, and return them all."""
        Program([self.step], 1).run(self._round_count, 1)
        replica_count = self._state.layout.replica_count
        totals = self._state.totals.read().reshape(replica_count, -1, TOTALS_PER_CHECKPOINT)
        count_shape = (replica_count, len(self._count_rounds), self._action_count)
        counts = self._state.recorded_counts.read()[:, : count_shape[1] * count_shape[2]]
        sums = self._sums
        return CheckpointRecords(
            self._plan,
            CheckpointTotals(
                rounds=self._plan.total_rounds,
                payoffs=totals[..., _PAYOFF],
                active_rounds=totals[..., _ACTIVE_ROUNDS],
                fairness=totals[..., _FAIRNESS],
                collisions=totals[..., _COLLISIONS] if sums.collision_counts else None,
                sent_bits=totals[..., _SENT_BITS] if sums.sent_bits else None,
                external_regrets=totals[..., _REGRET] if sums.swap_gains else None,
            ),
            self._count_rounds,
            counts.reshape(count_shape),
        )
