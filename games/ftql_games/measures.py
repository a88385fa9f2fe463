"""Distances from equilibrium, in any game, with or without a table.

Throughout, `strategies` has an array of shape (replica_count, action_count) per player, and
`profiles` holds action indices with shape (player_count, n).
"""

import sys
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ftql_compiler.state import BoolArray, FloatArray, IntArray
from ftql_games.errors import GameError
from ftql_games.game import Game

CONVERGED_PROBABILITY = 0.9
RELATIVE_TIE_TOLERANCE = 16 * sys.float_info.epsilon
MAX_TIE_SCALE = 1e6  # a larger payoff widens only the comparisons that involve it

_VALUES_PER_CHUNK = 1_000_000
_MIN_COLUMNS_PER_CHUNK = 8


def compute_tie_tolerances(game: Game) -> FloatArray:
    """Compute, per player, the payoff difference that is always attributed to rounding error.

    It covers cancellation, as in 0.1 + 0.2 − 0.3. `widen_tolerance` covers large payoffs.
    """
    scales = np.minimum(np.abs(game.get_bounds()).max(axis=1), MAX_TIE_SCALE)
    tolerances: FloatArray = RELATIVE_TIE_TOLERANCE * scales
    return tolerances


def widen_tolerance(tolerance: ArrayLike, payoffs: ArrayLike) -> FloatArray:
    """Return the tolerance for a comparison with each of `payoffs`, given the player's own."""
    tolerances: FloatArray = np.maximum(tolerance, RELATIVE_TIE_TOLERANCE * np.abs(payoffs))
    return tolerances


def deviation_gains(game: Game, strategies: Sequence[FloatArray]) -> FloatArray:
    """Compute each player's gain from a best response, with shape (player_count, replica_count).

    NashConv is the sum over players. The gains are estimates unless `game.exact_expectation`.
    """
    starts = game.offsets[:-1]
    gains = np.empty((game.player_count, _count_replicas(game, strategies)))
    for chunk in _iter_chunks(game, gains.shape[1]):
        stacked = np.concatenate([strategy[chunk].T for strategy in strategies])
        payoffs = game.compute_expected_payoffs(stacked)
        best_payoffs = np.repeat(np.maximum.reduceat(payoffs, starts), game.actions, axis=0)
        gains[:, chunk] = np.add.reduceat(stacked * (best_payoffs - payoffs), starts)
    return gains


def profile_gaps(game: Game, profiles: ArrayLike) -> FloatArray:
    """Compute the minimum loss from a unilateral deviation at each profile, with shape (n,).

    The gap is d* at a strict equilibrium, 0 for a tie, negative outside equilibrium, and infinite
    if no player has a second action.
    """
    actions = np.asarray(profiles, dtype=np.int64)
    tolerances = compute_tie_tolerances(game)
    gaps = np.empty(actions.shape[-1])
    for chunk in _iter_chunks(game, len(gaps)):
        advantages, played_rows = _compute_advantages(game, actions[..., chunk], tolerances)
        np.put_along_axis(advantages, played_rows, -np.inf, axis=0)
        losses = 0.0 - np.maximum.reduceat(advantages, game.offsets[:-1])
        gaps[chunk] = losses.min(axis=0)
    return gaps


def is_nash(game: Game, profiles: ArrayLike) -> BoolArray:
    """Test whether each profile is a pure Nash equilibrium, strict or not. The shape is (n,)."""
    return profile_gaps(game, profiles) >= 0


def converged(game: Game, strategies: Sequence[FloatArray]) -> BoolArray:
    """Test whether all players put at least CONVERGED_PROBABILITY on one pure equilibrium.

    The result has the shape (replica_count,).
    """
    is_converged = np.ones(_count_replicas(game, strategies), dtype=np.bool_)
    for strategy in strategies:
        is_converged &= strategy.max(axis=1) >= CONVERGED_PROBABILITY
    if is_converged.any():
        modal_actions = [strategy[is_converged].argmax(axis=1) for strategy in strategies]
        is_converged[is_converged.nonzero()] = is_nash(game, modal_actions)
    return is_converged


