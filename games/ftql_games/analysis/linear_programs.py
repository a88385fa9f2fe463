"""Linear programs over probability distributions."""

from typing import Any

import numpy as np
lazy from scipy.optimize import linprog

from ftql_compiler.state import FloatArray
from ftql_games.analysis.results import AnalysisUnavailableError

TIMEOUT_SECONDS = 2.5

_TIMEOUT_STATUS = 1
_FEASIBILITY_TOLERANCE = 1e-9
_MIN_PROBABILITY = 1e-13
_MAX_RESCALED_MAGNITUDE = 1e9


def minimize_over_distributions(
    costs: FloatArray, constraints: Any, outcome_count: int
) -> FloatArray:
    """Minimize costs · z subject to constraints @ z ≤ 0, and return z[:outcome_count].

    Args:
        costs: A vector with an entry per variable.
        constraints: A dense or sparse matrix with a column per variable.
        outcome_count: The number of leading variables that form a probability distribution.
            The remaining variables are unbounded.
    """
    is_probability = np.arange(len(costs)) < outcome_count
    result = linprog(
        costs,
        A_ub=constraints,
        b_ub=np.zeros(constraints.shape[0]),
        A_eq=[is_probability],
        b_eq=[1.0],
        bounds=[(0 if is_bounded else None, None) for is_bounded in is_probability],
        options={
            "time_limit": TIMEOUT_SECONDS,
            "primal_feasibility_tolerance": _FEASIBILITY_TOLERANCE,
        },
    )
    if result.status == _TIMEOUT_STATUS:
        raise AnalysisUnavailableError(f"its linear program timed out after {TIMEOUT_SECONDS} s")
    if not result.success:
        raise AnalysisUnavailableError("its linear program is too ill-conditioned")
    weights = result.x[:outcome_count]
    weights = np.where(weights > _MIN_PROBABILITY, weights, 0.0)
    distribution: FloatArray = weights / weights.sum()
    return distribution


def solve_maximin(payoffs: FloatArray) -> FloatArray:
    """Return the mixture of the rows of `payoffs` that maximizes the minimum over columns."""
    row_count, column_count = payoffs.shape
    centered_payoffs = rescale_values(payoffs - payoffs.min(axis=1).max())
    constraints = np.column_stack([-centered_payoffs.T, np.ones(column_count)])
    costs = np.append(np.zeros(row_count), -1.0)
    return minimize_over_distributions(costs, constraints, row_count)


def rescale_values(values: FloatArray, axis: int | None = None) -> FloatArray:
    """Divide by the geometric mean of the nonzero magnitudes, to suit the solver's tolerances.

    Dividing by the maximum would let one huge penalty hide every other difference.
    """
    magnitudes = np.abs(values)
    logs = np.log(magnitudes, where=magnitudes > 0, out=np.zeros_like(magnitudes))
    nonzero_counts = np.maximum(np.count_nonzero(magnitudes, axis, keepdims=True), 1)
    geometric_mean = np.exp(logs.sum(axis, keepdims=True) / nonzero_counts)
    min_scale = magnitudes.max(axis, keepdims=True) / _MAX_RESCALED_MAGNITUDE
    rescaled_values: FloatArray = values / np.maximum(geometric_mean, min_scale)
    return rescaled_values
