"""Parameter events, traces, jammed channels and fading, in play."""

from math import e

import numpy as np
import pytest
from scipy.special import exp1

import ftql
from ftql.config.experiment import resolve_experiment
from ftql_games.tabulate import tabulate_game
from helpers.cli import invoke_cli

ONE_DEVICE = {"devices": 1, "capacities": [1]}
TWO_DEVICES = {"devices": 2, "capacities": [0.9, 0.5], "collisions": True}


@pytest.mark.parametrize(
    "settings",
    [{}, {"batch": 8, "replicas": 40}, {"feedback": "mixed", "batch": 8}, {"population": 3}],
)
def test_events_apply_in_their_exact_round(settings):
    events = ["13:capacities=3", "50:gains=2", "99:capacities=0"]
    result = ftql.simulate(
        "channels", game_params=ONE_DEVICE, events=events, rounds=100, **settings
    )
    assert result.mean_payoffs == pytest.approx((13 * 1 + 37 * 3 + 49 * 6) / 100)
    assert result.config["range"] == [0, 6]


def test_event_can_switch_collisions_on():
    game_params = {"devices": 2, "channels": 1}
    result = ftql.simulate(
        "channels", game_params=game_params, events=["3:collisions=true"], rounds=10, batch=4
    )
    assert result.mean_payoffs == pytest.approx(0.5 * 3 / 10)


def test_equilibrium_measures_refer_to_the_final_game():
    result = ftql.simulate(
        "channels",
        game_params={"devices": 1, "capacities": [1, 0.5]},
        events=["10:capacities=0.25,1"],
        learner="best-response",
        rounds=20,
    )
    assert result.strategies[0].tolist() == [[0, 1]]
    assert (result.converged, result.nash_conv) == (1, 0)


@pytest.mark.parametrize("settings", [{"replicas": 20, "batch": 3}, {"activity": 0.5}])
def test_trace_plays_like_the_equivalent_events(tmp_path, settings):
    path = tmp_path / "trace.csv"
    path.write_text("round,a,b\n0,0.9,0.5\n100,0,\n250,,0.7\n")
    settings = settings | {"rounds": 400, "noise": "bernoulli"}
    traced = ftql.simulate("trace", game_params={"file": path, "devices": 2}, **settings)
    events = ["100:capacities=0,0.5", "250:capacities=0,0.7"]
    changed = ftql.simulate("channels", game_params=TWO_DEVICES, events=events, **settings)
    unchanged = ftql.simulate("channels", game_params=TWO_DEVICES, **settings)
    assert traced.digest == changed.digest != unchanged.digest


def test_trace_path_is_stored_as_an_absolute_path(tmp_path, monkeypatch):
    (tmp_path / "trace.csv").write_text("round,a\n0,1\n")
    monkeypatch.chdir(tmp_path)
    experiment = resolve_experiment("trace", {"game_params": {"file": "trace.csv"}})
    assert experiment.export_config()["game_params"] == {"file": str(tmp_path / "trace.csv")}


def test_jammed_channel_is_not_counted_as_a_collision():
    game_params = {"devices": 2, "capacities": [0, 1, 0], "collisions": True}
    result = ftql.simulate("channels", game_params=game_params, rounds=200, batch=3, trace=True)
    assert result.collision_rate == np.mean(result.actions[:, 0] == result.actions[:, 1])


@pytest.mark.parametrize("collisions", [False, True])
@pytest.mark.parametrize("device_count", [1, 2, 3, 4])
def test_equilibria_with_jammed_channels_match_the_table(device_count, collisions):
    game_params = {"devices": device_count, "capacities": [0, 1, 0.4, 0], "collisions": collisions}
    game = ftql.load_game("channels", game_params)
    expected_count = len(ftql.analyze(tabulate_game(game)).pure_equilibria)
    assert sum(entry.profiles for entry in ftql.analyze(game).pure_equilibria) == expected_count


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ("5:capacity=1", "at round 5: channels has no parameter 'capacity'"),
        ("5:devices=3", "numbers of players and actions cannot change"),
        ("5:capacities=-1,1", "capacities must be"),
        ("5:capacities=2,1", "requires payoffs from 0 to 1"),
    ],
)
def test_invalid_parameter_events_are_rejected(event, message):
    with pytest.raises(ftql.InputError, match=message):
        ftql.simulate("channels", game_params=TWO_DEVICES, events=[event], noise="bernoulli")


def test_ergodic_rate_of_one_link_is_the_exponential_integral():
    game_params = {"gains": [[1]], "powers": [1], "noise": 1, "cost": 0, "fading": "rayleigh"}
    game = ftql.load_game("power-control", game_params)
    assert game.compute_payoffs([[0]]) == pytest.approx(e * exp1(1), rel=1e-10)


def test_faded_rewards_average_to_the_ergodic_payoffs():
    game_params = {"gains": [[1, 0.5], [0.1, 2]], "powers": [2], "fading": "rayleigh"}
    result = ftql.simulate("power-control", game_params=game_params, rounds=2000, replicas=32)
    expected = ftql.load_game("power-control", game_params).compute_payoffs([[0], [0]])
    assert result.mean_payoffs.mean(axis=1) == pytest.approx(expected.ravel(), abs=0.012)
    assert result.mean_payoffs.std(axis=1).min() > 0.005


def test_expected_faded_payoffs_match_the_table():
    game = ftql.load_game("power-control", {"links": 3, "fading": "rayleigh"})
    strategies = np.random.default_rng(0).dirichlet(np.ones(5), 3).reshape(-1, 1)
    expected = tabulate_game(game).compute_expected_payoffs(strategies)
    assert game.compute_expected_payoffs(strategies) == pytest.approx(expected)


@pytest.mark.slow
def test_one_command_turns_a_trace_into_a_report(tmp_path):
    path = tmp_path / "survey.csv"
    path.write_text("round,a,b\n0,0.9,0.5\n20,0,\n")
    arguments = ["simulate", "trace", "-g", f"file={path}", "--rounds", 40, "--report"]
    assert "--report requires --out" in invoke_cli(*arguments, expect=2).stderr
    invoke_cli(*arguments, "--out", tmp_path / "run")
    assert "survey.csv" in (tmp_path / "run" / "report.html").read_text()
