"""Invalid commands, keywords and config files get a short error that names the cause."""

import os
from pathlib import Path

import numpy as np
import pytest

import ftql
from helpers.cli import invoke_cli

INVALID_ADDRESS = "no address"  # so that no test here opens a socket
LONG_TEXT = "9" * 5000
NON_UTF8_TEXT = os.fsdecode(b"caf\xe9")


@pytest.fixture(autouse=True)
def _use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_invalid_command(*arguments):
    """Return the standard error of a command that must exit with code 2."""
    return invoke_cli(*arguments, expect=2).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --bits 33", "--bits must be 1 to 32"),
        ("run --out=", "--out is empty"),
        ("run --resume", "--out"),
        ("run -g devices", "KEY=VALUE"),
        ("run --timeout nan", "--timeout"),
        ("simulate --config missing.toml", "cannot read missing.toml"),
        ("simulate --jobs 0", "--jobs"),
        ("analyze", "game"),
        ("analyze chicken --noise gaussian:1", "bounded noise"),
        ("games chanels", "did you mean 'channels'"),
        ("keys directory --players 0", "--players"),
        ("agent", "--player"),
        ("agent --player 5-2", "--player"),
        ("agent --player 0 --connect localhost:5555", "tcp://"),
        ("convert channels -g devices=20 -g channels=4 big.nfg", "limit"),
        ("simulate --bits 1 --bits 2", "--bits is given twice"),
        ("keys keys --players 1 --players=2", "--players is given twice"),
        ("analyze channels -g devices=3 -g devices=4", "-g devices is given twice"),
        ("simulate -l rate=1,0 -l rate=2,0", "-l rate is given twice"),
        ("simulate -l rate=1,0 --rate 2,0", "specify --rate or -l rate, not both"),
        ("reproduce nothing ", "is empty"),
        ("report directory --out=", "--out is empty"),
        pytest.param(f"sweep --vary bits=1 --out {LONG_TEXT}", "--out cannot be", id="long-path"),
        pytest.param(f"convert chicken {LONG_TEXT}.nfg", "name too long", id="long-filename"),
        pytest.param(f"simulate --noise {LONG_TEXT}", "like uniform:0.1", id="long-value"),
        pytest.param(f"agent --player 0 -l x={NON_UTF8_TEXT}", "UTF-8", id="non-utf8"),
    ],
)
def test_invalid_command_prints_short_error_and_writes_nothing(command, message):
    stderr_text = run_invalid_command(*command.split(" "))
    assert message in stderr_text
    assert len(stderr_text) < 300
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('out = ""', "out is empty"),
        ('json = "yes"', "json must be true or false"),
        ('bits = "many"', "bits must be an integer"),
        ("vary = {bits = [1, 2]}", "vary must be a list like"),
        ("trace = true", "ftql sweep does not accept trace"),
    ],
)
def test_invalid_config_value_error_names_file(text, message):
    Path("custom.toml").write_text(text)
    stderr_text = run_invalid_command("sweep", "--config", "custom.toml", "--bits", "1")
    assert f"custom.toml: {message}" in stderr_text


@pytest.mark.parametrize(
    "arguments", [["analyze", "big.csv"], ["simulate", "--config", "big.toml"]]
)
def test_oversized_file_is_rejected(arguments):
    with Path(arguments[-1]).open("wb") as sparse_file:
        sparse_file.truncate(3 * 10**9)
    assert "at most" in run_invalid_command(*arguments)


def test_preset_conflicts_with_exported_config():
    ftql.simulate(rounds=3, learner_params={"baseline": True}, out="run")
    arguments = ["simulate", "--config", "run/config.toml", "--preset", "paper"]
    assert "conflicts with --preset" in run_invalid_command(*arguments)


@pytest.mark.parametrize(
    ("function_name", "keywords", "message"),
    [
        ("simulate", {"out": ""}, "`out` must be a path"),
        ("simulate", {"out": True}, "`out` must be a path"),
        ("simulate", {"jobs": 1.5}, "`jobs` must be an integer"),
        ("simulate", {"progress": "bar"}, "must be a function"),
        ("simulate", {"noise": 0.1}, "like uniform:0.1"),
        ("simulate", {"learner": type("Custom", (), {"update": None})()}, "not as a Custom object"),
        ("coordinate", {"bind": INVALID_ADDRESS, "keys": ""}, "`keys` must be a path"),
        ("coordinate", {"bind": INVALID_ADDRESS, "resume": "no"}, "true or false"),
        ("coordinate", {"bind": INVALID_ADDRESS, "timeout": True}, "`timeout`"),
        ("coordinate", {"bind": 5555}, "tcp://"),
        ("agent", {"address": INVALID_ADDRESS, "players": True}, "`players`"),
        ("agent", {"address": INVALID_ADDRESS, "players": np.int64(0)}, "tcp://"),
        ("connect", {"address": INVALID_ADDRESS, "player": 1.5}, "`player`"),
        ("analyze", {"game": "chicken", "noise": 0.1}, "like uniform:0.1"),
        ("analyze", {"game": "chicken", "game_params": 3}, "`game_params` must map names"),
        ("sweep", {"vary": {"bits": [1]}, "scheduler": ""}, "`scheduler`"),
        ("plan", {"out": True}, "must be a path"),
        ("plan", {"out": ""}, "must be a path"),
        ("reproduce", {"out": ""}, "must be a path"),
    ],
)
def test_invalid_keyword_is_rejected(function_name, keywords, message):
    with pytest.raises(ftql.InputError, match=message) as caught:
        getattr(ftql, function_name)(**keywords)
    assert "--" not in str(caught.value)


@pytest.mark.parametrize(
    ("function_name", "keywords"),
    [
        ("simulate", {"game": f"{NON_UTF8_TEXT}.csv"}),
        ("simulate", {"game": Path(f"{NON_UTF8_TEXT}.csv")}),
        ("simulate", {"learner": ["ftql", NON_UTF8_TEXT]}),
        ("simulate", {"game_params": {NON_UTF8_TEXT: 1}}),
        ("coordinate", {"bind": NON_UTF8_TEXT}),
        ("agent", {"address": NON_UTF8_TEXT, "players": 0}),
        (
            "agent",
            {"address": INVALID_ADDRESS, "players": 0, "learner_params": {"x": NON_UTF8_TEXT}},
        ),
    ],
)
def test_non_utf8_keyword_is_rejected(function_name, keywords):
    with pytest.raises(ftql.InputError, match="not valid UTF-8"):
        getattr(ftql, function_name)(**keywords)


def test_run_is_saved_under_non_utf8_working_directory(monkeypatch):
    Path(NON_UTF8_TEXT).mkdir()
    monkeypatch.chdir(NON_UTF8_TEXT)
    np.save("table.npy", np.arange(8).reshape(2, 2, 2))
    result = ftql.simulate("table.npy", rounds=3, out="run")
    assert ftql.Result.load("run").digest == result.digest


@pytest.mark.parametrize("jobs", ["2", np.int64(2), None])
def test_keyword_accepts_text_and_numpy_values(jobs):
    assert ftql.simulate(rounds=np.int8(3), jobs=jobs, out=Path("run")).config["rounds"] == 3
