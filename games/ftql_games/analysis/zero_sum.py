"""Two-player constant-sum games, and 2×2 games that are strategically equivalent to one."""

import numpy as np

from ftql_compiler.state import FloatArray
from ftql_games.analysis.linear_programs import solve_maximin
from ftql_games.analysis.results import AnalysisUnavailableError
from ftql_games.measures import widen_tolerance

MAX_PROFILES = 160_000


def is_constant_sum(table: FloatArray, tolerances: FloatArray) -> bool:
    """Test whether a table of shape (2, rows, columns) has the same payoff sum in every profile."""
    sums = table.sum(axis=0)
    errors = widen_tolerance(tolerances.mean(), table[0])
    return bool((sums - errors).max() <= (sums + errors).min())


def solve_zero_sum(payoffs: FloatArray) -> tuple[float, FloatArray, FloatArray]:
    """Return the value and both optimal strategies, given the row player's payoff matrix."""
    if payoffs.size > MAX_PROFILES:
        raise AnalysisUnavailableError(
            f"{payoffs.size:,} profiles are too many for its linear program"
        )
    row_strategy = solve_maximin(payoffs)
    column_strategy = solve_maximin(-payoffs.T)
    return float(row_strategy @ payoffs @ column_strategy), row_strategy, column_strategy


def find_zero_sum_equivalent(table: FloatArray, tolerances: FloatArray) -> list[list[float]] | None:
    """Return the row player's payoffs in a zero-sum game with the same best responses.

    `table` has the shape (2, 2, 2). The result is None unless its only equilibrium is interior.
    """
    matching_payoffs = table.diagonal(axis1=1, axis2=2)
    # [player, opponent's action]: the gain from matching that action.
    matching_gains = matching_payoffs - np.array(
        [table[0, ::-1].diagonal(), table[1].T[::-1].diagonal()]
    )
    margins = widen_tolerance(tolerances[:, None], matching_payoffs)
    sign = float(np.sign(matching_gains[0, 0]))
    if not (matching_gains * [[sign], [-sign]] > margins).all():
        return None
    # The result is ±[[1, 0], [a, b]]. With σ₁ and σ₂ the equilibrium probabilities of action 0,
    # b = σ₂/(1 − σ₁) and a = b − σ₁/(1 − σ₁).
    column_probability = matching_gains[0, 1] / matching_gains[0].sum()
    row_odds = matching_gains[1, 1] / matching_gains[1, 0]
    lower_right = float(column_probability * (1 + row_odds))
    lower_left = float(lower_right - row_odds)
    return [[sign, 0.0], [sign * lower_left + 0.0, sign * lower_right]]  # + 0.0 removes a −0.0
