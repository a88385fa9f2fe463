"""A game's expected total payoff in a round: at best, and under uniformly random choice."""

from math import prod
from typing import NamedTuple

import numpy as np

from ftql_compiler.state import FloatArray
from ftql_games.game import Game
from ftql_games.tabulate import tabulate_game
from ftql_games.wireless.channel_welfare import compute_optimal_welfare, compute_random_welfare
from ftql_games.wireless.channels import ChannelGame
from ftql_games.wireless.power import PowerControlGame


class WelfareLevels(NamedTuple):
    """Two levels of welfare, each with shape (scenario,).

    Attributes:
        optimal: That of the best profile.
        random: That of uniformly random actions.
        is_bound: Whether any of `optimal` is only an upper bound.
        has_ratio_scale: Whether a payoff of 0 means no benefit, so that ratios have a meaning.
    """

    optimal: FloatArray
    random: FloatArray
    is_bound: bool
    has_ratio_scale: bool = True


def compute_welfare_levels(
    game: Game, activity: FloatArray, max_profile_count: int
) -> WelfareLevels | None:
    """Compute the levels of a game as one scenario, or return None if they are unknown.

    Args:
        game: The game, whose payoffs are means.
        activity: Each player's probability of acting in a round; 0 if it is absent.
        max_profile_count: The most profiles to enumerate in a game that has no table.
    """
    is_present = activity > 0
    if not is_present.any():
        return WelfareLevels(np.zeros(1), np.zeros(1), is_bound=False)
    if isinstance(game, ChannelGame):
        return compute_channel_levels(game.solo_payoffs[None], activity, collisions=game.collisions)
    if isinstance(game, PowerControlGame) and activity.min() < 1:
        if activity[is_present].min() < 1:
            return None  # the interference depends on which links are active
        gains = game.gains[np.ix_(is_present, is_present)]
        game = type(game)(gains, game.powers, game.noise, game.cost)
        activity = activity[is_present]

    table = game.get_table()
    if table is None and not (game.is_compiled and game.exact_expectation):
        return None
    if table is None and prod(game.actions) <= max_profile_count:
        table = tabulate_game(game).get_table()
    if table is None:
        optimal = float(game.get_bounds()[:, 1] @ activity)
        random = float(_compute_uniform_payoffs(game) @ activity)
    else:
        totals = activity @ table.reshape(game.player_count, -1)
        optimal = totals.max()
        random = totals.mean()
    # An absent player's last action stands, so the best profile may be out of reach.
    is_bound = table is None or not activity.all()
    return WelfareLevels(np.array([optimal]), np.array([random]), is_bound, _has_ratio_scale(game))


def compute_channel_levels(
    solo_payoffs: FloatArray, activity: FloatArray, *, collisions: bool
) -> WelfareLevels:
    """Compute the levels for [scenario, device, channel] payoffs at a load of 1."""
    is_present = activity > 0
    if not is_present.any():
        zeros = np.zeros(len(solo_payoffs))
        return WelfareLevels(zeros, zeros, is_bound=False)
    payoffs = solo_payoffs[:, is_present]
    optimal, is_bound = compute_optimal_welfare(
        payoffs, activity[is_present], collisions=collisions
    )
    random = compute_random_welfare(payoffs, activity[is_present], collisions=collisions)
    return WelfareLevels(optimal, random, is_bound)


def _has_ratio_scale(game: Game) -> bool:
    """Return whether the payoffs are transmission rates, or are neither negative nor shifted.

    They count as shifted if the lowest exceeds their range, as after adding a large constant.
    """
    if isinstance(game, PowerControlGame):
        return True
    bounds = game.get_bounds()
    lowest_payoff = bounds[:, 0].min()
    return bool(0 <= lowest_payoff <= bounds[:, 1].max() - lowest_payoff)


def _compute_uniform_payoffs(game: Game) -> FloatArray:
    """Return [player]: the expected payoff if all players choose uniformly."""
    probabilities = np.repeat(np.reciprocal(game.actions, dtype=np.float64), game.actions)
    payoffs = game.compute_expected_payoffs(probabilities[:, None])[:, 0]
    return np.add.reduceat(probabilities * payoffs, game.offsets[:-1])
