"""Activity, joining and leaving in the simulator."""

from unittest import mock

import numpy as np
import pytest

import ftql
from ftql.config.events import compute_absences, parse_events
from ftql.config.experiment import Experiment
from ftql_compiler.mode import interpret_kernels
from ftql_protocol.config import MAX_ROUNDS
from ftql_protocol.errors import InputError
from helpers.cli import invoke_cli, invoke_cli_json

CAPACITIES = np.array([1.0, 0.6, 0.3])
NETWORK = {"devices": 4, "capacities": CAPACITIES}


def simulate_fixed(game, actions, **settings):
    params = {f"{player}:action": action for player, action in enumerate(actions)}
    return ftql.simulate(game, learner="fixed", learner_params=params, **settings)


@pytest.mark.parametrize(
    "settings",
    [{"loss": 0.2, "flip": 0.01, "batch": 3}, {"feedback": "vector", "population": 2}],
    ids=["faulty-link", "population"],
)
def test_the_dispatcher_repeats_lockstep_play(settings):
    settings = {"rounds": 200, "replicas": 2, "noise": "gaussian:0.1", **settings}
    expected = ftql.simulate("stag-hunt", **settings)
    with mock.patch.object(Experiment, "is_scheduled", True):
        result = ftql.simulate("stag-hunt", **settings)
    assert result.digest == expected.digest
    np.testing.assert_array_equal(result.history.strategies, expected.history.strategies)
    np.testing.assert_array_equal(result.mean_payoffs, expected.mean_payoffs)


@pytest.mark.parametrize("collisions", [False, True])
@pytest.mark.parametrize("settings", [{}, {"batch": 4, "feedback": "vector"}, {"bits": 0.2}])
def test_measures_agree_with_the_trace(collisions, settings):
    result = ftql.simulate(
        "channels",
        game_params=NETWORK | {"collisions": collisions},
        activity=[0.5, 1, 0.2, 0.7],
        events=["100:leave=1", "150:join=3", "250:join=1"],
        rounds=400,
        trace=True,
        measures=True,
        **settings,
    )
    actions = result.actions
    is_played = actions[:, :, np.newaxis] == np.arange(3)  # [round, device, channel]
    loads = is_played.sum(axis=1, keepdims=True) + ~is_played
    alternatives = np.where(collisions & (loads > 1), 0, CAPACITIES / loads)
    payoffs = (alternatives * is_played).sum(axis=2)
    is_active = actions >= 0
    active_rounds = is_active.sum(axis=0)
    assert is_active[:, 1].tolist() == [True] * 100 + [False] * 150 + [True] * 150
    assert not is_active[:150, 3].any()
    np.testing.assert_array_equal(result.active_rounds[:, 0], active_rounds)
    np.testing.assert_allclose(result.mean_payoffs[:, 0], payoffs.sum(axis=0) / active_rounds)
    for device in range(4):
        played = actions[is_active[:, device], device]
        recent = is_played[360:, device].sum(axis=0)
        gains = (alternatives[:, device] - payoffs[:, device, np.newaxis])[is_active[:, device]]
        expected_frequencies = np.bincount(played, minlength=3) / len(played)
        np.testing.assert_allclose(result.frequencies[device][0], expected_frequencies)
        np.testing.assert_allclose(result.recent_frequencies[device][0], recent / recent.sum())
        assert result.switching[device, 0] == pytest.approx((np.diff(played) != 0).mean())
        assert result.regrets[device, 0] == pytest.approx(gains.mean(axis=0).max())
    if collisions:
        assert result.collision_rate == pytest.approx((payoffs[is_active] == 0).mean())


def test_a_transmission_costs_one_bit_and_sleep_costs_nothing():
    result = ftql.simulate("channels", activity=0.1, rounds=1000)
    transmission_count = result.active_rounds.sum()
    assert transmission_count == pytest.approx(600, abs=80)
    assert result.wire.payload_bits_down == result.wire.messages_down == transmission_count
    assert result.wire.stream_bytes_down == 3 * transmission_count
    assert result.wire.per_active_round.ip_bytes == 3 + 52


def test_in_a_table_the_last_action_stands():
    # The column player defects until it leaves, so the row player earns 0 throughout.
    result = simulate_fixed("prisoners-dilemma", [0, 1], events="10:leave=1", rounds=40)
    assert result.mean_payoffs.tolist() == [[0], [5]]
    assert result.active_rounds.tolist() == [[40], [10]]
    assert (result.nash_conv, result.absent_players) == (None, [1])


