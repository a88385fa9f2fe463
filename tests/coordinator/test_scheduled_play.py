"""Scheduled play between the two state machines, connected in memory."""

import numpy as np
import pytest

import ftql
from ftql.config.experiment import resolve_experiment
from ftql_coordinator.storage.journal import Journal
from ftql_coordinator.storage.recovery import load_player_configs
from ftql_protocol import messages
from ftql_protocol.errors import InputError
from helpers.faults import inject_fault, replay_journal, run_with_faults
from helpers.simulated_network import MALFORMED_FRAMES, SimulatedNetwork

BASE_SETTINGS = {"game_params": {"devices": 3, "channels": 3}, "noise": "bernoulli", "rounds": 40}
EVENTS = ["10:join=1", "15:leave=0", "22:join=0", "30:leave=2", "20:capacities=0.2,0.9,0.5"]
NOISY = {"noise": "uniform:0.1"}
VARIANTS = [
    {"activity": 0.4, "events": EVENTS, "loss": 0.2},
    {"events": EVENTS, "replicas": 5, "batch": 3, "loss": 0.3} | NOISY,
    {"activity": "0.6,1,0.1", "replicas": 3, "batch": 4, "loss": 0.2, "flip": 0.05} | NOISY,
    {"activity": 0.5, "replicas": 2, "feedback": "vector", "quantizer": "none"},
    {"bits": 0.3, "loss": 0.2},
    {"bits": "0.2,1,0.9", "activity": "0.7,1,1", "events": EVENTS, "replicas": 3} | NOISY,
    {"message_interval": 4, "bits": 2, "replicas": 5, "flip": 0.05},
]
SCHEDULES_PER_VARIANT = 25


def make_network(settings, **options):
    return SimulatedNetwork(resolve_experiment("channels", BASE_SETTINGS | settings), **options)


def list_round_frames(frames):
    return [frame for frame in frames if not messages.is_control_frame(frame)]


@pytest.mark.slow
@pytest.mark.parametrize("settings", VARIANTS)
def test_fault_schedules_give_the_simulated_result(settings):
    expected = ftql.simulate("channels", **BASE_SETTINGS | settings)
    expected_strategies = [strategy.ravel().tolist() for strategy in expected.strategies]
    for seed in range(SCHEDULES_PER_VARIANT):
        network = make_network(settings, seed=seed)
        run_with_faults(network)
        assert (network.digest, network.strategies) == (expected.digest, expected_strategies), seed
        assert not any(network.missed_rounds)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [*VARIANTS, {}, {"batch": 3, "loss": 0.2} | NOISY])
def test_faults_under_a_deadline_leave_a_journal_that_replays_exactly(settings):
    total_missed_rounds = 0
    for seed in range(10):
        network = make_network(settings, seed=seed, deadline=0.02)
        while network.session.completed_rounds < 30:
            if network.random.random() < 0.05:
                inject_fault(network)
            network.run_step()
        network.run_to_end()
        replay = replay_journal(network)
        assert (replay.digest, replay.missed_rounds) == (network.digest, network.missed_rounds)
        for slot, replayed_slot in zip(network.session.slots, replay.session.slots, strict=True):
            assert slot.final_report in (replayed_slot.final_report, None), seed
        total_missed_rounds += sum(network.missed_rounds)
    assert total_missed_rounds


def test_player_exchanges_one_message_each_way_in_each_active_round():
    settings = {"activity": 0.2, "events": EVENTS}
    network = make_network(settings)
    network.run_to_end()
    active_rounds = ftql.simulate("channels", **BASE_SETTINGS | settings).active_rounds
    for player, connection in network.connections_by_player.items():
        assert len(list_round_frames(connection.sent)) == active_rounds[player][0]
        assert len(list_round_frames(connection.received)) == active_rounds[player][0]


def test_run_waits_for_an_absent_player_only_once_it_is_due():
    network = make_network({"events": ["10:join=1"]})
    network.connections_by_player[1].uplink.clear()
    network.paused_players.add(1)
    network.run_until(lambda: network.now > 5)
    assert network.session.completed_rounds == 10
    assert network.session.list_awaited_players() == (1,)
    network.paused_players.clear()
    network.start_agent(1)
    network.run_to_end()
    assert network.digest == ftql.simulate("channels", **BASE_SETTINGS, events=["10:join=1"]).digest


