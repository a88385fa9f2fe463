"""Environments over sockets: one step a round and one digest, also across a kill and a resume."""

import signal
from pathlib import Path

import pytest

import ftql
from helpers.cli import run_cli, run_cli_json
from helpers.environments import CountingEnvironment, ReplayableEnvironment, read_calls

TESTS_DIRECTORY = Path(__file__).parents[1]


@pytest.mark.parametrize("settings", [{"batch": 4}, {"activity": 0.5}])
def test_no_round_is_stepped_twice_after_a_kill(tmp_path, settings):
    log_path = tmp_path / "calls"
    arguments = ["run", "helpers.environments:CountingEnvironment", "--out", tmp_path / "run"]
    arguments += ["-g", f"log={log_path}", "-g", "fatal_round=101", "--rounds", 200]
    arguments += [f"--{name}={value}" for name, value in settings.items()]
    run_cli(*arguments, cwd=TESTS_DIRECTORY, expect=-signal.SIGKILL)
    resumed = run_cli_json(*arguments, "--resume", cwd=TESTS_DIRECTORY)

    assert read_calls(log_path) == ["reset", *range(101), "reset", *range(101, 200)]
    game_params = {"log": tmp_path / "other"}
    simulated = ftql.simulate(CountingEnvironment, game_params=game_params, rounds=200, **settings)
    assert resumed["digest"] == simulated.digest


def test_replayable_environment_is_stepped_again_from_the_start(tmp_path):
    log_path = tmp_path / "calls"
    options = {"game_params": {"log": log_path}, "out": tmp_path / "run"}
    ftql.run(ReplayableEnvironment, rounds=20, **options)
    ftql.run(ReplayableEnvironment, rounds=30, resume=True, **options)
    assert read_calls(log_path) == ["reset", *range(20), "reset", *range(30)]


def test_missing_rewards_are_an_error_and_not_stepped_again(tmp_path):
    log_path = tmp_path / "calls"
    options = {"game_params": {"log": log_path}, "out": tmp_path / "run"}
    ftql.run(CountingEnvironment, rounds=20, **options)
    (tmp_path / "run" / "rewards.bin").write_bytes(b"")
    with pytest.raises(ftql.InputError, match="lacks the rewards of round 0"):
        ftql.run(CountingEnvironment, rounds=30, resume=True, **options)
    assert read_calls(log_path) == ["reset", *range(20)]


def test_trace_resumes_exactly_and_only_with_the_same_timing(tmp_path):
    path = tmp_path / "trace.csv"
    path.write_text("time,a,b\n0,0.9,0.5\n1.3,0,\n4.7,,0.1\n")
    spread_params = {"file": path, "devices": 2}
    settings = {"noise": "bernoulli", "batch": 4, "replicas": 5}
    settings["game_params"] = spread_params | {"seconds_per_round": 0.1}
    ftql.run("trace", rounds=30, out=tmp_path / "timed", **settings)
    resumed = ftql.run(rounds=60, out=tmp_path / "timed", resume=True)
    assert resumed.digest == ftql.simulate("trace", rounds=60, **settings).digest

    ftql.run("trace", game_params=spread_params, rounds=30, out=tmp_path / "spread")
    with pytest.raises(ftql.InputError, match="spread over the original `rounds`"):
        ftql.run(rounds=60, out=tmp_path / "spread", resume=True)


def test_parameter_events_survive_a_resume(tmp_path):
    settings = {"events": ["7:capacities=0,1,0.5", "21:gains=1,2,3,4,5,6"], "batch": 4}
    ftql.run("channels", rounds=30, out=tmp_path, **settings)
    resumed = ftql.run(rounds=60, out=tmp_path, resume=True)
    assert resumed.digest == ftql.simulate("channels", rounds=60, **settings).digest
