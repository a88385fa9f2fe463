"""The measures of play in a result, and the cost of computing them."""

from itertools import product

import numpy as np
import pytest

import ftql
from helpers.cli import invoke_cli

TABLE = np.random.default_rng(0).uniform(-1, 4, (3, 2, 4, 3))
MEASURE_FIELDS = {"regrets", "correlated_gap", "coarse_correlated_gap", "joint_play"}


@pytest.mark.parametrize("settings", [{}, {"batch": 7, "noise": "uniform:1", "loss": 0.2}])
def test_measures_follow_from_the_trace(settings):
    result = ftql.simulate(TABLE, learner="exp3", rounds=200, trace=True, measures=True, **settings)
    actions = result.actions
    joint_play = np.zeros(TABLE.shape[1:])
    np.add.at(joint_play, tuple(actions.T), 1 / 200)
    assert result.joint_play == pytest.approx(joint_play)
    assert result.switching[:, 0] == pytest.approx((actions[1:] != actions[:-1]).mean(axis=0))
    assert result.mean_payoffs[:, 0] == pytest.approx((TABLE * joint_play).sum(axis=(1, 2, 3)))
    assert result.active_rounds.tolist() == [[200]] * 3

    regrets = []
    swap_regrets = []
    for player, action_count in enumerate(joint_play.shape):
        weights = np.moveaxis(joint_play, player, 0).reshape(action_count, -1)
        payoffs = np.moveaxis(TABLE[player], player, 0).reshape(action_count, -1)
        mean_payoff = (weights * payoffs).sum()
        assert result.frequencies[player][0] == pytest.approx(weights.sum(axis=1))
        regrets.append((payoffs @ weights.sum(axis=0)).max() - mean_payoff)
        swaps = product(range(action_count), repeat=action_count)
        best_payoff = max((weights * payoffs[list(swap)]).sum() for swap in swaps)
        swap_regrets.append(best_payoff - mean_payoff)
    assert result.regrets[:, 0] == pytest.approx(regrets)
    assert result.coarse_correlated_gap == pytest.approx(max(regrets))
    assert result.correlated_gap == pytest.approx(max(swap_regrets))


@pytest.mark.parametrize(
    ("rounds", "batch", "window"), [(200, 1, 20), (200, 64, 20), (95, 7, 10), (1, 1, 1)]
)
def test_recent_play_covers_the_last_tenth_of_the_trace(rounds, batch, window):
    result = ftql.simulate(TABLE, learner="exp3", rounds=rounds, batch=batch, trace=True)
    first, second, third = expected = [
        np.bincount(actions, minlength=action_count) / window
        for actions, action_count in zip(result.actions[-window:].T, TABLE.shape[1:], strict=True)
    ]
    for actual, frequencies in zip(result.recent_frequencies, expected, strict=True):
        assert actual[0] == pytest.approx(frequencies)
    payoff_vectors = [
        np.einsum("abc,b,c", TABLE[0], second, third),
        np.einsum("abc,a,c", TABLE[1], first, third),
        np.einsum("abc,a,b", TABLE[2], first, second),
    ]
    gains = [
        payoffs.max() - payoffs @ frequencies
        for payoffs, frequencies in zip(payoff_vectors, expected, strict=True)
    ]
    assert result.played_nash_conv == pytest.approx(sum(gains))


def test_played_nash_conv_includes_exploration():
    # Exploring 40% of the time, each player cooperates in 20% of rounds. Against that, defecting
    # gains 0.2 × 2 + 0.8 × 1 = 1.2, so each player's gain is 0.2 × 1.2.
    settings = {"preset": "paper", "explore": "0.4,0", "quantizer": "none", "init": "0.001,0.999"}
    result = ftql.simulate("prisoners-dilemma", **settings, rate="0.01,0", replicas=50)
    assert result.nash_conv < 0.001
    assert result.played_nash_conv == pytest.approx(0.48, abs=0.02)
    assert (result.converged, result.verdict) == (1, "unsettled")
    assert "recent frequency of only" in result.verdict_reason


