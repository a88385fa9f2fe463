"""Games given as a table of payoffs.

Kernel parameters: the integers are (player_count, *actions, *strides), and the floats are the
table in row-major order.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ftql_compiler.native import compile_native_function
from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.game import MAX_PAYOFF, Game
from ftql_games.kernel import PayoffKernel, Pointer, Query

MAX_TABLE_PAYOFFS = 200_000_000
MAX_TABLE_PLAYERS = 30


def check_table_size(actions: Sequence[int]) -> None:
    """Raise GameError if a table for these action counts is too large to allocate."""
    if len(actions) > MAX_TABLE_PLAYERS:
        raise GameError(f"a table holds at most {MAX_TABLE_PLAYERS} players, not {len(actions):,}")
    payoff_count = len(actions) * prod(actions)
    if payoff_count > MAX_TABLE_PAYOFFS:
        raise GameError(
            f"a table of {payoff_count:,} payoffs exceeds the limit of {MAX_TABLE_PAYOFFS:,}"
        )


class TableGame(Game):
    """A game that stores every payoff.

    Args:
        table: Payoffs with shape (player_count, *actions): `table[i, a0, a1, ...]` is player i's
            payoff at the profile (a0, a1, ...). It is copied.
        title, player_names, action_names: As in `Game`.
    """

    def __init__(
        self,
        table: ArrayLike,
        title: str = "",
        player_names: Sequence[str] | None = None,
        action_names: Sequence[Sequence[str]] | None = None,
    ) -> None:
        self.table = _validate_table(table)
        super().__init__(self.table.shape[1:], title, player_names, action_names)

    def get_table(self) -> FloatArray:
        return self.table

    def get_bounds(self) -> FloatArray:
        payoffs = self.table.reshape(self.player_count, -1)
        return np.stack([payoffs.min(axis=1), payoffs.max(axis=1)], axis=1)

    def get_kernel(self, query: Query) -> PayoffKernel:
        body = {
            Query.PAYOFFS: _compute_payoffs,
            Query.DEVIATIONS: _compute_deviations,
            Query.EXPECTED: _compute_expected_payoffs,
        }[query]
        strides = [prod(self.actions[player + 1 :]) for player in range(self.player_count)]
        int_parameters = np.array([self.player_count, *self.actions, *strides], dtype=np.int64)
        return PayoffKernel(
            compile_native_function(body), int_parameters, self.table, scratch_row_count=1
        )


def convert_to_array(payoffs: ArrayLike, reject_tuple_cells: bool = True) -> NDArray[Any]:
    """Convert nested sequences to an array of real numbers.

    Args:
        payoffs: An array, or nested lists and tuples.
        reject_tuple_cells: Whether to reject lists of tuples, such as [[(3, 3), (0, 5)], ...], if
            both the first and the last axis could be the players'.
    """
    try:
        array = np.asarray(payoffs)
    except ValueError:
        raise GameError("the payoffs are ragged: each player needs the same shape") from None
    if array.dtype.kind not in "biuf":
        raise GameError(f"payoffs must be real numbers, not {array.dtype}")
    player_count = array.ndim - 1
    is_ambiguous = player_count > 1 and array.shape[0] == array.shape[-1] == player_count
    if reject_tuple_cells and is_ambiguous and _has_tuples_in_lists(payoffs):
        raise GameError(
            "the innermost tuples may be each cell's payoffs or rows of one player's matrix; add"
            " `game_params.payoffs=pair-per-cell` or `game_params.payoffs=per-player`, or pass a"
            " NumPy array of shape (players, *actions)"
        )
    return array


def _has_tuples_in_lists(nested: object) -> bool:
    """Test whether the innermost sequence is a tuple, and its parent a list."""
    types = []
    while isinstance(nested, list | tuple) and nested:
        types.append(list if isinstance(nested, list) else tuple)
        nested = nested[0]
    return types[-2:] == [list, tuple]


def _validate_table(table: ArrayLike) -> FloatArray:
    """Return a read-only float64 copy of `table`."""
    array = convert_to_array(table)
    if array.ndim < 2 or array.shape[0] != array.ndim - 1:
        raise GameError(
            f"payoffs need the shape (players, *actions), such as (2, 3, 4), not {array.shape}"
        )
    check_table_size(array.shape[1:])
    payoffs = np.array(array, dtype=np.float64, order="C")
    is_valid = (payoffs >= -MAX_PAYOFF) & (payoffs <= MAX_PAYOFF)
    if not is_valid.all():
        player, *profile = map(int, np.unravel_index(is_valid.argmin(), payoffs.shape))
        raise GameError(
            f"player {player}'s payoff at profile {tuple(profile)} is {payoffs[player, *profile]};"
            f" payoffs must be finite, and at most {MAX_PAYOFF:g} in magnitude"
        )
    payoffs.flags.writeable = False
    return payoffs


def _compute_payoffs(
    int_parameters: Pointer,
    table: Pointer,
    actions: Pointer,
    outputs: Pointer,
    profile_indices: Pointer,
    lane_count: int,
) -> int:
    player_count = int_parameters[0]
    profile_count = int_parameters[1] * int_parameters[1 + player_count]
    for lane in range(lane_count):
        profile_indices[lane] = actions[lane]
    for player in range(1, player_count):
        action_count = float(int_parameters[1 + player])
        for lane in range(lane_count):
            action = actions[player * lane_count + lane]
            profile_indices[lane] = profile_indices[lane] * action_count + action
    for player in range(player_count):
        for lane in range(lane_count):
            index = player * profile_count + int(profile_indices[lane])
            outputs[player * lane_count + lane] = table[index]
    return 0


def _compute_deviations(
    int_parameters: Pointer,
    table: Pointer,
    actions: Pointer,
    outputs: Pointer,
    scratch: Pointer,
    lane_count: int,
) -> int:
    player_count = int_parameters[0]
    profile_count = int_parameters[1] * int_parameters[1 + player_count]
    for lane in range(lane_count):
        profile_index = 0
        for player in range(player_count):
            stride = int_parameters[1 + player_count + player]
            profile_index += int(actions[player * lane_count + lane]) * stride
        row = 0
        for player in range(player_count):
            stride = int_parameters[1 + player_count + player]
            played_action = int(actions[player * lane_count + lane])
            start = player * profile_count + profile_index - played_action * stride
            for action in range(int_parameters[1 + player]):
                outputs[(row + action) * lane_count + lane] = table[start + action * stride]
            row += int_parameters[1 + player]
    return 0


def _compute_expected_payoffs(
    int_parameters: Pointer,
    table: Pointer,
    strategies: Pointer,
    outputs: Pointer,
    probabilities: Pointer,
    lane_count: int,
) -> int:
    player_count = int_parameters[0]
    profile_count = int_parameters[1] * int_parameters[1 + player_count]
    row = 0
    for player in range(player_count):
        action_count = int_parameters[1 + player]
        stride = int_parameters[1 + player_count + player]
        for index in range(action_count * lane_count):
            outputs[row * lane_count + index] = 0.0
        for opponent_profile in range(profile_count // action_count):
            # The index of the full profile in which `player` plays action 0.
            start = opponent_profile // stride * stride * action_count + opponent_profile % stride
            for lane in range(lane_count):
                probabilities[lane] = 1.0
            opponent_row = 0
            for opponent in range(player_count):
                if opponent != player:
                    opponent_stride = int_parameters[1 + player_count + opponent]
                    played_row = (
                        opponent_row + start // opponent_stride % int_parameters[1 + opponent]
                    )
                    for lane in range(lane_count):
                        probabilities[lane] *= strategies[played_row * lane_count + lane]
                opponent_row += int_parameters[1 + opponent]
            for action in range(action_count):
                payoff = table[player * profile_count + start + action * stride]
                for lane in range(lane_count):
                    outputs[(row + action) * lane_count + lane] += probabilities[lane] * payoff
        row += action_count
    return 0