def test_an_inactive_link_does_not_interfere():
    params = {"gains": [[1, 0.5], [0.5, 1]], "powers": [2], "noise": 1, "cost": 0}
    result = simulate_fixed(
        "power-control", [0, 0], game_params=params, events="10:leave=1", rounds=40
    )
    assert result.mean_payoffs[0, 0] == pytest.approx((10 * np.log(2) + 30 * np.log(3)) / 40)


def test_equilibrium_measures_refer_to_the_devices_that_remain():
    settings = {"game_params": NETWORK, "rounds": 100}
    result = simulate_fixed("channels", [2, 2, 1, 0], events="50:leave=0-1", **settings)
    assert (result.converged, result.nash_conv) == (1, 0)
    # Until they leave, two devices earn 0.15 each, and either could earn 0.5 on channel 0.
    assert result.curves["played_nash_conv"].means[0] == pytest.approx(0.7)
    assert result.curves["played_nash_conv"].means[-1] == 0

    # Device 0 shares channel 0 half of the time, for 0.75 a transmission, and would keep it.
    # Device 1 always shares it, for 0.5, and would earn 0.6 on channel 1.
    result = simulate_fixed("channels", [0, 0, 2, 2], activity=[1, 0.5, 0, 0], **settings)
    assert result.nash_conv == pytest.approx(0.1)


def test_a_player_that_never_acts_has_finite_results():
    result = ftql.simulate("channels", game_params=NETWORK, activity=1e-9, rounds=50)
    assert not result.active_rounds.any()
    assert not result.mean_payoffs.any()
    np.testing.assert_allclose(result.frequencies, 1 / 3)


def test_a_replica_does_not_depend_on_the_others_or_on_the_compiler():
    settings = {"activity": 0.4, "bits": [0.25, 2], "loss": 0.2, "flip": 0.02, "rounds": 150}
    many = ftql.simulate("stag-hunt", replicas=5, **settings)
    single = ftql.simulate("stag-hunt", **settings)
    with interpret_kernels():
        assert ftql.simulate("stag-hunt", **settings).digest == single.digest
    np.testing.assert_array_equal(np.array(many.strategies)[:, :1], single.strategies)
    assert len(set(many.active_rounds[0])) > 1


def test_snapshots_follow_global_rounds():
    result = ftql.simulate("prisoners-dilemma", events="100:join=0", rounds=200)
    rounds = result.history.rounds
    snapshots = result.history.strategies[0][0]
    assert (snapshots[rounds <= 100] == 0.5).all()
    np.testing.assert_array_equal(snapshots[-1], result.strategies[0][0])


def test_repeated_flags_are_stored_and_repeat_the_run(tmp_path):
    events = ["--event", "50:leave=0,2-3", "--event", "80:capacities=3,2,1"]
    arguments = ["channels", "--activity", "0.5", *events, "--rounds", "120", "--out", tmp_path]
    result = invoke_cli_json("simulate", *arguments)
    assert result["absent_players"] == [0, 2, 3]
    repeated = invoke_cli_json("simulate", "--config", tmp_path / "config.toml")
    assert repeated["digest"] == result["digest"]


def test_events_become_absences():
    events = parse_events(["30:JOIN=0", "10:leave=0-1", " 5 : join = 2 ", "0:join=3", "7:cost=1"])
    assert compute_absences(events, 5) == [((10, 30),), ((10, MAX_ROUNDS),), ((0, 5),), (), ()]
    assert events.parameter_events == [(7, "cost", "1")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"activity": 0}, "above 0"),
        ({"activity": 1.5}, "from 0 to 1"),
        ({"activity": [0.5, 0.5]}, "2 values for 6 players"),
        ({"events": ""}, "ROUND:KEY=VALUE"),
        ({"events": "-1:leave=0"}, "ROUND:KEY=VALUE"),
        ({"events": "5:leave=6"}, "from 0 to 5"),
        ({"events": "5:leave=3-1"}, "from 0 to 5"),
        ({"events": "10000:leave=0"}, "after the last round"),
        ({"events": ["5:leave=0", "5:join=0"]}, "two events in round 5"),
        ({"events": ["5:gains=1", "5:gains=2"]}, "two values in round 5"),
        ({"events": ["5:leave=0", "9:leave=0"]}, "already did in round 5"),
        ({"activity": 0.5, "feedback": "mixed"}, "feedback=vector"),
        ({"activity": 0.5, "population": 2}, "more devices"),
    ],
)
def test_invalid_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        ftql.simulate("channels", **settings)


def test_an_error_names_the_flag():
    assert "--event:" in invoke_cli("simulate", "channels", "--event", "x", expect=2).stderr