def test_departed_agent_exits_early_and_its_report_survives_a_restart():
    network = make_network({"events": ["5:leave=2"]}, period=0.1)
    network.run_until(lambda: network.agents[2].is_finished)
    assert network.session.completed_rounds < 10
    report = network.session.slots[2].final_report
    network.start_coordinator()
    for player in (0, 1):
        network.reconnect(player)
    network.run_to_end()
    assert report and network.session.slots[2].final_report == report


def test_run_finishes_without_the_report_of_a_departed_agent():
    network = make_network({"events": ["5:leave=2"]}, timeout=10)
    network.run_to_round(5)
    network.paused_players.add(2)
    network.run_to_end()
    assert [bool(slot.final_report) for slot in network.session.slots] == [True, True, False]


def test_sleeping_agent_sends_no_pings_within_the_period():
    network = make_network({"activity": 0.1}, period=10.0, timeout=5.0)
    network.run_to_end()
    assert 400 <= network.now < 401
    for connection in network.connections.values():
        control_frames = filter(messages.is_control_frame, connection.sent)
        message_types = [type(messages.decode_uplink(frame)) for frame in control_frames]
        assert message_types == [messages.Join, messages.FinalReport]


def test_player_that_misses_deadlines_stops_loading_its_channel():
    settings = {
        "game_params": {"devices": 2, "capacities": [1, 1]},
        "learner": "fixed",
        "learner_params": {"action": 0},
        "noise": "none",
        "quantizer": "none",
    }
    network = make_network(settings, deadline=0.1)
    network.run_to_round(10)
    network.paused_players.add(1)
    payoffs = network.agents[0].backend.player.decoder.payoffs
    assert payoffs[0] < 1
    network.run_to_end()
    assert payoffs[0] == 1
    assert network.missed_rounds == [0, 30]


def test_malformed_frames_do_not_displace_queued_actions():
    settings = {"activity": 0.3, "replicas": 3}
    network = make_network(settings)
    network.run_to_round(10)
    invalid_frames = [*MALFORMED_FRAMES, b"\x7f", b"\xc4\x03abc"]
    network.connections_by_player[0].uplink.extend(invalid_frames)
    network.run_to_end()
    assert network.session.dropped_frames == len(invalid_frames)
    assert network.digest == ftql.simulate("channels", **BASE_SETTINGS | settings).digest


@pytest.mark.parametrize("settings", [{"activity": 0.5}, {"bits": 0.3}])
def test_replay_uses_the_recorded_acknowledgements(settings):
    network = make_network(settings | NOISY | {"rounds": 200})
    network.connections_by_player[0].uplink.clear()
    network.start_agent(0, acknowledge=True)
    generator = np.random.default_rng(0)
    while network.session.completed_rounds < 200:
        if backend := network.agents[0].backend:
            is_last_frame = network.session.completed_rounds > 150  # which nothing acknowledges
            backend.player.delivered.write(is_last_frame or generator.random() < 0.7)
        network.run_step()
    network.run_to_end()
    assert replay_journal(network).strategies == network.strategies


def test_run_with_activity_can_be_extended():
    settings = {"activity": 0.3, "events": ["10:leave=2"]}
    network = make_network(settings)
    network.run_to_end()
    longer = make_network(settings | {"rounds": 70})
    longer.journal_file = network.journal_file
    longer.start_coordinator()
    longer.run_to_end()
    expected = ftql.simulate("channels", **BASE_SETTINGS | settings | {"rounds": 70})
    assert longer.digest == expected.digest


@pytest.mark.parametrize("settings", [{"bits": 0.3}, {"activity": 0.5, "batch": 2}])
def test_run_whose_frames_depend_on_its_length_cannot_be_extended(settings):
    network = make_network(settings)
    network.run_to_end()
    longer = resolve_experiment("channels", BASE_SETTINGS | settings | {"rounds": 70})
    with pytest.raises(InputError, match="use `rounds=40`"):
        load_player_configs(Journal(network.journal_file), longer.player_configs)


@pytest.mark.parametrize("settings", [{}, {"batch": 3, "replicas": 5}, {"bits": 0.3}])
def test_deadline_that_no_player_misses_does_not_change_the_digest(settings):
    network = make_network(settings, deadline=10.0)
    network.run_to_end()
    assert network.digest == ftql.simulate("channels", **BASE_SETTINGS | settings).digest
