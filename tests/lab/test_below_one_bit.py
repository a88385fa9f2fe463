"""Budgets below one bit, and the limit on messages, in the simulator."""

import numpy as np
import pytest

import ftql
from ftql.config.agent_overrides import parse_agent_overrides
from ftql.config.experiment import resolve_experiment
from ftql.runners.scheduled_simulation import ScheduledSimulation
from ftql_compiler.step_groups import read_requests
from ftql_protocol.errors import InputError
from ftql_protocol.features import ALL_FEATURES
from helpers.cli import invoke_cli


@pytest.mark.parametrize("seed", range(40))
def test_the_budget_and_the_interval_hold_for_any_rounds_activity_and_loss(seed):
    generator = np.random.default_rng(seed)
    interval = int(generator.choice([1, 1, 2, 7, 50]))
    bits = generator.choice([0.001, 0.03, 0.1, 0.5, 0.99, *([1, 3] if interval > 1 else [])])
    rounds = int(10 ** generator.uniform(0, 3.3))
    settings = {
        "game_params": {"devices": 2, "capacities": [1] * generator.integers(1, 10)},
        "bits": bits,
        "message_interval": interval,
        "rounds": rounds,
        "activity": generator.choice([1, 0.5, 0.05]),
        "events": [f"{generator.integers(rounds)}:leave=1"],
        "loss": generator.choice([0, 0.1, 0.9]),
        "replicas": 3,
        "seed": seed,
    }
    simulation = ScheduledSimulation(resolve_experiment("channels", settings))
    [program] = simulation.build_programs(1)
    pipeline = simulation.feedback
    sent_bits = np.zeros((2, 3))
    last_message_rounds = np.full((2, 3), -interval)
    for round_index in range(rounds):
        program.run(round_index, 1)
        for replica in range(3):
            for player, start, length in read_requests(pipeline.calendar.ending_frames, replica):
                assert length <= simulation.players[player].config.batch_size
                if bit_count := pipeline.buffers[player].code_widths.read()[replica].sum():
                    assert start + length - last_message_rounds[player, replica] >= interval
                    last_message_rounds[player, replica] = start + length
                    sent_bits[player, replica] += bit_count
    active_rounds = pipeline.metrics.play.get_action_counts().reshape(3, 2, -1).sum(axis=2).T
    assert (sent_bits <= bits * active_rounds).all()
    assert (sent_bits[bits * active_rounds >= 10 * interval] > 0).all()
    counted_bits = [
        counter.get_downlink_counts().total_bits for counter in pipeline.message_counters
    ]
    assert counted_bits == sent_bits.sum(axis=1).tolist()


@pytest.mark.parametrize("learner", ["ftql", "thompson", "kl-ucb"])
def test_a_tenth_of_a_bit_finds_the_best_channel(learner):
    params = {"devices": 1, "capacities": [0.2, 0.8, 0.5]}
    result = ftql.simulate(
        "channels",
        game_params=params,
        noise="bernoulli",
        bits=0.1,
        learner=learner,
        loss=0.1,
        replicas=3,
    )
    assert result.recent_frequencies[0][:, 1].min() > 0.9
    assert result.bits == [0.1]
    assert result.wire.messages_down <= 0.1 * 10_000
    assert 0 < result.wire.per_active_round.payload_bits <= 0.1


def test_each_player_has_its_own_budget_and_the_config_repeats_it(tmp_path):
    result = ftql.simulate("stag-hunt", bits="0.05,2.0", rounds=1000, out=tmp_path)
    assert result.bits == result.config["bits"] == [0.05, 2]
    assert 2000 < result.wire.payload_bits_down <= 2050
    assert ftql.Result.load(tmp_path).wire == result.wire
    assert ftql.simulate(**result.config).digest == result.digest


def test_an_interval_summarizes_windows_at_whole_bits():
    result = ftql.simulate("prisoners-dilemma", bits=2, message_interval=10, rounds=1000)
    assert result.wire.messages_down == 2 * 100
    assert (result.bits, result.converged) == ([2, 2], 1)
    assert ftql.simulate(**result.config).digest == result.digest


def test_an_agent_can_choose_a_budget():
    overrides, *_ = parse_agent_overrides({"bits": "0.25"})
    experiment = resolve_experiment("stag-hunt", {"bits": 4})
    config = experiment.resolve_player_config(0, overrides, ALL_FEATURES, None)
    assert (config.bits_per_round, config.quantizer.bits) == (0.25, 1)
    with pytest.raises(InputError, match="windows"):
        experiment.resolve_player_config(0, overrides, frozenset(), None)


def test_a_sweep_varies_the_budget(tmp_path):
    sweep = ftql.sweep("stag-hunt", vary={"bits": "0.1,1"}, rounds=200, jobs=1, out=tmp_path)
    assert [cell.code_bits for cell in sweep.cells] == [0.1, 1]
    assert [cell.code_bits for cell in ftql.Sweep.load(tmp_path).cells] == [0.1, 1]


def test_the_summary_compares_feedback_with_acknowledgements():
    summary = invoke_cli("simulate", "stag-hunt", "--batch", "4", "--rounds", "100").stdout
    assert "messages 0.25, payload bits 1, stream bytes 0.75, IP bytes about 13.8" in summary
    assert "100% of the bits and 25% of the messages of one acknowledgement" in summary


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bits": 0}, "fraction from 0.001"),
        ({"bits": 0.0001}, "fraction from 0.001"),
        ({"bits": 1.5}, "must be an integer"),
        ({"bits": 0.1, "learner": "exp3"}, "needs each round's payoff"),
        ({"bits": 0.1, "preset": "paper"}, "needs each round's payoff"),
        ({"bits": 0.1, "feedback": "vector"}, "feedback=bandit"),
        ({"bits": 0.1, "quantizer": "nearest"}, "remove `quantizer=nearest`"),
        ({"bits": 0.1, "batch": 2}, "remove `batch`"),
        ({"message_interval": 5, "step": 0.1}, "remove `step`"),
        ({"message_interval": 0}, "from 1 to 5,000"),
    ],
)
def test_invalid_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        ftql.simulate("stag-hunt", **settings)
