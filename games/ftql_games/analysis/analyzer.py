"""Run every part of the analysis that a game's size allows."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from ftql_compiler.state import FloatArray
from ftql_games.analysis.bits import compute_payoff_range
from ftql_games.analysis.correlated import maximize_correlated_welfare
from ftql_games.analysis.dominance import eliminate_dominated_actions
from ftql_games.analysis.logit import trace_logit_equilibrium
from ftql_games.analysis.mixed import iter_extreme_equilibria
from ftql_games.analysis.pure import equilibria, tabulate_if_small
from ftql_games.analysis.results import (
    Analysis,
    AnalysisUnavailableError,
    JointPlay,
    PureEquilibria,
    Skipped,
    Strategies,
    ZeroSumSolution,
)
from ftql_games.analysis.zero_sum import find_zero_sum_equivalent, is_constant_sum, solve_zero_sum
from ftql_games.game import Game
from ftql_games.load import load_game
from ftql_games.measures import compute_tie_tolerances, deviation_gains

MAX_LISTED_MIXED_EQUILIBRIA = 5_000

_NO_TABLE_REASON = "the game is too large to tabulate"


def analyze(game: object, noise_bound: float = 0.0) -> Analysis:
    """Find a game's equilibria, and the feedback bits that keep each strict one stable.

    Args:
        game: A `Game`, or anything else that `load_game` accepts.
        noise_bound: The maximum magnitude of the noise on observed payoffs.
    """
    game = load_game(game)
    pure = equilibria(game, noise_bound)
    analyzer = _TableAnalyzer(game)
    if pure is None:
        analyzer.record_skipped("pure_equilibria", _NO_TABLE_REASON)
    elif not pure.complete:
        total = "over 10^15" if pure.count is None else f"{pure.count:,}"
        reason = f"only {len(pure.listed):,} of {total} are listed"
        analyzer.record_skipped("pure_equilibria", reason)
    mixed = analyzer.try_part("mixed_equilibria", analyzer.find_mixed_equilibria) or []
    is_traced = bool(mixed) and game.player_count > 2
    return Analysis(
        title=game.title,
        actions=list(game.actions),
        noise_bound=float(noise_bound),
        payoff_range=compute_payoff_range(game, noise_bound),
        pure_equilibria=pure.listed if pure else [],
        pure_count=pure.count if pure else None,
        mixed_equilibria=mixed,
        mixed_continuum=_has_continuum(mixed),
        mixed_nash_conv=_compute_nash_conv(game, mixed[0]) if is_traced else None,
        correlated=analyzer.try_part("correlated", analyzer.find_correlated),
        coarse_correlated=analyzer.try_part("coarse_correlated", analyzer.find_coarse_correlated),
        dominance=analyzer.dominance,
        zero_sum=analyzer.try_part("zero_sum", analyzer.find_zero_sum_solution),
        zero_sum_equivalent=(
            find_zero_sum_equivalent(analyzer.table, analyzer.tolerances)
            if game.actions == (2, 2)
            else None
        ),
        outlook=_describe_outlook(pure),
        skipped=analyzer.skipped,
    )


class _TableAnalyzer:
    """The parts that need a table. Only coarse correlated equilibria use dominated actions."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.tolerances = compute_tie_tolerances(game)
        self.skipped: list[Skipped] = []
        self._table_game = tabulate_if_small(game)
        self.dominance = self.try_part(
            "dominance", lambda: eliminate_dominated_actions(self.table, self.tolerances)
        )
        self._all_actions = [range(count) for count in game.actions]
        self._surviving_actions = self.dominance.surviving if self.dominance else self._all_actions

    @property
    def table(self) -> FloatArray:
        if self._table_game is None:
            raise AnalysisUnavailableError(_NO_TABLE_REASON)
        return self._table_game.table

    def record_skipped(self, part: str, reason: str) -> None:
        self.skipped.append(Skipped(part, reason))

    def try_part[T](self, part: str, compute: Callable[[], T]) -> T | None:
        """Return the result of `compute`, or record why `part` is unavailable and return None."""
        try:
            return compute()
        except AnalysisUnavailableError as error:
            self.record_skipped(part, str(error))
            return None

    def find_mixed_equilibria(self) -> list[Strategies]:
        if self.game.player_count == 1:
            raise AnalysisUnavailableError("they are computed for two or more players")
        if self.game.player_count > 2:
            strategies = trace_logit_equilibrium(self._undominated_table)
            reason = "logit tracing finds one of possibly several equilibria"
            self.record_skipped("mixed_equilibria", reason)
            return [self._expand_strategies(strategies)]
        pairs = iter_extreme_equilibria(self._undominated_table, self.tolerances)
        listed = [
            self._expand_strategies(pair) for pair in islice(pairs, MAX_LISTED_MIXED_EQUILIBRIA)
        ]
        if next(pairs, None):
            reason = f"only {MAX_LISTED_MIXED_EQUILIBRIA:,} are listed"
            self.record_skipped("mixed_equilibria", reason)
        return sorted(listed, reverse=True)

    def find_correlated(self) -> JointPlay:
        return maximize_correlated_welfare(
            self._undominated_table, self.tolerances, self._surviving_actions, coarse=False
        )

    def find_coarse_correlated(self) -> JointPlay:
        return maximize_correlated_welfare(
            self.table, self.tolerances, self._all_actions, coarse=True
        )

    def find_zero_sum_solution(self) -> ZeroSumSolution | None:
        if self.game.player_count != 2 or not is_constant_sum(self.table, self.tolerances):
            return None
        value, row_strategy, column_strategy = solve_zero_sum(self._undominated_table[0])
        return ZeroSumSolution(value, self._expand_strategies([row_strategy, column_strategy]))

    @cached_property
    def _undominated_table(self) -> FloatArray:
        if self.dominance is None or not self.dominance.eliminated:
            return self.table
        return self.table[np.ix_(range(self.game.player_count), *self._surviving_actions)]

    def _expand_strategies(self, strategies: Sequence[FloatArray]) -> Strategies:
        """Insert a probability of 0 for each dominated action."""
        return [
            np.bincount(actions, strategy, minlength=action_count).tolist()
            for actions, strategy, action_count in zip(
                self._surviving_actions, strategies, self.game.actions, strict=True
            )
        ]


