"""Algorithm 1 against hand arithmetic and the paper's two examples."""

import math

import numpy as np
import pytest

import ftql
from helpers.choice_maps import CHOICE_MAPS
from helpers.cli import invoke_cli_json

EXAMPLE_1 = ["paper-example-1", "--init", "0.8,0.2;0.2,0.8"]
EXAMPLE_2 = ["paper-example-2", "--init", "0.6,0.4;0.4,0.6"]
MIXED = ["--preset", "paper", "--feedback", "mixed", "--rate", "1,0"]


def get_final_strategies(*arguments):
    return np.array(invoke_cli_json("simulate", *arguments)["strategies"])[:, 0]


def test_example_1_freezes_on_a_lattice_of_step_2():
    strategies = get_final_strategies(*EXAMPLE_1, *MIXED, "--step", 2, "--rounds", 50)
    assert strategies == pytest.approx(np.array([[0.8, 0.2], [0.2, 0.8]]), abs=1e-12)


def test_example_1_gains_2_in_log_odds_a_round_on_a_lattice_of_step_1():
    strategies = get_final_strategies(*EXAMPLE_1, *MIXED, "--step", 1, "--rounds", 5)
    assert [strategies[0, 1], strategies[1, 0]] == pytest.approx(
        [1 / (1 + 4 * math.exp(10))] * 2, rel=1e-10
    )


def test_example_2_freezes_on_rounded_feedback():
    strategies = get_final_strategies(*EXAMPLE_2, *MIXED, "--step", 1, "--rounds", 50)
    assert strategies == pytest.approx(np.array([[0.6, 0.4], [0.4, 0.6]]), abs=1e-12)


def test_example_2_moves_in_the_rounded_game(tmp_path):
    np.save(file := tmp_path / "rounded.npy", [[[0, 1], [1, 0]]] * 2)
    strategies = get_final_strategies(
        file, *EXAMPLE_2[1:], *MIXED, "--quantizer", "none", "--rounds", 50
    )
    assert strategies == pytest.approx(np.eye(2), abs=1e-9)


def test_three_bandit_updates_by_hand():
    # One player, whose payoffs 0.3 and 1.6 round to 0.5 and 1.5.
    settings = {"preset": "paper", "step": 0.5, "rate": (0.5, 1), "explore": (0.5, 1)}
    result = ftql.simulate([[0.3, 1.6]], rounds=3, trace=True, seed=2, **settings)
    assert set(result.actions[:, 0]) == {0, 1}
    scores = [0.0, 0.0]
    for round_number, (action,) in enumerate(result.actions, start=1):
        probability = 1 / (1 + math.exp(scores[1 - action] - scores[action]))
        sampling_probability = (1 - 0.5 / round_number) * probability + 0.5 / round_number / 2
        scores[action] += 0.5 / round_number * [0.5, 1.5][action] / sampling_probability
    probability = 1 / (1 + math.exp(scores[1] - scores[0]))
    assert result.strategies[0][0] == pytest.approx([probability, 1 - probability], rel=1e-12)


@pytest.mark.parametrize("replicas", [1, 20])
@pytest.mark.parametrize("actions", [(2, 3, 4), (7, 40)])
@pytest.mark.parametrize("regularizer", CHOICE_MAPS)
def test_many_bandit_rounds_follow_the_formulas(regularizer, actions, replicas):
    choice_map = CHOICE_MAPS[regularizer]
    table = np.random.default_rng(0).uniform(-1, 2, (len(actions), *actions))
    settings = {"preset": "paper", "bits": 3, "range": (-1, 2), "regularizer": regularizer}
    result = ftql.simulate(table, rounds=150, trace=True, replicas=replicas, **settings)
    for player, count in enumerate(actions):
        scores = np.zeros(count)
        for round_number, profile in enumerate(result.actions, start=1):
            sampling_probability = (1 - round_number**-0.25) * choice_map(
                scores
            ) + round_number**-0.25 / count
            payoff = round((table[player][*profile] + 1) / 3 * 7) * 3 / 7 - 1
            scores[profile[player]] += (
                round_number**-0.8 * payoff / sampling_probability[profile[player]]
            )
        assert result.strategies[player][0] == pytest.approx(choice_map(scores), abs=1e-8)


@pytest.mark.parametrize("actions", [3, 40])
def test_actions_are_drawn_from_the_exploring_strategy(actions):
    init = np.random.default_rng(1).dirichlet(np.ones(actions))
    settings = {"preset": "paper", "explore": (0.3, 0), "rate": (1e-30, 0), "init": [init]}
    result = ftql.simulate(np.zeros((1, actions)), rounds=20_000, replicas=16, **settings)
    expected = 0.7 * init + 0.3 / actions
    assert result.frequencies[0].mean(axis=0) == pytest.approx(expected, abs=0.004)


def test_euclidean_regularizer_reaches_the_equilibrium_exactly():
    options = ["--preset", "paper", "--regularizer", "euclidean", "--rounds", 2000]
    assert get_final_strategies("prisoners-dilemma", *options).tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("size", [1e-90, 1e12, -1e99])
@pytest.mark.parametrize("feedback", ["bandit", "vector", "mixed"])
@pytest.mark.parametrize("regularizer", ["entropy", "euclidean", "tsallis"])
def test_strategies_stay_finite_at_any_payoff_size(size, feedback, regularizer):
    table = size * np.random.default_rng(0).random((2, 3, 4))
    for preset in ("paper", None):
        result = ftql.simulate(
            table, preset=preset, feedback=feedback, regularizer=regularizer, rounds=300
        )
        assert [strategy.sum() for strategy in result.strategies] == pytest.approx([1, 1])


@pytest.mark.parametrize(("noise", "deviation"), [("uniform:3", 3**0.5), ("gaussian:3", 3)])
def test_noise_has_its_stated_size(noise, deviation):
    payoffs = []

    class RecordingLearner:
        def __init__(self, actions):
            pass

        def strategy(self):
            return [1.0]

        def update(self, action, payoff):
            payoffs.append(payoff)

    ftql.simulate([[5.0]], learner=RecordingLearner, quantizer="none", noise=noise, rounds=20_000)
    assert (np.mean(payoffs), np.std(payoffs)) == pytest.approx((5, deviation), abs=0.07)


@pytest.mark.parametrize("settings", [{}, {"preset": "paper"}, {"loss": 0.2, "flip": 0.01}])
def test_replica_is_independent_of_replica_and_thread_counts(settings):
    game = np.random.default_rng(0).random((3, 2, 3, 14))
    few, many, threaded = (
        ftql.simulate(game, noise="gaussian:0.1", rounds=500, replicas=count, jobs=jobs, **settings)
        for count, jobs in ((3, 1), (100, 1), (100, 2))
    )
    assert many.digest == threaded.digest != few.digest
    for few_strategies, many_strategies in zip(few.strategies, many.strategies, strict=True):
        assert (few_strategies == many_strategies[:3]).all()
