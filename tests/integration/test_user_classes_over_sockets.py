"""Users' quantizers and vectorized learners in `run`, with separate agents, and on resuming."""

import json

import numpy as np
import pytest

import ftql
from helpers.cli import read_bound_address, run_cli, start_cli
from helpers.paths import ROOT
from helpers.processes import ANY_PORT
from helpers.user_classes import CyclicDither, Threshold, VectorizedHedge

GAME = {"game": "stag-hunt", "noise": "uniform:0.5", "rounds": 50}
TESTS = ROOT / "tests"
QUANTIZER_NAME = "helpers.user_classes:CyclicDither"


@pytest.mark.parametrize(
    "settings",
    [
        {"quantizer": Threshold},
        {"learner": VectorizedHedge, "replicas": 37, "batch": 3, "loss": 0.2, "init": "random"},
        {"quantizer": CyclicDither, "learner": VectorizedHedge, "replicas": 37, "init": "grid"},
        {"quantizer": [CyclicDither, "adaptive"], "replicas": 20, "batch": 4, "loss": 0.2},
        {"quantizer": CyclicDither, "learner": "fictitious-play", "flip": 0.1},
        {"quantizer": CyclicDither, "learner": VectorizedHedge, "replicas": 5, "activity": "0.5,1"},
        {"learner": VectorizedHedge, "replicas": 37, "events": ["10:leave=1", "20:join=1"]},
    ],
)
def test_run_plays_as_simulate(settings):
    simulated = ftql.simulate(**GAME, **settings)
    networked = ftql.run(**GAME, **settings, timeout=20)
    assert networked.digest == simulated.digest
    assert networked.to_dict()["strategies"] == simulated.to_dict()["strategies"]
    assert networked.wire.payload_bits_down == simulated.wire.payload_bits_down


def test_resuming_replays_both_classes_but_never_imports_them(tmp_path):
    classes = {"quantizer": CyclicDither, "learner": VectorizedHedge}
    ftql.run(**GAME, **classes, replicas=20, out=tmp_path)
    with pytest.raises(ftql.InputError, match="not loaded from a journal: specify `quantizer`"):
        ftql.run(out=tmp_path, resume=True, learner=VectorizedHedge)
    resumed = ftql.run(out=tmp_path, resume=True, rounds=80, **classes)
    assert resumed.resumed_from == 50
    assert resumed.digest == ftql.simulate(**GAME | {"rounds": 80}, **classes, replicas=20).digest


@pytest.mark.parametrize("method", ["encode", "decode"])
def test_error_at_either_end_stops_the_run(method):
    invalid = type("Invalid", (Threshold,), {method: lambda *arguments: [0, 0]})
    with pytest.raises(ftql.RunError, match=rf"{method}\(\).*shape \(1,\), not shape \(2,\)"):
        ftql.run(**GAME, quantizer=invalid, timeout=20)


def test_separate_agents_need_the_class_from_their_own_user():
    quantizer = ("--quantizer", QUANTIZER_NAME)
    command = ("coordinator", "stag-hunt", "--rounds", 50, *quantizer, "--bind", ANY_PORT, "--json")
    with start_cli(*command, cwd=TESTS) as coordinator:
        agent = ("agent", "--connect", read_bound_address(coordinator), "--player", "0,1")
        with start_cli(*agent, "--quantizer", "helpers.user_classes:Threshold", cwd=TESTS) as other:
            assert "a coordinator never imports" in other.communicate()[1]
        with start_cli(*agent, cwd=TESTS) as unprepared:
            _, stderr = unprepared.communicate()
        assert f"start the agent with --quantizer {QUANTIZER_NAME}" in stderr
        run_cli(*agent, *quantizer, cwd=TESTS)
        result = json.loads(coordinator.communicate()[0])
    assert result["digest"] == ftql.simulate("stag-hunt", rounds=50, quantizer=CyclicDither).digest


class CodeDependentWidth:
    """Its widths agree at both ends only while every code arrives."""

    def __init__(self):
        self.width = 1

    def get_bits(self, round_index):
        return self.width

    def encode(self, round_index, action, payoff):
        self.width = 2
        return np.ones(len(payoff), int)

    def decode(self, round_index, action, code):
        self.width = 1 + int(code.all())
        return code


def test_run_detects_widths_that_differ_between_the_ends():
    with pytest.raises(ftql.RunError, match="returned 1 at the decoder, but the code has 2 bits"):
        ftql.run("chicken", quantizer=CodeDependentWidth, loss=0.2, rounds=100)
