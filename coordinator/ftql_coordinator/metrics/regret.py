"""The collector behind `measures`: regrets and the distribution of joint play."""

from math import prod

import numpy as np

from ftql_compiler.primitives import inline, slice_rows
from ftql_compiler.state import BlockIntArray, ConstantIntArray, FloatArray, Rows, State
from ftql_coordinator.metrics.base import Collector, MetricInputs
from ftql_protocol.scheduled.calendar import get_player

MAX_JOINT_COUNTS = 20_000_000  # profiles × replicas


class _RegretState(State):
    active_players: BlockIntArray
    player_count: int
    batch_size: int
    action_offsets: ConstantIntArray
    swap_offsets: ConstantIntArray  # [player + 1]: its first row in swap_gains
    actions: Rows
    counterfactual_payoffs: Rows  # [round, player, action]
    swap_gains: Rows  # [player, action played, alternative]
    joint_counts: Rows  # [profile]
    counts_joint_play: int  # 0 or 1


@inline
def _add_swap_gains(state: _RegretState, player: int, round_offset: int) -> None:
    round_stride = state.action_offsets[state.player_count]
    start = state.action_offsets[player]
    action_count = state.action_offsets[player + 1] - start
    action = state.actions[player * state.batch_size + round_offset]
    payoff_vector = slice_rows(
        state.counterfactual_payoffs, round_offset * round_stride + start, action_count
    )
    payoff = payoff_vector[action]
    row = state.swap_offsets[player] + action * action_count
    for alternative in range(action_count):
        state.swap_gains[row + alternative] += payoff_vector[alternative] - payoff


def _accumulate_regrets(state: _RegretState, start_round: int, round_count: int) -> None:
    for round_offset in range(round_count):
        profile_index = 0.0
        for player in range(state.player_count):
            _add_swap_gains(state, player, round_offset)
            action_count = state.action_offsets[player + 1] - state.action_offsets[player]
            action = state.actions[player * state.batch_size + round_offset]
            profile_index = profile_index * action_count + action
        if state.counts_joint_play:
            state.joint_counts[profile_index] += 1.0


def _accumulate_active_regrets(state: _RegretState, start_round: int, round_count: int) -> None:
    for index in range(state.active_players[0]):
        _add_swap_gains(state, get_player(state.active_players, index), 0)


class RegretCollector(Collector):
    """Sums what each alternative would have gained. It needs counterfactual payoffs."""

    def __init__(self, inputs: MetricInputs) -> None:
        layout = inputs.layout
        self._action_counts = inputs.action_counts
        profile_count = prod(inputs.action_counts)
        counts_joint_play = (
            inputs.active_players is None
            and profile_count * layout.replica_count <= MAX_JOINT_COUNTS
        )
        swap_offsets = np.cumsum([0, *np.square(inputs.action_counts)])
        self._state = _RegretState(
            layout,
            player_count=inputs.player_count,
            batch_size=inputs.batch_size,
            action_offsets=inputs.action_offsets,
            swap_offsets=swap_offsets,
            actions=inputs.actions,
            counterfactual_payoffs=inputs.environment.request_counterfactual_payoffs().rows,
            swap_gains=layout.allocate_rows(swap_offsets[-1]),
            joint_counts=layout.allocate_rows(profile_count if counts_joint_play else 1),
            counts_joint_play=int(counts_joint_play),
        )
        self.step = inputs.bind_variant(
            self._state, _accumulate_regrets, _accumulate_active_regrets
        )
        self.swap_gain_rows = self._state.swap_gains

    def get_swap_gains(self) -> list[FloatArray]:
        """Return [player][replica, a, b]: the total gain from playing b whenever a was played."""
        by_player = np.split(self._state.swap_gains.read(), self._state.swap_offsets[1:-1], axis=1)
        return [
            gains.reshape(-1, action_count, action_count)
            for gains, action_count in zip(by_player, self._action_counts, strict=True)
        ]

    def get_joint_counts(self) -> FloatArray | None:
        """Return [replica, *action_counts], or None above MAX_JOINT_COUNTS or with inactivity."""
        if not self._state.counts_joint_play:
            return None
        return self._state.joint_counts.read().reshape(-1, *self._action_counts)
