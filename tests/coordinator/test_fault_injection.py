"""Under any schedule of faults, the two state machines produce the undisturbed run."""

import numpy as np
import pytest

import ftql
from ftql.config.experiment import resolve_experiment
from ftql_coordinator.network.events import StallEnded, WaitingForPlayers
from ftql_protocol.errors import InputError, RunError
from helpers.faults import inject_fault, replay_journal, run_with_faults
from helpers.simulated_network import MALFORMED_FRAMES, SimulatedNetwork

GAME = np.random.default_rng(1).random((2, 2, 3))
BASE_SETTINGS = {"noise": "uniform:0.1", "rounds": 17}
VARIANTS = [
    {},
    {"preset": "paper", "bits": "3,9"},
    {"batch": 3, "quantizer": "error-feedback", "loss": 0.3},
    {"replicas": 5, "quantizer": "dither", "flip": 0.05},
    {"feedback": "vector", "loss": 0.2, "burst": 3, "batch": 4, "replicas": 2},
    {"feedback": "mixed,bandit", "quantizer": "stochastic", "bits": 2},
    {"quantizer": "none", "learner": "exp3,regret-matching"},
    {"learner": "fictitious-play", "bits": 6, "batch": 2},
    {"loss": 0.4, "flip": 0.1, "bits": 2},
    {"population": 2, "batch": 5},
]
SCHEDULES_PER_VARIANT = 100


def make_experiment(**settings):
    return resolve_experiment(GAME, BASE_SETTINGS | settings)


@pytest.mark.slow
@pytest.mark.parametrize("variant", range(len(VARIANTS)))
def test_fault_schedules_give_the_simulated_result(variant):
    expected = ftql.simulate(GAME, **BASE_SETTINGS | VARIANTS[variant])
    expected_strategies = [strategy.ravel().tolist() for strategy in expected.strategies]
    experiment = make_experiment(**VARIANTS[variant])
    dropped_frames = 0
    for seed in range(SCHEDULES_PER_VARIANT * variant, SCHEDULES_PER_VARIANT * (variant + 1)):
        network = SimulatedNetwork(experiment, seed)
        run_with_faults(network)
        assert (network.digest, network.strategies) == (expected.digest, expected_strategies), seed
        assert not any(network.missed_rounds)
        dropped_frames += network.session.dropped_frames
    assert dropped_frames


@pytest.mark.parametrize("variant", [0, 2, 4])
def test_agents_reconnect_to_a_coordinator_without_a_journal(variant):
    expected = ftql.simulate(GAME, **BASE_SETTINGS | VARIANTS[variant])
    experiment = make_experiment(**VARIANTS[variant])
    for seed in range(30):
        network = SimulatedNetwork(experiment, seed, has_journal=False)
        run_with_faults(network)
        assert network.digest == expected.digest, seed


def test_restarted_agent_is_rejected_without_a_journal():
    network = SimulatedNetwork(make_experiment(), has_journal=False)
    network.run_to_round(5)
    network.start_agent(0)
    connection = network.connections_by_player[0]
    network.paused_players.add(0)
    network.run_until(lambda: connection.downlink)
    with pytest.raises(InputError, match="no journal to replay"):
        network.agents[0].handle_frame(connection.downlink[0])


def run_with_pause(experiment, loses_feedback=False, has_journal=True):
    """Player 1 misses three frames after round 12."""
    network = SimulatedNetwork(experiment, deadline=0.5, has_journal=has_journal)
    network.run_to_round(12)
    network.paused_players.add(1)
    network.run_to_round(12 + 3 * experiment.settings.batch)
    if loses_feedback:
        network.reconnect(1)
    network.paused_players.clear()
    network.run_to_end()
    return network


@pytest.mark.parametrize("variant", [0, 2, 4, 5, 8])
def test_late_agent_misses_rounds_and_the_journal_replays_them(variant):
    experiment = make_experiment(**VARIANTS[variant] | {"rounds": 61})
    network = run_with_pause(experiment)
    assert network.missed_rounds == [0, 3 * experiment.settings.batch]
    replay = replay_journal(network)
    assert (replay.digest, replay.missed_rounds) == (network.digest, network.missed_rounds)
    assert replay.strategies == network.strategies