def _has_continuum(extreme_equilibria: list[Strategies]) -> bool:
    """Two extreme equilibria that share a strategy are the ends of a segment of equilibria."""
    return any(
        len(set(map(tuple, player_strategies))) < len(extreme_equilibria)
        for player_strategies in zip(*extreme_equilibria, strict=True)
    )


def _compute_nash_conv(game: Game, strategies: Strategies) -> float:
    return float(deviation_gains(game, [np.array([strategy]) for strategy in strategies]).sum())


def _describe_outlook(pure: PureEquilibria | None) -> str:
    if pure is None:
        return "The game is too large to search for strict equilibria; simulate it instead."
    if any(equilibrium.strict for equilibrium in pure.listed):
        return (
            "With its guaranteed bits, a strict equilibrium attracts FTQL play that starts near"
            " it, with high probability (Theorem 1). That is local and only sufficient: play from"
            " elsewhere may not reach it, and fewer bits often work."
        )
    if pure.listed:
        return (
            "No equilibrium is strict, so Theorem 1 guarantees nothing at any number of bits:"
            " expect play to drift among tied actions, though it may stay near equilibrium."
        )
    return (
        "There is no pure equilibrium, so Theorem 1 guarantees nothing at any number of bits:"
        " expect strategies to keep moving. Judge learning by its average play, which under"
        " no-regret learning approaches the coarse correlated equilibria (in a two-player zero-sum"
        " game, its frequencies approach a Nash equilibrium)."
    )
