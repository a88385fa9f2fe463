"""Moves values between the players' frames and the environment, which plays one round at a time.

Each player's frame buffers are indexed by the round's offset in that player's own frame. The
environment's rows hold one global round. All work is proportional to the active players.
"""

from collections.abc import Sequence

import numpy as np

from ftql_compiler.program import Step, bind_kernel
from ftql_compiler.state import BlockIntArray, ByteArray, IntArray, Layout, MutableInt, Rows, State
from ftql_compiler.step_groups import append_request
from ftql_coordinator.environments.base import INACTIVE, PayoffBuffer
from ftql_protocol.scheduled.calendar import Calendar, get_frame_rounds, get_own_round, get_player


class _ActionState(State):
    active_players: BlockIntArray
    frame_starts: IntArray  # [player]: its first row in frame_actions
    frame_actions: Rows
    round_actions: Rows  # [player]


def _publish_actions(state: _ActionState, start_round: int, round_count: int) -> None:
    for index in range(state.active_players[0]):
        player = get_player(state.active_players, index)
        row = state.frame_starts[player] + get_frame_rounds(state.active_players, index)
        state.round_actions[player] = state.frame_actions[row]


def _clear_actions(state: _ActionState, start_round: int, round_count: int) -> None:
    for index in range(state.active_players[0]):
        state.round_actions[get_player(state.active_players, index)] = INACTIVE


class _PayoffState(State):
    active_players: BlockIntArray
    value_counts: IntArray  # [player]: 0 for one whose payoffs are in another buffer
    round_starts: IntArray  # [player]: its first row in round_payoffs
    round_payoffs: Rows
    frame_starts: IntArray
    frame_payoffs: Rows


def _collect_payoffs(state: _PayoffState, start_round: int, round_count: int) -> None:
    for index in range(state.active_players[0]):
        player = get_player(state.active_players, index)
        value_count = state.value_counts[player]
        source_row = state.round_starts[player]
        offset = get_frame_rounds(state.active_players, index)
        target_row = state.frame_starts[player] + offset * value_count
        for value in range(value_count):
            state.frame_payoffs[target_row + value] = state.round_payoffs[source_row + value]


class _PresenceState(State):
    presence: ByteArray  # [player, replica]
    replica_count: int
    first_replica: MutableInt
    entries: BlockIntArray
    removed_counts: BlockIntArray  # [player]


def _remove_missing_players(state: _PresenceState, start_round: int, round_count: int) -> None:
    entries = state.entries
    entry_count = entries[0]
    entries[0] = 0
    for index in range(entry_count):
        player = get_player(entries, index)
        if state.presence[player * state.replica_count + state.first_replica]:
            own_round = get_own_round(entries, index)
            append_request(entries, player, own_round, get_frame_rounds(entries, index))
        else:
            state.removed_counts[player] += 1


def build_action_steps(
    calendar: Calendar, frame_actions: Rows, frame_starts: IntArray, round_actions: Rows
) -> tuple[Step, Step]:
    """Return a step that fills the active players' `round_actions`, and one that clears them."""
    state = _ActionState(
        round_actions.layout,
        active_players=calendar.active_players,
        frame_starts=frame_starts,
        frame_actions=frame_actions,
        round_actions=round_actions,
    )
    return bind_kernel(_publish_actions, state), bind_kernel(_clear_actions, state)


def build_payoff_steps(
    calendar: Calendar,
    sources: Sequence[PayoffBuffer],
    value_counts: Sequence[int],
    target: PayoffBuffer,
) -> list[Step]:
    """Return the steps that copy the round's payoffs to the active players' frames.

    Args:
        calendar: Lists the active players.
        sources: [player], the environment's buffer that holds its payoffs.
        value_counts: [player], its payoffs in one round.
        target: Its `player_offsets` locate the frames, each of which is ordered [round, value].
    """
    steps = []
    for source in {id(source): source for source in sources}.values():
        state = _PayoffState(
            target.rows.layout,
            active_players=calendar.active_players,
            value_counts=np.where([other is source for other in sources], value_counts, 0),
            round_starts=source.player_offsets,
            round_payoffs=source.rows,
            frame_starts=target.player_offsets,
            frame_payoffs=target.rows,
        )
        steps.append(bind_kernel(_collect_payoffs, state))
    return steps


def build_presence_step(
    layout: Layout, presence: ByteArray, entries: BlockIntArray, removed_counts: BlockIntArray
) -> Step:
    """Return a step that removes players from one of a calendar's lists.

    Args:
        layout: The calendar's layout. A block's first replica stands for all of its replicas.
        presence: [player, replica], 0 for a player that is to be removed.
        entries: The list.
        removed_counts: [block, player], incremented for each removed entry.
    """
    state = _PresenceState(
        Layout(layout.block_count),
        presence=presence,
        replica_count=layout.replica_count,
        first_replica=layout.lane_count * np.arange(layout.block_count)[:, np.newaxis],
        entries=entries,
        removed_counts=removed_counts,
    )
    return bind_kernel(_remove_missing_players, state)
