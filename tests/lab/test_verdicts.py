"""Verdicts on games whose outcome is known."""

import numpy as np
import pytest

import ftql
from ftql.config.experiment import resolve_experiment
from ftql.evaluation.result_builder import RunOutput, build_result
from ftql.runners.lockstep_simulation import LockstepSimulation

EXACT_FEEDBACK = {"quantizer": "none", "replicas": 8}
FICTITIOUS_PLAY = {"learner": "fictitious-play", "quantizer": "none"}
DILEMMA = [[[3, 0], [5, 1]], [[3, 5], [0, 1]]]
SETTLED_VERDICTS = {"equilibrium", "frequencies"}


def add_dominated_action(table, penalty):
    """Give each player an action that costs `penalty`, and does not affect the other player."""
    row_payoffs, column_payoffs = np.pad(np.array(table, float), ((0, 0), (0, 1), (0, 1)), "edge")
    row_payoffs[-1] = -penalty
    column_payoffs[:, -1] = -penalty
    return [row_payoffs, column_payoffs]


def make_dominance_game(seed):
    """Return a random 3×3 game in which action 0 is strictly dominant for both players."""
    table = np.random.default_rng(seed).uniform(0, 1, (2, 3, 3))
    table[0, 0, :] += 1.1
    table[1, :, 0] += 1.1
    return table


def make_zero_sum_game(seed):
    """Return a 2×2 zero-sum game, and the probability of action 0 in its only equilibrium."""
    first_prize, second_prize = np.random.default_rng(seed).uniform(1, 30, 2)
    payoffs = np.array([[first_prize, -1], [-1, second_prize]])
    return [payoffs, -payoffs], (second_prize + 1) / (first_prize + second_prize + 2)


@pytest.mark.parametrize("rounds", [1000, 10_000, 50_000])
@pytest.mark.parametrize(
    ("game", "learner", "settings", "verdict"),
    [
        ("prisoners-dilemma", "fictitious-play", {}, "equilibrium"),
        ("cournot", "best-response", {}, "equilibrium"),
        ("matching-pennies", "optimistic", {"init": "0.8,0.2"}, "equilibrium"),
        ("matching-pennies", "fictitious-play", {}, "frequencies"),
        ("rock-paper-scissors", "fictitious-play", {}, "frequencies"),
        ("shapley", "fictitious-play", {"init": "1,0,0;0,1,0"}, "cycling"),
        ("jordan", "fictitious-play", {}, "cycling"),
        ("jordan", "best-response", {}, "cycling"),
        ("matching-pennies", "best-response", {}, "cycling"),
        ("matching-pennies", "best-response", {"batch": 10, "init": "1,0"}, "cycling"),
        ("battle-of-the-sexes", "best-response", {"init": "1,0;0,1"}, "cycling"),
        ("coordination", "fictitious-play", {"prior": "1,1.5;1.5,1"}, "cycling"),
        ("prisoners-dilemma", "fixed", {}, "resting"),
    ],
)
def test_textbook_cases(game, learner, settings, verdict, rounds):
    result = ftql.simulate(game, learner=learner, rounds=rounds, **EXACT_FEEDBACK, **settings)
    assert result.verdicts == {verdict: 1}


@pytest.mark.parametrize("seed", range(5))
def test_dominant_strategies_are_an_equilibrium(seed):
    result = ftql.simulate(make_dominance_game(seed), rounds=3000, replicas=8)
    assert result.verdicts == {"equilibrium": 1}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("population", [1, 20])
def test_noise_does_not_make_dominant_strategies_cycle(seed, population):
    settings = {"noise": "gaussian:30", "rounds": 1000, "replicas": 8, "population": population}
    result = ftql.simulate(make_dominance_game(seed), **settings)
    assert result.verdicts.keys() <= {"equilibrium", "unsettled"}


