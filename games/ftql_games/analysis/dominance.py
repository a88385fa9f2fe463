"""Iterated elimination of strictly dominated actions."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from ftql_compiler.state import FloatArray
from ftql_games.analysis.linear_programs import solve_maximin
from ftql_games.analysis.results import AnalysisUnavailableError, Dominance, Elimination
from ftql_games.measures import widen_tolerance

MAX_MIXED_PROFILES = 2_500
MAX_MIXED_ACTIONS = 100

# Work is counted in payoff comparisons, so that the limit does not depend on the machine.
MAX_WORK = 400_000_000
_WORK_PER_PAYOFF = 4
_WORK_PER_CANDIDATE = 3_000
_WORK_PER_LINEAR_PROGRAM = 1_000_000


def eliminate_dominated_actions(table: FloatArray, tolerances: FloatArray) -> Dominance:
    """Remove, in each round, all actions that a pure action dominates, or else a mixture.

    Args:
        table: Payoffs with shape (player_count, *actions).
        tolerances: Each player's tie tolerance.
    """
    search = _DominanceSearch(table, tolerances)
    eliminated = []
    for round_number in count(1):
        dominated = list(search.iter_dominated(by_mixtures=False))
        if not dominated and search.can_test_mixtures:
            dominated = list(search.iter_dominated(by_mixtures=True))
        if not dominated:
            break
        eliminated += [Elimination(round_number, *removal) for removal in dominated]
        search.remove_actions({(player, action) for player, action, _ in dominated})
    return Dominance(
        surviving=search.surviving,
        eliminated=eliminated,
        solvable=search.table[0].size == 1,
        mixed_checked=search.can_test_mixtures,
    )


class _DominanceSearch:
    """The surviving actions, their payoffs, and the work done so far."""

    def __init__(self, table: FloatArray, tolerances: FloatArray) -> None:
        self.table = table
        self.surviving = [list(range(action_count)) for action_count in table.shape[1:]]
        self._tolerances = tolerances
        self._work = 0

    @property
    def can_test_mixtures(self) -> bool:
        action_count = sum(map(len, self.surviving))
        return self.table[0].size <= MAX_MIXED_PROFILES and action_count <= MAX_MIXED_ACTIONS

    def remove_actions(self, removals: set[tuple[int, int]]) -> None:
        """Remove each (player, action) pair."""
        for player in {player for player, _ in removals}:
            mask = [(player, action) not in removals for action in self.surviving[player]]
            self.table = self.table.compress(mask, axis=player + 1)
            self.surviving[player] = np.compress(mask, self.surviving[player]).tolist()

    def iter_dominated(self, by_mixtures: bool) -> Iterator[tuple[int, int, int | None]]:
        """Yield (player, dominated action, dominating action or None for a mixture)."""
        self._add_work(_WORK_PER_PAYOFF * self.table.size)
        for player, actions in enumerate(self.surviving):
            payoffs = np.moveaxis(self.table[player], player, 0).reshape(len(actions), -1)
            best_payoffs = payoffs.max(axis=0)
            tolerances = widen_tolerance(self._tolerances[player], best_payoffs)
            regrets = best_payoffs - payoffs
            never_best_rows = np.flatnonzero((regrets > tolerances).all(axis=1))
            for row in never_best_rows.tolist():
                if by_mixtures:
                    self._add_work(_WORK_PER_LINEAR_PROGRAM)
                    margins = np.delete(payoffs, row, axis=0) - payoffs[row]
                    if (solve_maximin(margins) @ margins > tolerances).all():
                        yield player, actions[row], None
                    continue
                better_row = self._find_dominating_row(regrets, regrets[row] - tolerances)
                if better_row is not None:
                    yield player, actions[row], actions[better_row]

    def _find_dominating_row(self, regrets: FloatArray, limits: FloatArray) -> int | None:
        """Find a row of `regrets` that is below `limits` in every column."""
        # The column in which one candidate fails is used to prune the remaining candidates.
        candidates = np.flatnonzero(regrets[:, limits.argmin()] < limits.min())
        while len(candidates):
            self._add_work(_WORK_PER_CANDIDATE + sum(regrets.shape))
            worst_column = (limits - regrets[candidates[0]]).argmin()
            if regrets[candidates[0], worst_column] < limits[worst_column]:
                return int(candidates[0])
            candidates = candidates[regrets[candidates, worst_column] < limits[worst_column]]
        return None

    def _add_work(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise AnalysisUnavailableError("there are too many actions to compare")
