"""Output directories are reserved before play, saved whole or not at all, and validated on load."""

import csv
import json
import resource
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import ftql
from ftql.storage.files import lock_directory, write_csv
from ftql_games.formats import write_game
from helpers.cli import invoke_cli, invoke_cli_json
from helpers.paths import FIXTURES

PAYOFFS = np.arange(8).reshape(2, 2, 2)
FIXTURE_NAMES = {"Result": "networked-run-v1", "Sweep": "sweep-v1", "Plan": "plan-v1"}


@pytest.fixture(autouse=True)
def _use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def limit_file_size(byte_count):
    """Make writes past `byte_count` fail with an OSError, as writes to a full disk do."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def fail_if_played(completed, total):
    raise AssertionError("play started")


def test_saved_result_loads_with_equal_fields():
    result = ftql.simulate(PAYOFFS, rounds=30, replicas=3, measures=True, trace=True, out="run")
    loaded = ftql.Result.load("run")
    assert loaded.to_dict() == result.to_dict()
    assert list(loaded.rows()) == list(result.rows())
    assert loaded.history.nash_conv.tolist() == result.history.nash_conv.tolist()
    assert (loaded.stable.dtype, loaded.actions.dtype) == (bool, np.int64)


def test_release_0_1_result_loads_with_every_field():
    directory = FIXTURES / "networked-run-v1"
    stored = json.loads((directory / "result.json").read_text())
    del stored["version"]
    loaded = ftql.Result.load(directory)
    values = loaded.to_dict()
    assert {name: values[name] for name in stored} == stored
    assert loaded.networked


# The limits fall inside game.json, config.toml, history.npz and strategies.csv.
@pytest.mark.parametrize("byte_count", [0, 300, 1000, 10_000])
def test_failed_save_keeps_result_and_allows_retry(byte_count):
    settings = {"rounds": 500, "replicas": 2}
    expected = ftql.simulate(PAYOFFS, **settings)
    with (
        pytest.raises(ftql.SaveError, match=r"cannot write run/.*too large") as caught,
        limit_file_size(byte_count),
    ):
        ftql.simulate(PAYOFFS, out="run", **settings)
    assert not list(Path("run").iterdir())
    caught.value.result.save("run")
    assert ftql.Result.load("run").digest == expected.digest


def test_failed_save_prints_summary():
    with limit_file_size(1000):
        completed = invoke_cli("simulate", "--rounds", 500, "--out", "run", expect=1)
    assert "Battle of the sexes: 2 players, 500 rounds" in completed.stdout
    assert "cannot write run/history.npz" in completed.stderr
    invoke_cli("simulate", "--rounds", 500, "--out", "run")


def test_directory_is_reserved_during_play():
    errors = []

    def start_second_run(completed, total):
        with pytest.raises(ftql.InputError) as caught:
            ftql.simulate(out="run", progress=fail_if_played)
        errors.append(str(caught.value))

    result = ftql.simulate(rounds=10, out="run", progress=start_second_run)
    assert set(errors) == {"another ftql process is using run"}
    assert ftql.Result.load("run").digest == result.digest


def test_rejected_writer_does_not_release_lock():
    with lock_directory(Path("run")):
        for _ in range(2):
            with pytest.raises(ftql.InputError, match="is using"), lock_directory(Path("run")):
                pass


def test_existing_run_is_not_overwritten():
    result = ftql.simulate(rounds=3, out="run")
    with pytest.raises(ftql.InputError, match=r"already holds config\.toml"):
        ftql.simulate(out="run", progress=fail_if_played)
    with pytest.raises(ftql.InputError, match=r"already holds config\.toml"):
        result.save("run")


@pytest.mark.parametrize("function_name", ["simulate", "run"])
@pytest.mark.parametrize("is_game", [True, False])
def test_unrelated_game_file_is_rejected_before_play(function_name, is_game):
    path = Path("game.json")
    if is_game:
        write_game(ftql.TableGame(-PAYOFFS), path)
    else:
        path.write_text('{"high_score": 3}')
    content = path.read_bytes()
    with pytest.raises(ftql.InputError, match=r"game\.json that is not this game"):
        getattr(ftql, function_name)(PAYOFFS, out=".", progress=fail_if_played)
    with pytest.raises(ftql.InputError, match=r"game\.json that is not this game"):
        ftql.simulate(PAYOFFS, rounds=3).save(".")
    assert list(Path().iterdir()) == [path]
    assert path.read_bytes() == content


@pytest.mark.parametrize("game", [PAYOFFS / 7, "game.json"])
def test_matching_game_file_is_reused(game):
    write_game(ftql.TableGame(PAYOFFS / 7), Path("game.json"))
    result = ftql.simulate(game, rounds=20, out=".")
    assert invoke_cli_json("simulate", "--config", "config.toml")["digest"] == result.digest


def test_large_table_is_saved_in_binary(monkeypatch):
    monkeypatch.setattr("ftql.storage.run_directory.MAX_JSON_PAYOFFS", PAYOFFS.size - 1)
    result = ftql.simulate(PAYOFFS, rounds=20, out="run")
    assert np.load("run/game.npy").tolist() == PAYOFFS.tolist()
    assert invoke_cli_json("simulate", "--config", "run/config.toml")["digest"] == result.digest


def test_csv_escapes_formulas_but_not_numbers():
    write_csv(Path("table.csv"), [{"=name": "=1+1", "value": -2.5}])
    with Path("table.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["'=name", "value"], ["'=1+1", "-2.5"]]


@pytest.mark.parametrize(
    ("class_name", "changes"),
    [
        ("Result", {"converged": "all"}),
        ("Result", {"verdict": "won"}),
        ("Result", {"bits": [1]}),
        ("Result", {"config": {}}),
        ("Result", {"stable": ["yes"]}),
        ("Result", {"strategies": [[[1.0]], [[1.0]]]}),
        ("Result", {"frequencies": [[[1.0], [0.5, 0.5]]]}),
        ("Result", {"mean_payoffs": None}),
        ("Sweep", {"axes": {"bits": [1, 2]}}),
        ("Sweep", {"axes": {}}),
        ("Plan", {"bits": 31}),
        ("Plan", {"target": 95}),
    ],
)
def test_corrupt_values_are_rejected(class_name, changes):
    load = getattr(ftql, class_name).load
    shutil.copytree(FIXTURES / FIXTURE_NAMES[class_name], "stored")
    load("stored")
    path = Path("stored", f"{class_name.lower()}.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(ftql.InputError, match="corrupt"):
        load("stored")


@pytest.mark.parametrize("byte_count", [0, 100])
def test_truncated_history_is_rejected(byte_count):
    shutil.copytree(FIXTURES / "networked-run-v1", "stored")
    path = Path("stored/history.npz")
    path.write_bytes(path.read_bytes()[:byte_count])
    with pytest.raises(ftql.InputError, match="corrupt"):
        ftql.Result.load("stored")


def test_non_utf8_file_is_rejected():
    Path("plan.json").write_bytes(b'{"title": "\xe9"}')
    with pytest.raises(ftql.InputError, match="corrupt"):
        ftql.Plan.load(".")


@pytest.mark.parametrize("class_name", FIXTURE_NAMES)
def test_load_requires_path(class_name):
    with pytest.raises(ftql.InputError, match="must be a path"):
        getattr(ftql, class_name).load(folder=None)