def test_population_is_judged_by_its_shares():
    # Members change their modal actions repeatedly, while the shares move steadily.
    settings = {"population": 200, "rounds": 300, "noise": "gaussian:10"}
    result = ftql.simulate("stag-hunt", **settings)
    modal_actions = np.array(result.history.strategies)[:, 0].argmax(axis=2)
    assert (np.diff(modal_actions) != 0).sum(axis=1).max() > 4
    assert result.verdict == "unsettled"


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "settings",
    [{}, FICTITIOUS_PLAY, {"learner": "optimistic", "quantizer": "none", "init": "0.9,0.1"}],
)
def test_zero_sum_play_is_settled_only_near_the_equilibrium(seed, settings):
    table, equilibrium_probability = make_zero_sum_game(seed)
    result = ftql.simulate(table, seed=seed, **settings)
    assert result.verdict in SETTLED_VERDICTS or not settings
    if result.verdict in SETTLED_VERDICTS:
        mixtures = result.strategies if result.verdict == "equilibrium" else result.frequencies
        assert np.array(mixtures)[:, 0, 0] == pytest.approx(equilibrium_probability, abs=0.05)


def test_one_large_payoff_does_not_widen_the_tolerance():
    payoffs = np.array([[40, -1], [-1, 1]])
    result = ftql.simulate([payoffs, -payoffs], replicas=32)
    # Row's equilibrium probability is 2/43.
    near_fraction = (abs(result.frequencies[0][:, 0] - 2 / 43) < 0.05).mean()
    assert sum(result.verdicts.get(verdict, 0) for verdict in SETTLED_VERDICTS) <= near_fraction


@pytest.mark.parametrize("penalty", [1e3, 1e13, 1e30])
def test_unused_penalty_changes_no_verdict(penalty):
    dilemma = add_dominated_action(DILEMMA, penalty)
    for init in ("1,0,0", "0.5,0.5,0"):
        assert ftql.simulate(dilemma, learner="fixed", init=init, rounds=100).verdict == "resting"


def test_penalty_that_prevents_learning_is_not_settled():
    # The penalty sets the quantizer's range, so the other payoffs become indistinguishable.
    result = ftql.simulate(add_dominated_action(DILEMMA, 1e12), rounds=1000)
    assert result.strategies[0][0, 0] > 0.1
    assert result.verdict == "unsettled"


def test_unused_penalty_does_not_hide_a_cycle():
    wins = np.roll(np.eye(3), 1, axis=1)
    shapley = add_dominated_action([wins, wins.T], 1e6)
    assert ftql.simulate(shapley, init="1,0,0,0;0,1,0,0", **FICTITIOUS_PLAY).verdict == "cycling"


def test_payoff_term_that_only_the_opponent_controls_changes_no_verdict():
    externality = np.array([[0, 1e6], [0, 1e6]])
    table = np.array(DILEMMA) + np.array([externality, externality.T])
    assert ftql.simulate(table, learner="fixed", init="0.5,0.5", rounds=100).verdict == "resting"


@pytest.mark.parametrize("rounds", [1, 2, 5])
@pytest.mark.parametrize("collisions", [False, True])
def test_uniform_start_of_a_symmetric_game_is_not_settled(rounds, collisions):
    game_params = {"devices": 200, "channels": 10, "collisions": collisions}
    result = ftql.simulate("channels", game_params=game_params, rounds=rounds)
    assert result.verdict == "unsettled"
    assert "nothing has been learned" in result.verdict_reason or "too few" in result.verdict_reason


@pytest.mark.parametrize(("devices", "channels", "rounds"), [(200, 10, 1000), (2000, 50, 200)])
def test_random_channel_choice_is_not_convergence_of_frequencies(devices, channels, rounds):
    game_params = {"devices": devices, "channels": channels}
    result = ftql.simulate("channels", game_params=game_params, rounds=rounds)
    assert result.switching.mean() > 0.5
    assert result.verdict == "unsettled"


def test_mixed_equilibrium_must_be_reached_by_learning():
    result = ftql.simulate("matching-pennies", learner="fixed", rounds=1000)
    assert (result.verdict, result.nash_conv) == ("unsettled", 0)
    assert "nothing has been learned" in result.verdict_reason
    settings = {"learner": "optimistic", "quantizer": "none", "init": "0.55,0.45"}
    assert ftql.simulate("matching-pennies", **settings).verdict == "equilibrium"


def test_overloaded_collision_channels_are_not_settled():
    game_params = {"devices": 60, "channels": 4, "collisions": True}
    result = ftql.simulate("channels", game_params=game_params, rounds=1000)
    assert result.collision_rate > 0.99
    assert result.verdict == "unsettled"