def test_nash_conv_and_converged_match_hand_calculation():
    # Against (¼, ¾) row earns ¾ or 1½, and has 1⅛; against (½, ½) column earns 1 or 1½, and has 1⅜.
    result = ftql.simulate("battle-of-the-sexes", learner="fixed", init="0.5,0.5;0.25,0.75")
    assert (result.nash_conv, result.converged) == (pytest.approx(0.375 + 0.125), 0)
    assert ftql.simulate("battle-of-the-sexes", learner="fixed", init="0.95,0.05").converged == 1


def test_optional_measures_change_no_play():
    plain = ftql.simulate(TABLE, rounds=100)
    measured = ftql.simulate(TABLE, rounds=100, measures=True)
    assert plain.digest == measured.digest
    assert measured.to_dict().keys() - plain.to_dict().keys() == MEASURE_FIELDS


def test_joint_play_is_omitted_for_too_many_profiles():
    game_params = {"devices": 20, "channels": 4}
    result = ftql.simulate("channels", game_params=game_params, rounds=50, measures=True)
    assert result.joint_play is None
    assert result.correlated_gap >= result.coarse_correlated_gap > 0


def test_collision_rate_counts_shared_channels():
    game_params = {"devices": 3, "channels": 2, "collisions": True}
    settings = {"learner": "fixed", "init": "1,0;1,0;0,1", "rounds": 20, "batch": 3}
    result = ftql.simulate("channels", game_params=game_params, **settings)
    assert result.collision_rate == pytest.approx(2 / 3)
    assert ftql.simulate("stag-hunt", rounds=20).collision_rate is None


def test_traffic_counts_every_code_and_frame():
    # The players have 2, 4 and 3 actions, and 10 rounds make frames of 4, 4 and 2.
    result = ftql.simulate(TABLE, feedback="vector", bits=3, rounds=10, batch=4, replicas=5)
    assert result.wire.payoffs_sent == 10 * 5 * (2 + 4 + 3)
    assert result.wire.payload_bits_down == 3 * result.wire.payoffs_sent
    assert result.wire.payload_bits_up == 10 * 5 * (1 + 2 + 2)
    assert result.wire.messages_down == 3 * 3


def test_summary_shows_the_measures():
    options = ["--learner", "best-response", "--quantizer", "none", "--init", "1,0", "--measures"]
    output = invoke_cli("simulate", "jordan", *options, "--rounds", 600).stdout
    for text in ("cycling", "Regret", "-0.333", "0 from a correlated equilibrium"):
        assert text in output


def test_summary_describes_a_faulty_link():
    output = invoke_cli("simulate", "--rounds", 1, "--loss", 0.1, "--flip", 0.001).stdout
    assert "10% of payoffs lost, 0.1% of bits flipped" in output


def test_analyze_shows_payoffs_and_dominated_actions(tmp_path):
    path = tmp_path / "game.csv"
    path.write_text("A\\B;L;R\nU;2,1;0,0\nM;0,0;1,2\nD;-1,0;-1,0")
    output = " ".join(invoke_cli("analyze", path).stdout.split())
    assert "A \\ B L R U 2, 1 0, 0 M 0, 0 1, 2" in output
    assert "removes 1 of 5 actions: A's D" in output


class CountingGame:
    """A game of 18 players, too large to tabulate, in which action 1 pays 1 and action 0 pays 0."""

    def __init__(self):
        self.call_count = 0
        self.game = ftql.from_function(self.compute_payoffs, [2] * 18, bounds=(0, 1))
        self.call_count = 0

    def compute_payoffs(self, profile):
        self.call_count += 1
        return profile


@pytest.mark.parametrize(("rounds", "has_estimate"), [(10, False), (500, False), (2200, True)])
def test_python_game_is_called_no_more_outside_play_than_in_it(rounds, has_estimate, tmp_path):
    counter = CountingGame()
    result = ftql.simulate(counter.game, learner="fixed", init="0.5,0.5", rounds=rounds)
    result.save(tmp_path)
    assert rounds <= counter.call_count <= 2 * rounds
    assert result.nash_conv == (pytest.approx(18 * 0.5) if has_estimate else None)
    assert ftql.Result.load(tmp_path).nash_conv == result.nash_conv


def test_measures_setting_evaluates_a_python_game_at_any_cost():
    settings = {"learner": "fixed", "init": "0,1", "rounds": 10, "measures": True}
    result = ftql.simulate(CountingGame().game, **settings)
    assert (result.verdict, result.nash_conv) == ("equilibrium", 0)
    assert result.nash_conv_is_estimate
