"""Distances from equilibrium, against hand arithmetic."""

import numpy as np
import pytest

from ftql_games import measures
from ftql_games.errors import GameError
from ftql_games.load import load_game
from ftql_games.measures import converged, correlated_gaps, deviation_gains, is_nash, profile_gaps
from ftql_games.table import TableGame

ALL_PROFILES = [[0, 0, 1, 1], [0, 1, 0, 1]]


def test_deviation_gains_in_matching_pennies():
    strategies = [np.array([[0.5, 0.5], [1, 0]]), np.array([[0.5, 0.5], [0.75, 0.25]])]
    assert deviation_gains(load_game("matching-pennies"), strategies).tolist() == [[0, 0], [0, 1.5]]


def test_gaps_are_negative_off_equilibrium():
    game = load_game("prisoners-dilemma")
    assert profile_gaps(game, ALL_PROFILES).tolist() == [-2, -1, -1, 1]
    assert is_nash(game, ALL_PROFILES).tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("payoffs", "gaps"),
    [
        ([0.1 + 0.2, 0.3], [0, 0]),
        ([2e-12, 1e-12], [1e-12, -1e-12]),
        ([1e9 + 0.01, 1e9], [0.01, -0.01]),
        ([1e9 + 0.1 + 0.2, 1e9 + 0.3], [0, 0]),
    ],
)
def test_tie_tolerance_is_per_player(payoffs, gaps):
    game = TableGame(np.array([payoffs, [1e30, 1e30]])[:, :, None])
    assert profile_gaps(game, [[0, 1], [0, 0]]) == pytest.approx(gaps, rel=1e-4, abs=0)


def test_single_profile_has_infinite_gap():
    assert profile_gaps(TableGame(np.ones((2, 1, 1))), [[0], [0]]).tolist() == [np.inf]


def test_converged_requires_threshold_and_equilibrium():
    first = np.array([[0.9, 0.1], [0.89, 0.11], [0, 1], [0, 1]])
    second = np.array([[1.0, 0], [1, 0], [1, 0], [0, 1]])
    assert converged(load_game("stag-hunt"), [first, second]).tolist() == [True, False, False, True]


def test_jordans_cycle_is_a_correlated_equilibrium():
    cycle = np.transpose([[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1], [1, 1, 0], [1, 0, 0]])
    assert correlated_gaps(load_game("jordan"), cycle, [7] * 6) == (0, 0)


def test_rock_paper_scissors_ties_are_only_coarse_correlated():
    game = load_game("rock-paper-scissors")
    assert correlated_gaps(game, [[0, 1, 2]] * 2, [1, 1, 1]) == pytest.approx((1, 0))
    assert correlated_gaps(game, [[0, 2]] * 2, [3, 1]) == pytest.approx((1, 0.5))


def test_results_are_independent_of_chunk_size(monkeypatch):
    game = load_game("random", {"actions": "2,4,3"})
    rng = np.random.default_rng(0)
    strategies = [rng.dirichlet(np.ones(count), 30) for count in game.actions]
    profiles = [strategy.argmax(axis=1) for strategy in strategies]

    def compute_measures():
        gaps = correlated_gaps(game, profiles, np.arange(30))
        return [*deviation_gains(game, strategies).flat, *profile_gaps(game, profiles), *gaps]

    expected = compute_measures()
    monkeypatch.setattr(measures, "_VALUES_PER_CHUNK", 1)
    assert compute_measures() == pytest.approx(expected)


def test_invalid_shapes_and_weights_are_rejected():
    with pytest.raises(GameError, match="for each player"):
        converged(load_game("chicken"), [np.ones((1, 3)), np.ones((1, 1))])
    with pytest.raises(GameError, match="weight"):
        correlated_gaps(load_game("chicken"), ALL_PROFILES, [0] * 4)
