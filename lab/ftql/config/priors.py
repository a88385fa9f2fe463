"""Prior weights on the opponents' play, converted to initial scores, which reveal no game."""

from math import prod
from typing import NamedTuple

import numpy as np

from ftql_games.game import Game
from ftql_protocol.errors import InputError

_MIN_TOTAL_WEIGHT = 1e-100


class Prior(NamedTuple):
    """Each action's payoff against the prior, and the number of rounds that it represents."""

    scores: tuple[float, ...] = ()
    weight: float = 0.0


def compute_joint_prior(game: Game, role: int, weights: tuple[float, ...]) -> Prior:
    """Evaluate weights on the opponents' profiles, the last player's action varying fastest."""
    opponent_action_counts = _get_opponent_action_counts(game, role)
    _check_length(weights, prod(opponent_action_counts), role, "profile")
    _check_total(sum(weights), role)
    opponent_profiles = np.indices(opponent_action_counts).reshape(-1, len(weights))
    profiles = np.insert(opponent_profiles, role, 0, axis=0)
    scores = game.compute_deviations(profiles)[_get_action_slice(game, role)] @ np.array(weights)
    return Prior(tuple(scores.tolist()), sum(weights))


def compute_independent_prior(game: Game, role: int, weights: tuple[float, ...]) -> Prior:
    """Evaluate weights on each opponent's actions, concatenated in player order."""
    opponent_action_counts = _get_opponent_action_counts(game, role)
    _check_length(weights, sum(opponent_action_counts), role, "action")
    beliefs = []
    for opponent_weights in np.split(np.array(weights), np.cumsum(opponent_action_counts)[:-1]):
        _check_total(opponent_weights.sum(), role)
        beliefs.append(opponent_weights / opponent_weights.sum())
    beliefs.insert(role, np.full(game.actions[role], 1 / game.actions[role]))
    payoffs = game.compute_expected_payoffs(np.concatenate(beliefs)[:, None])
    return Prior(tuple(payoffs[_get_action_slice(game, role), 0].tolist()), 1.0)


def _get_opponent_action_counts(game: Game, role: int) -> list[int]:
    return [count for opponent, count in enumerate(game.actions) if opponent != role]


def _get_action_slice(game: Game, role: int) -> slice:
    return slice(game.offsets[role], game.offsets[role + 1])


def _check_length(weights: tuple[float, ...], expected_count: int, role: int, unit: str) -> None:
    if len(weights) != expected_count:
        raise InputError(
            f"`prior` requires {expected_count:,} weights for player {role}, one per {unit} of"
            f" its opponents, not {len(weights)}",
            parameter="prior",
        )


def _check_total(total_weight: float, role: int) -> None:
    if total_weight <= _MIN_TOTAL_WEIGHT:
        raise InputError(
            f"`prior` gives player {role} zero total weight on an opponent's play",
            parameter="prior",
        )