def test_unreported_player_prevents_convergence():
    experiment = resolve_experiment(DILEMMA, {"learner": "fixed", "init": "0,1", "rounds": 50})
    pipeline = LockstepSimulation(experiment)
    pipeline.build_programs(1)[0].run(0, 50)
    output = RunOutput(
        player_configs=experiment.player_configs,
        pipeline=pipeline.feedback,
        strategies=[pipeline.players[0].get_strategy(), None],
        snapshots=[pipeline.players[0].get_snapshots(), None],
        seconds=0.0,
    )
    result = build_result(experiment, output)
    assert (result.converged, result.verdict, result.unreported_players) == (0, "unsettled", [1])


def test_long_phase_of_a_cycle_is_not_resting():
    payoffs = np.array([[0, 5, 4], [4, 0, 5], [5, 4, 0]])
    result = ftql.simulate([payoffs, payoffs.T], rounds=3000, init="1,0,0;0,1,0", **FICTITIOUS_PLAY)
    assert result.verdict == "unsettled"


def test_slow_progress_is_not_convergence_of_frequencies():
    result = ftql.simulate("cournot", learner="exp3", **EXACT_FEEDBACK)
    assert result.frequency_nash_conv < 0.05 * result.game.payoff_range
    assert result.verdicts == {"unsettled": 1}


@pytest.mark.parametrize(
    ("quantizer", "verdict"),
    [({"step": 2}, "frozen"), ({"levels": "0,100,200"}, "frozen"), ({"step": 1}, "equilibrium")],
)
def test_rounding_freezes_paper_example_1(quantizer, verdict):
    settings = {"preset": "paper", "feedback": "mixed", "rate": "1,0", "rounds": 500}
    result = ftql.simulate("paper-example-1", init="0.8,0.2;0.2,0.8", **settings, **quantizer)
    assert result.verdict == verdict


def test_rounding_can_hide_a_dominant_action_in_every_profile():
    # One bit gives 3 and 5 the same code, and 0 and 1, but not their means.
    settings = {"learner": "fictitious-play", "quantizer": "nearest", "bits": 1}
    assert ftql.simulate(DILEMMA, **settings).verdict == "frozen"


@pytest.mark.parametrize(("sign", "verdict"), [(1, "frozen"), (-1, "resting")])
def test_frozen_rounds_ties_away_from_zero(sign, verdict):
    # With levels 0 and 2, the payoff 1 gets the code of 2. With levels −2 and 0, −1 gets that
    # of −2, so the better action's payoff of 0 is distinguishable.
    payoffs = [1, 2] if sign > 0 else [-1, 0]
    settings = {"learner": "fixed", "init": "1,0", "quantizer": "nearest", "bits": 1, "rounds": 20}
    result = ftql.simulate([payoffs], range=sorted([0, 2 * sign]), **settings)
    assert result.verdict == verdict


def test_player_with_constant_payoff_does_not_prevent_equilibrium():
    table = [[[1, 1], [0, 0]], [[0, 0], [0, 0]]]
    assert ftql.simulate(table, learner="exp3", **EXACT_FEEDBACK).verdicts == {"equilibrium": 1}


def test_moving_strategies_are_not_frozen():
    settings = {"learner": "exp3", "quantizer": "nearest", "bits": 1, "replicas": 64}
    assert "frozen" not in ftql.simulate("matching-pennies", **settings).verdicts


def test_verdicts_are_fractions_of_replicas():
    settings = {"learner": "best-response", "quantizer": "none", "replicas": 100, "rounds": 100}
    result = ftql.simulate("coordination", **settings)
    coordinated = (result.switching[0] == 0).mean()
    assert result.verdicts == pytest.approx(
        {"equilibrium": coordinated, "cycling": 1 - coordinated}
    )


def test_devices_that_drift_apart_are_not_convergence_of_frequencies():
    result = ftql.simulate("channels", game_params={"devices": 200}, rounds=2000, replicas=8)
    assert result.verdicts == {"unsettled": 1.0}


def test_excursions_from_one_profile_are_not_a_cycle():
    payoffs = np.array([[25, -1], [-1, 1]])
    result = ftql.simulate([payoffs, -payoffs], replicas=16)
    assert (result.frequencies[1].max(axis=1) > 0.75).all()
    assert "cycling" not in result.verdicts


def test_summary_spreads_the_load_of_mixing_devices():
    game_params = {"devices": 6, "channels": 4}
    result = ftql.simulate("channels", game_params=game_params, learner="fixed", rounds=1)
    assert "1.5, 1.5, 1.5, 1.5" in str(result)
