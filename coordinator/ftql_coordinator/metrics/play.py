"""Collectors of what was played and earned."""

from math import ceil

import numpy as np

from ftql_compiler.math import to_words
from ftql_compiler.primitives import Lanes, inline, slice_rows, where
from ftql_compiler.state import (
    BlockIntArray,
    ConstantIntArray,
    FloatArray,
    IntArray,
    Layout,
    MutableInt,
    Rows,
    Scratch,
    State,
    WordTable,
)
from ftql_coordinator.environments.base import INACTIVE
from ftql_coordinator.metrics.base import Collector, MetricInputs
from ftql_coordinator.metrics.checkpoint_plan import RECENT_PLAY_DIVISOR
from ftql_protocol.scheduled.calendar import get_player

_NO_ACTION = -1.0


class _PlayState(State):
    active_players: BlockIntArray
    player_count: int
    batch_size: int
    recent_start_round: MutableInt  # not a constant, so that run lengths share a fused loop
    action_offsets: ConstantIntArray
    actions: Rows
    payoffs: Rows  # [round, player]
    counts: Rows  # [player, action]
    recent_counts: Rows
    last_actions: Rows  # [player], as are the next two
    switch_counts: Rows
    payoff_sums: Rows


@inline
def _count_player(state: _PlayState, player: int, start_round: int, round_count: int) -> None:
    start = state.action_offsets[player]
    action_count = state.action_offsets[player + 1] - start
    counts = slice_rows(state.counts, start, action_count)
    recent_counts = slice_rows(state.recent_counts, start, action_count)
    last_action = state.last_actions[player]
    switch_count = state.switch_counts[player]
    payoff_sum = state.payoff_sums[player]
    for round_offset in range(round_count):
        action = state.actions[player * state.batch_size + round_offset]
        counts[action] += 1.0
        if start_round + round_offset >= state.recent_start_round:
            recent_counts[action] += 1.0
        switch_count += where(action != last_action, 1.0, 0.0)
        payoff_sum += state.payoffs[round_offset * state.player_count + player]
        last_action = action
    state.last_actions[player] = last_action
    state.switch_counts[player] = switch_count
    state.payoff_sums[player] = payoff_sum


def _count_play(state: _PlayState, start_round: int, round_count: int) -> None:
    for player in range(state.player_count):
        _count_player(state, player, start_round, round_count)


def _count_active_play(state: _PlayState, start_round: int, round_count: int) -> None:
    for index in range(state.active_players[0]):
        _count_player(state, get_player(state.active_players, index), start_round, 1)


class PlayCollector(Collector):
    """Counts each player's actions and switches, and sums its payoffs."""

    def __init__(self, inputs: MetricInputs) -> None:
        layout = inputs.layout
        self.recent_round_count = ceil(inputs.round_count / RECENT_PLAY_DIVISOR)
        self._state = _PlayState(
            layout,
            player_count=inputs.player_count,
            batch_size=inputs.batch_size,
            recent_start_round=inputs.round_count - self.recent_round_count,
            action_offsets=inputs.action_offsets,
            actions=inputs.actions,
            payoffs=inputs.environment.request_realized_payoffs().rows,
            counts=layout.allocate_rows(inputs.action_offsets[-1]),
            recent_counts=layout.allocate_rows(inputs.action_offsets[-1]),
            last_actions=layout.allocate_rows(inputs.player_count, _NO_ACTION),
            # The first action differs from _NO_ACTION, but is not a switch.
            switch_counts=layout.allocate_rows(inputs.player_count, -1.0),
            payoff_sums=layout.allocate_rows(inputs.player_count),
        )
        self.step = inputs.bind_variant(self._state, _count_play, _count_active_play)
        self.action_count_rows = self._state.counts
        self.payoff_sum_rows = self._state.payoff_sums

    def get_action_counts(self) -> FloatArray:
        """Return [replica, all players' actions]: how often each action was played."""
        return self._state.counts.read()

    def get_recent_action_counts(self) -> FloatArray:
        """Return the same counts for the last `recent_round_count` rounds of the run."""
        return self._state.recent_counts.read()

    def get_switch_counts(self) -> FloatArray:
        """Return [player, replica]: how often the action differed from the previous one."""
        return self._state.switch_counts.read().T.clip(min=0)

    def get_payoff_sums(self) -> FloatArray:
        """Return [player, replica]: the total payoff, without noise."""
        return self._state.payoff_sums.read().T