def correlated_gaps(game: Game, profiles: ArrayLike, weights: ArrayLike) -> tuple[float, float]:
    """Compute the distance of joint play from a correlated and a coarse correlated equilibrium.

    Args:
        game: The game that was played.
        profiles: Action indices, with shape (player_count, n).
        weights: The probability or count of each profile, with shape (n,).

    Returns:
        The maximum over players of the swap regret, and of the external regret, per round.
        Both are at least 0.
    """
    actions = np.asarray(profiles, dtype=np.int64)
    counts = np.asarray(weights, dtype=np.float64)
    if actions.shape != (game.player_count, counts.size) or not (
        counts.sum() > 0 and counts.min() >= 0
    ):
        raise GameError("joint play needs a weight for each profile, none negative and not all 0")
    regrets = np.array(
        [
            [gains.max(axis=1).sum(), gains.sum(axis=0).max()]
            for gains in _compute_swap_gains(game, actions, counts / counts.sum())
        ]
    )
    regrets = np.where(regrets > compute_tie_tolerances(game)[:, None], regrets, 0.0)
    swap_regret, external_regret = regrets.max(axis=0)
    return float(swap_regret), float(external_regret)


def _compute_swap_gains(
    game: Game, profiles: IntArray, probabilities: FloatArray
) -> list[FloatArray]:
    """Compute a matrix [played action, alternative] per player. Unplayed actions have no row."""
    action_counts = np.array(game.actions)
    ranks = np.array([np.unique(actions, return_inverse=True)[1] for actions in profiles])
    matrix_offsets = np.cumsum([0, *(ranks.max(axis=1) + 1) * action_counts])
    # Adding a stacked row number to one of these gives an index into `gains`.
    base_indices = (matrix_offsets - game.offsets)[:-1, None] + ranks * action_counts[:, None]
    stacked_rows = np.arange(game.total_action_count)[:, None]
    gains = np.zeros(matrix_offsets[-1])
    tolerances = compute_tie_tolerances(game)
    for chunk in _iter_chunks(game, len(probabilities)):
        advantages, _ = _compute_advantages(game, profiles[:, chunk], tolerances)
        indices = np.repeat(base_indices[:, chunk], action_counts, axis=0) + stacked_rows
        np.add.at(gains, indices.ravel(), (advantages * probabilities[chunk]).ravel())
    matrices = np.split(gains, matrix_offsets[1:-1])
    return [matrix.reshape(-1, count) for matrix, count in zip(matrices, game.actions, strict=True)]


def _compute_advantages(
    game: Game, profiles: IntArray, tolerances: FloatArray
) -> tuple[FloatArray, IntArray]:
    """Return each action's payoff minus the played action's, 0 for ties, and the played rows."""
    payoffs = game.compute_deviations(profiles)
    played_rows = game.offsets[:-1, None] + profiles
    played_payoffs = np.take_along_axis(payoffs, played_rows, axis=0)
    payoffs -= np.repeat(played_payoffs, game.actions, axis=0)
    local_tolerances = widen_tolerance(tolerances[:, None], played_payoffs)
    payoffs[np.abs(payoffs) <= np.repeat(local_tolerances, game.actions, axis=0)] = 0.0
    return payoffs, played_rows


def _count_replicas(game: Game, strategies: Sequence[FloatArray]) -> int:
    replica_count = len(strategies[0]) if len(strategies) else 0
    expected_shapes = [(replica_count, action_count) for action_count in game.actions]
    if [strategy.shape for strategy in strategies] != expected_shapes:
        raise GameError("strategies need an array [replica, action] for each player")
    return replica_count


def _iter_chunks(game: Game, column_count: int) -> Iterator[slice]:
    size = max(_MIN_COLUMNS_PER_CHUNK, _VALUES_PER_CHUNK // game.total_action_count)
    return (slice(start, start + size) for start in range(0, column_count, size))
