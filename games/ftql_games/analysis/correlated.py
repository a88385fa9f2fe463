"""The correlated and coarse correlated equilibria with the maximum total payoff."""

from collections.abc import Iterator, Sequence

import numpy as np
lazy from scipy import sparse

from ftql_compiler.state import FloatArray, IntArray
from ftql_games.analysis.linear_programs import minimize_over_distributions, rescale_values
from ftql_games.analysis.results import AnalysisUnavailableError, JointPlay
from ftql_games.measures import widen_tolerance

MAX_COEFFICIENTS = 150_000
MAX_COARSE_COEFFICIENTS = 600_000  # the coarse program has far fewer constraints


def maximize_correlated_welfare(
    table: FloatArray, tolerances: FloatArray, actions: Sequence[Sequence[int]], coarse: bool
) -> JointPlay:
    """Find the (coarse) correlated equilibrium with the maximum sum of payoffs.

    Args:
        table: Payoffs with shape (player_count, *action_counts).
        tolerances: Each player's tie tolerance.
        actions: For each player, the action that each index of its axis represents.
        coarse: Whether deviations ignore the recommended action.
    """
    payoffs = table.reshape(len(table), -1)
    profile_count = payoffs.shape[1]
    max_coefficients = MAX_COARSE_COEFFICIENTS if coarse else MAX_COEFFICIENTS
    if profile_count * sum(table.shape[1:]) > max_coefficients:
        raise AnalysisUnavailableError(
            f"{profile_count:,} profiles are too many for its linear program"
        )
    blocks = []
    for gains, profile_indices in _iter_incentive_constraints(table, tolerances, coarse):
        coefficients = rescale_values(gains, axis=1).ravel()
        columns = np.tile(profile_indices, len(gains))
        row_starts = np.arange(0, gains.size + 1, len(profile_indices))
        shape = (len(gains), profile_count)
        blocks.append(sparse.csr_array((coefficients, columns, row_starts), shape=shape))
    welfare = (payoffs - payoffs.max(axis=1, keepdims=True)).sum(axis=0)
    costs = rescale_values(welfare.max() - welfare)
    distribution = minimize_over_distributions(costs, sparse.vstack(blocks), profile_count)

    support_indices = np.flatnonzero(distribution)
    support = [
        [actions[player][index] for player, index in enumerate(profile)]
        for profile in np.transpose(np.unravel_index(support_indices, table.shape[1:]))
    ]
    expected_payoffs = payoffs @ distribution
    return JointPlay(
        welfare=float(expected_payoffs.sum()),
        payoffs=expected_payoffs.tolist(),
        support=support,
        probabilities=distribution[support_indices].tolist(),
    )


def _iter_incentive_constraints(
    table: FloatArray, tolerances: FloatArray, coarse: bool
) -> Iterator[tuple[FloatArray, IntArray]]:
    """Yield gains [deviation, profile] whose expectations must be ≤ 0, with the profile indices."""
    all_indices = np.arange(table[0].size).reshape(table.shape[1:])
    for player, action_count in enumerate(table.shape[1:]):
        payoffs = np.moveaxis(table[player], player, 0).reshape(action_count, -1)
        profile_indices = np.moveaxis(all_indices, player, 0).reshape(action_count, -1)
        gains = payoffs[:, None] - payoffs  # [deviation, recommendation, opponents' actions]
        gains[np.abs(gains) <= widen_tolerance(tolerances[player], payoffs)] = 0.0
        if coarse:
            yield gains.reshape(action_count, -1), profile_indices.ravel()
        else:
            yield from zip(gains.swapaxes(0, 1), profile_indices, strict=True)