@pytest.mark.parametrize("loses_feedback", [False, True])
@pytest.mark.parametrize("variant", [0, 2, 4])
def test_late_agent_learns_the_same_without_a_journal(variant, loses_feedback):
    experiment = make_experiment(**VARIANTS[variant] | {"rounds": 61})
    expected = run_with_pause(experiment, loses_feedback)
    network = run_with_pause(experiment, loses_feedback, has_journal=False)
    assert (network.digest, network.strategies) == (expected.digest, expected.strategies)


@pytest.mark.slow
def test_faults_under_a_deadline_leave_a_journal_that_replays_exactly():
    total_missed_rounds = 0
    for seed in range(60):
        experiment = make_experiment(**VARIANTS[seed % len(VARIANTS)])
        network = SimulatedNetwork(experiment, seed, deadline=0.02)
        while network.session.completed_rounds < 12:
            if network.random.random() < 0.05:
                inject_fault(network)
            network.run_step()
        network.run_to_end()
        replay = replay_journal(network)
        assert replay.digest == network.digest, seed
        assert replay.missed_rounds == network.missed_rounds, seed
        for slot, replayed_slot in zip(network.session.slots, replay.session.slots, strict=True):
            assert slot.final_report in (replayed_slot.final_report, None), seed
        total_missed_rounds += sum(network.missed_rounds)
    assert total_missed_rounds


def test_absent_player_repeats_its_last_action():
    network = SimulatedNetwork(make_experiment(trace=True, rounds=40), deadline=0.5)
    network.run_to_round(10)
    network.paused_players.add(0)
    network.run_to_end()
    actions = network.session.processor.pipeline.metrics.trace.actions
    assert network.missed_rounds == [30, 0]
    assert set(actions[9:, 0]) == {actions[9, 0]}


def test_malformed_frames_from_a_late_player_are_not_actions():
    network = SimulatedNetwork(make_experiment(), deadline=0.5)
    network.run_to_round(5)
    network.paused_players.add(1)
    network.run_to_round(7)
    connection = network.connections_by_player[1]
    queued_frame_count = len(connection.downlink)
    connection.uplink.extend(MALFORMED_FRAMES)
    network.run_to_round(9)
    assert network.session.dropped_frames == len(MALFORMED_FRAMES)
    assert len(connection.downlink) == queued_frame_count


def test_first_round_has_no_deadline():
    network = SimulatedNetwork(make_experiment(), deadline=0.1)
    network.paused_players.add(1)
    network.run_until(lambda: network.now > 5)
    assert network.session.completed_rounds == 0


def test_resumed_run_extends_its_first_deadline():
    network = SimulatedNetwork(make_experiment(), deadline=0.1)
    network.run_to_round(8)
    network.journal.flush()
    network.start_coordinator()
    network.reconnect(0)
    restart_time = network.now
    network.run_until(lambda: network.now > restart_time + 1)
    network.reconnect(1)
    network.run_to_end()
    assert network.missed_rounds == [0, 0]


def test_stall_warnings_back_off_until_the_timeout():
    network = SimulatedNetwork(make_experiment(), timeout=20)
    network.run_to_round(5)
    network.paused_players.add(1)
    with pytest.raises(RunError, match="after 20 s of waiting for player 1 after round 5"):
        network.run_to_round(6)
    assert network.session.pop_events() == [WaitingForPlayers((1,), 5)] * 4  # at 2, 4, 8 and 16 s


def test_end_of_a_stall_is_reported_once():
    network = SimulatedNetwork(make_experiment())
    network.run_to_round(5)
    network.paused_players.add(1)
    network.run_until(network.session.pop_events)
    network.paused_players.clear()
    network.run_to_round(6)
    network.session.process_timers(network.now)
    network.session.process_timers(network.now)
    assert network.session.pop_events() == [StallEnded(6)]


def test_timeout_excludes_coordinator_processing_time():
    network = SimulatedNetwork(make_experiment(), deadline=0.5, timeout=20)
    network.run_to_round(5)
    session = network.session
    first, second = (slot.connection for slot in session.slots)
    session.handle_frame(first, b"\x00", network.now)
    session.handle_frame(second, b"\x00", network.now)
    session.process_timers(network.now + 60)  # as if the game had taken a minute for that round
    session.handle_frame(first, b"\x00", network.now + 60)
    session.process_timers(network.now + 60.1)
    assert session.completed_rounds == 6  # round 7 has not closed without player 1
