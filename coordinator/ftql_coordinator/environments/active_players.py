"""Kernels for a fixed game in which only some players are active in a round."""

from ftql_compiler.program import Step, bind_kernel
from ftql_compiler.state import BlockIntArray, Rows, State
from ftql_coordinator.environments.game_kernel import prepare_round
from ftql_coordinator.environments.matching import PayoffQueryState, query_game
from ftql_protocol.scheduled.calendar import get_player


class _LastActionState(State):
    active_players: BlockIntArray
    actions: Rows
    last_actions: Rows


def _record_last_actions(state: _LastActionState, start_round: int, round_count: int) -> None:
    for index in range(state.active_players[0]):
        player = get_player(state.active_players, index)
        state.last_actions[player] = state.actions[player]


def build_last_action_step(active_players: BlockIntArray, actions: Rows) -> tuple[Step, Rows]:
    """Return a step, and the rows where it keeps each player's last action: 0 before its first."""
    state = _LastActionState(
        actions.layout,
        active_players=active_players,
        actions=actions,
        last_actions=actions.layout.allocate_rows(len(actions)),
    )
    return bind_kernel(_record_last_actions, state), state.last_actions


class SparseQueryState(PayoffQueryState):
    """A query to the kernel that `Game.get_sparse_kernel` returns."""

    active_players: BlockIntArray


def evaluate_active_players(state: SparseQueryState, start_round: int, round_count: int) -> int:
    """Query a game's sparse kernel for the players that are active in this round."""
    prepare_round(state, start_round)
    active_count = state.active_players[0]
    state.query_input[0] = active_count
    for index in range(active_count):
        player = get_player(state.active_players, index)
        state.query_input[1 + 2 * index] = player
        state.query_input[2 + 2 * index] = state.actions[player]
    return query_game(state, state.payoffs)
