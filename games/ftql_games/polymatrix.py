"""Games on a graph: a player earns the sum of two-player games with its neighbours.

Each edge is stored as two directed arcs. Kernel parameters: the integers are (player_count,
arc_count, *offsets), then (player, neighbour, matrix_offset) per arc. The floats are the arcs'
matrices, each indexed [player's action, neighbour's action].
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ftql_compiler.native import compile_native_function
from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.game import MAX_PAYOFF, Game
from ftql_games.kernel import PayoffKernel, Pointer, Query

type Edge = tuple[int, int, ArrayLike, ArrayLike]

_OFFSETS_START = 2  # the index of offsets[0] in the integer parameters
_INTS_PER_ARC = 3


class PolymatrixGame(Game):
    """A game whose payoffs are sums over the edges of a graph.

    Args:
        actions: Each player's action count.
        edges: Tuples (i, j, i's payoffs, j's payoffs). Both matrices have the shape
            (actions[i], actions[j]). Repeated edges are summed.
        title, player_names, action_names: As in `Game`.
    """

    def __init__(
        self,
        actions: Sequence[int],
        edges: Sequence[Edge],
        title: str = "",
        player_names: Sequence[str] | None = None,
        action_names: Sequence[Sequence[str]] | None = None,
    ) -> None:
        super().__init__(actions, title, player_names, action_names)
        arcs = self._build_arcs(edges)
        int_parameters = [self.player_count, len(arcs), *self.offsets]
        matrix_offset = 0
        action_minima, action_maxima = np.zeros((2, self.total_action_count))
        for (player, neighbour), matrix in arcs.items():
            int_parameters += [player, neighbour, matrix_offset]
            matrix_offset += matrix.size
            rows = slice(self.offsets[player], self.offsets[player + 1])
            action_minima[rows] += matrix.min(axis=1)
            action_maxima[rows] += matrix.max(axis=1)
        self._int_parameters = np.array(int_parameters, dtype=np.int64)
        self._matrices = np.concatenate([np.empty(0), *(arc.ravel() for arc in arcs.values())])
        self._min_payoffs = np.minimum.reduceat(action_minima, self.offsets[:-1])
        self._max_payoffs = np.maximum.reduceat(action_maxima, self.offsets[:-1])

    def get_bounds(self) -> FloatArray:
        return np.stack([self._min_payoffs, self._max_payoffs], axis=1)

    def get_kernel(self, query: Query) -> PayoffKernel:
        body = {
            Query.PAYOFFS: _compute_payoffs,
            Query.DEVIATIONS: _compute_deviations,
            Query.EXPECTED: _compute_expected_payoffs,
        }[query]
        return PayoffKernel(compile_native_function(body), self._int_parameters, self._matrices)

    def _build_arcs(self, edges: Sequence[Edge]) -> dict[tuple[int, int], FloatArray]:
        """Map (player, neighbour) to one matrix, which keeps the payoff bounds exact."""
        arcs: dict[tuple[int, int], FloatArray] = {}
        players = range(self.player_count)
        for first, second, first_payoffs, second_payoffs in edges:
            if first == second or first not in players or second not in players:
                raise GameError(
                    f"edge ({first}, {second}) must join two of players 0 to {players[-1]}"
                )
            arc = (int(first), int(second))
            reverse_arc = (int(second), int(first))
            first_matrix = self._validate_matrix(arc, first_payoffs)
            second_matrix = self._validate_matrix(arc, second_payoffs)
            arcs[arc] = arcs.get(arc, 0.0) + first_matrix
            arcs[reverse_arc] = arcs.get(reverse_arc, 0.0) + second_matrix.T
        return arcs

    def _validate_matrix(self, arc: tuple[int, int], payoffs: ArrayLike) -> FloatArray:
        shape = (self.actions[arc[0]], self.actions[arc[1]])
        message = f"edge {arc} needs two {shape[0]}×{shape[1]} matrices of finite numbers"
        try:
            matrix = np.asarray(payoffs, dtype=np.float64)
        except TypeError, ValueError, OverflowError:
            raise GameError(message) from None
        if matrix.shape != shape or not np.abs(matrix).max() <= MAX_PAYOFF:
            raise GameError(message)
        return matrix


def _compute_payoffs(
    int_parameters: Pointer,
    matrices: Pointer,
    actions: Pointer,
    outputs: Pointer,
    scratch: Pointer,
    lane_count: int,
) -> int:
    player_count = int_parameters[0]
    arcs_start = _OFFSETS_START + player_count + 1
    for index in range(player_count * lane_count):
        outputs[index] = 0.0
    for arc in range(arcs_start, arcs_start + _INTS_PER_ARC * int_parameters[1], _INTS_PER_ARC):
        player, neighbour, matrix_offset = (
            int_parameters[arc],
            int_parameters[arc + 1],
            int_parameters[arc + 2],
        )
        column_count = (
            int_parameters[_OFFSETS_START + neighbour + 1]
            - int_parameters[_OFFSETS_START + neighbour]
        )
        for lane in range(lane_count):
            row = int(actions[player * lane_count + lane])
            column = int(actions[neighbour * lane_count + lane])
            payoff = matrices[matrix_offset + row * column_count + column]
            outputs[player * lane_count + lane] += payoff
    return 0


def _compute_deviations(
    int_parameters: Pointer,
    matrices: Pointer,
    actions: Pointer,
    outputs: Pointer,
    scratch: Pointer,
    lane_count: int,
) -> int:
    player_count = int_parameters[0]
    arcs_start = _OFFSETS_START + player_count + 1
    for index in range(int_parameters[_OFFSETS_START + player_count] * lane_count):
        outputs[index] = 0.0
    for arc in range(arcs_start, arcs_start + _INTS_PER_ARC * int_parameters[1], _INTS_PER_ARC):
        player = int_parameters[arc]
        neighbour = int_parameters[arc + 1]
        row_offset = int_parameters[arc + 2]
        column_count = (
            int_parameters[_OFFSETS_START + neighbour + 1]
            - int_parameters[_OFFSETS_START + neighbour]
        )
        for row in range(
            int_parameters[_OFFSETS_START + player], int_parameters[_OFFSETS_START + player + 1]
        ):
            for lane in range(lane_count):
                column = int(actions[neighbour * lane_count + lane])
                outputs[row * lane_count + lane] += matrices[row_offset + column]
            row_offset += column_count
    return 0


def _compute_expected_payoffs(
    int_parameters: Pointer,
    matrices: Pointer,
    strategies: Pointer,
    outputs: Pointer,
    scratch: Pointer,
    lane_count: int,
) -> int:
    player_count = int_parameters[0]
    arcs_start = _OFFSETS_START + player_count + 1
    for index in range(int_parameters[_OFFSETS_START + player_count] * lane_count):
        outputs[index] = 0.0
    for arc in range(arcs_start, arcs_start + _INTS_PER_ARC * int_parameters[1], _INTS_PER_ARC):
        player = int_parameters[arc]
        neighbour = int_parameters[arc + 1]
        payoff_index = int_parameters[arc + 2]
        neighbour_start = int_parameters[_OFFSETS_START + neighbour]
        neighbour_end = int_parameters[_OFFSETS_START + neighbour + 1]
        for row in range(
            int_parameters[_OFFSETS_START + player], int_parameters[_OFFSETS_START + player + 1]
        ):
            for neighbour_row in range(neighbour_start, neighbour_end):
                payoff = matrices[payoff_index]
                for lane in range(lane_count):
                    probability = strategies[neighbour_row * lane_count + lane]
                    outputs[row * lane_count + lane] += payoff * probability
                payoff_index += 1
    return 0