class _CollisionState(State):
    active_players: BlockIntArray
    player_count: int
    batch_size: int
    payoffs: Rows  # [round, player]
    actions: Rows  # [player, round]
    loads: Rows  # [channel], zero between calls
    collision_counts: Rows  # one row


def _count_collisions(state: _CollisionState, start_round: int, round_count: int) -> None:
    collision_count = state.collision_counts[0]
    for row in range(round_count * state.player_count):
        collision_count += where(state.payoffs[row] == 0.0, 1.0, 0.0)
    state.collision_counts[0] = collision_count


@inline
def _collect_load(state: _CollisionState, channel: Lanes) -> None:
    """Count the transmissions on `channel` if there are several, and clear its load."""
    load = state.loads[channel]
    state.collision_counts[0] += where(load > 1.0, load, 0.0)
    state.loads[channel] = 0.0


def _count_shared_channels(state: _CollisionState, start_round: int, round_count: int) -> None:
    batch_size = state.batch_size
    for round_offset in range(round_count):
        for player in range(state.player_count):
            state.loads[state.actions[player * batch_size + round_offset]] += 1.0
        for player in range(state.player_count):
            _collect_load(state, state.actions[player * batch_size + round_offset])


def _count_active_collisions(state: _CollisionState, start_round: int, round_count: int) -> None:
    active_players = state.active_players
    for index in range(active_players[0]):
        state.loads[state.actions[get_player(active_players, index)]] += 1.0
    for index in range(active_players[0]):
        _collect_load(state, state.actions[get_player(active_players, index)])


class CollisionCollector(Collector):
    """Counts collided transmissions, which are those that earn 0 unless `has_jammed_channels`."""

    def __init__(self, inputs: MetricInputs, has_jammed_channels: bool) -> None:
        self._state = _CollisionState(
            inputs.layout,
            batch_size=inputs.batch_size,
            player_count=inputs.player_count,
            payoffs=inputs.environment.request_realized_payoffs().rows,
            actions=inputs.actions,
            loads=inputs.layout.allocate_rows(max(inputs.action_counts)),
            collision_counts=inputs.layout.allocate_rows(1),
        )
        dense_kernel = _count_shared_channels if has_jammed_channels else _count_collisions
        self.step = inputs.bind_variant(self._state, dense_kernel, _count_active_collisions)
        self.collision_count_rows = self._state.collision_counts

    def get_collision_counts(self) -> FloatArray:
        """Return [replica]: the collided transmissions of all players."""
        return self._state.collision_counts.read()[:, 0]


class _TraceState(State):
    active_players: BlockIntArray
    player_count: int
    batch_size: int
    lane_count: int
    actions: Scratch  # the first block's [player, round, lane]
    trace: WordTable  # [round, player]


def _record_trace(state: _TraceState, start_round: int, round_count: int) -> None:
    for round_offset in range(round_count):
        row_start = (start_round + round_offset) * state.player_count
        for player in range(state.player_count):
            action = state.actions[(player * state.batch_size + round_offset) * state.lane_count]
            state.trace[row_start + player] = to_words(action)


def _record_active_trace(state: _TraceState, start_round: int, round_count: int) -> None:
    for index in range(state.active_players[0]):
        player = get_player(state.active_players, index)
        action = state.actions[player * state.lane_count]
        state.trace[start_round * state.player_count + player] = to_words(action)


class TraceCollector(Collector):
    """Records the first replica's actions in `actions`, as [round, player], or INACTIVE."""

    def __init__(self, inputs: MetricInputs) -> None:
        shape = (inputs.round_count, inputs.player_count)
        self.actions: IntArray = np.full(shape, INACTIVE, np.int64)
        state = _TraceState(
            Layout(),
            player_count=inputs.player_count,
            batch_size=inputs.batch_size,
            lane_count=inputs.layout.lane_count,
            actions=inputs.actions,
            trace=self.actions,
        )
        self.step = inputs.bind_variant(state, _record_trace, _record_active_trace)
