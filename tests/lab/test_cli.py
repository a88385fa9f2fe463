"""The command line: help, options, config files, exit codes and what each command prints."""

import csv
import errno
import json
import os
from contextlib import contextmanager

import pytest
import tomli_w
import typer

from ftql.cli.application import build_application
from ftql.reports.text.flags import COMMAND_OPTIONS, format_flags
from helpers.cli import invoke_cli, invoke_cli_json

COMMANDS = typer.main.get_command(build_application()).commands
NON_UTF8_TEXT = os.fsdecode(b"\xff")


@pytest.fixture(autouse=True)
def _use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_unwrapped_example_and_no_placeholders(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    help_text = invoke_cli(name, "--help").stdout
    example = COMMANDS[name].help.strip().splitlines()[-1].strip()
    assert example.startswith(f"Example: ftql {name}")
    assert example in help_text
    assert "<bool>" not in help_text
    assert "{choices}" not in help_text


def test_top_level_help_lists_every_command_and_no_boolean_type():
    help_text = invoke_cli("--help").stdout
    assert set(COMMANDS) <= set(help_text.split())
    assert "<bool>" not in help_text


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`max_bits` must be positive", "--max-bits must be positive"),
        ("use `feedback=vector` or `bits`", "use --feedback vector or --bits"),
        ("use `resume=True`", "use --resume"),
        ("use `noise=uniform:0.5`", "use --noise uniform:0.5"),
        ("use `game_params.payoffs=zero-sum`", "use -g payoffs=zero-sum"),
        ("`learner_params.eta` is unused", "-l eta is unused"),
        ("`players` is empty", "--player is empty"),
        ("see `ftql games`, `update` and `out.csv`", "see `ftql games`, `update` and `out.csv`"),
    ],
)
def test_backticked_keywords_become_flags(message, expected):
    assert format_flags(message) == expected


def test_formatter_knows_exactly_the_options_of_the_commands():
    options = [
        parameter
        for name, command in COMMANDS.items()
        for parameter in command.params
        if parameter.param_type_name == "option" and name != "keys"  # it has no Python function
    ]
    for option in options:
        assert format_flags(f"`{option.name}`") in option.opts
    assert set(COMMAND_OPTIONS) <= {option.name for option in options}


def test_error_names_the_flag_and_not_the_keyword():
    message = invoke_cli("plan", "--max-bits", 0, expect=2).stderr
    assert message.startswith("error: --max-bits must be")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("run prisoner-dilema", "did you mean 'prisoners-dilemma'"),
        ("run --bit 3", "--bits"),
        (f"agent --player 0 -l x={NON_UTF8_TEXT}", "--learner-param is not valid UTF-8"),
        (f"simulate --out {NON_UTF8_TEXT}", "--out is not valid UTF-8"),
        (f"games {NON_UTF8_TEXT}", "NAME is not valid UTF-8"),
        (f"sweep --vary bits={NON_UTF8_TEXT}", "--vary is not valid UTF-8"),
    ],
    ids=ascii,
)
def test_invalid_input_exits_2_and_writes_nothing(arguments, expected, tmp_path):
    assert expected in invoke_cli(*arguments.split(), expect=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("simulate chicken --rounds 20", "Chicken: 2 players, 20 rounds"),
        ("simulate chicken --rounds 20 --json", '"digest"'),
        ("plan prisoners-dilemma --rounds 20 --replicas 4 --max-bits 1", "Answer"),
    ],
)
def test_result_is_printed_when_saving_fails(arguments, expected, monkeypatch):
    @contextmanager
    def open_on_full_disk(path):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        yield

    with monkeypatch.context() as patch:
        patch.setattr("ftql.storage.files.open_atomic", open_on_full_disk)
        failed = invoke_cli(*arguments.split(), "--out", "results", expect=1)
    assert expected in failed.stdout
    assert "Saved in" not in failed.stdout
    assert "No space left on device" in failed.stderr
    assert expected in invoke_cli(*arguments.split(), "--out", "results").stdout


def test_memoryless_learner_defaults_to_unquantized_payoffs():
    command = ("simulate", "prisoners-dilemma", "--learner", "best-response,ftql", "--rounds", 10)
    assert invoke_cli_json(*command)["bits"] == [64, 1]
    assert invoke_cli_json(*command, "--bits", 2)["bits"] == [2, 2]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--bits 1,3 --noise gaussian:0.2 --loss 0.1 --burst 4 --batch 7 --replicas 3",
        "--preset paper --step 0.5 --regularizer euclidean,entropy",
        "--levels 0,1,2.5,5 --learner exp3,fictitious-play --prior 1,2 -l ties=keep",
        "--quantizer none,dither --learner ftql,tsallis-inf --init 0.9,0.1",
        "--population 3 --matching aggregate --learner best-response -l 2:share=0.5",
    ],
)
def test_resolved_config_repeats_the_run(options, tmp_path):
    original = invoke_cli_json("simulate", "chicken", "--rounds", 200, *options.split())
    (tmp_path / "resolved.toml").write_text(tomli_w.dumps(original["config"]))
    repeated = invoke_cli_json("simulate", "--config", "resolved.toml")
    assert repeated["digest"] == original["digest"]
    assert repeated["strategies"] == original["strategies"]


def test_command_line_overrides_config_file(tmp_path):
    config_text = 'Game = "channels"\nbits = 3\nrounds = 9\n[game-params]\ndevices = 4\n'
    (tmp_path / "settings.toml").write_text(config_text)
    options = ("--config", "settings.toml", "--step", 0.25, "-g", "channels=2")
    config = invoke_cli_json("simulate", *options)["config"]
    assert (config["rounds"], config["step"]) == (9, 0.25)
    assert "bits" not in config
    assert config["game_params"] == {"devices": 4, "channels": "2"}


def test_config_file_sets_command_options(tmp_path):
    (tmp_path / "settings.toml").write_text('rounds = 9\njson = true\nout = "results"\n')
    printed = json.loads(invoke_cli("simulate", "--config", "settings.toml").stdout)
    saved = json.loads((tmp_path / "results" / "result.json").read_text())
    assert saved["digest"] == printed["digest"]


def test_saved_config_repeats_the_run():
    original = invoke_cli_json("simulate", "stag-hunt", "--rounds", 100, "--out", "results")
    repeated = invoke_cli_json("simulate", "--config", "results/config.toml")
    assert repeated["digest"] == original["digest"]


def test_saved_csv_ends_with_the_final_strategies(tmp_path):
    result = invoke_cli_json("simulate", "--rounds", 100, "--replicas", 2, "--out", "results")
    with (tmp_path / "results" / "strategies.csv").open(newline="") as file:
        probabilities = [
            float(row["probability"])
            for row in csv.DictReader(file)
            if (row["round"], row["replica"]) == ("100", "1")
        ]
    row_strategies, column_strategies = result["strategies"]
    assert probabilities == row_strategies[1] + column_strategies[1]


def test_saved_result_is_never_overwritten(tmp_path):
    command = ("simulate", "--rounds", 10, "--out", "results")
    invoke_cli(*command)
    saved = (tmp_path / "results" / "result.json").read_bytes()
    assert "already holds" in invoke_cli(*command, "--seed", 1, expect=2).stderr
    assert (tmp_path / "results" / "result.json").read_bytes() == saved


def test_action_names_are_printed_and_saved_as_text(tmp_path):
    names = ["=1+1", "[bold]\x1b[31m`bits`"]
    game = {"actions": [names, names], "payoffs": [[[1, 0], [0, 1]]] * 2}
    (tmp_path / "names.json").write_text(json.dumps(game))
    simulate = ("simulate", "names.json", "--init", "0,1", "--rounds", 5, "--out", "results")
    for command in (("analyze", "names.json"), simulate):
        assert "[bold]\\x1b[31m`bits`" in invoke_cli(*command).stdout
    with (tmp_path / "results" / "strategies.csv").open(newline="") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)


def test_games_lists_the_catalogue_with_parameters():
    assert "-g capacities" in invoke_cli("games").stdout
    (channels,) = invoke_cli_json("games", "channels")["games"]
    assert channels["parameters"]["devices"]["default"] == "6"


def test_analyze_prints_the_equilibrium_and_qualifies_the_guarantee():
    output = invoke_cli("analyze", "prisoners-dilemma").stdout
    assert "(defect, defect)" in output
    assert "local and only sufficient" in output


def test_analyze_lists_channel_equilibria_by_load():
    analysis = invoke_cli_json("analyze", "channels", "-gdevices=20", "-gchannels=4")
    (equilibrium,) = analysis["pure_equilibria"]
    assert (equilibrium["loads"], equilibrium["bits_guaranteed"]) == ([5, 5, 5, 5], 7)


@pytest.mark.parametrize("filename", ["game.nfg", "game.json", "game.csv"])
def test_converted_game_has_the_same_digest(filename):
    game = ("random", "-g", "actions=2,3,4")
    invoke_cli("convert", *game, filename)
    options = ("--rounds", 50, "--quantizer", "none")
    expected = invoke_cli_json("simulate", *game, *options)["digest"]
    assert invoke_cli_json("simulate", filename, *options)["digest"] == expected


def test_convert_replaces_a_file_only_with_force(tmp_path):
    path = tmp_path / "game.nfg"
    path.write_text("existing")
    assert "--force" in invoke_cli("convert", "chicken", path, expect=2).stderr
    assert path.read_text() == "existing"
    invoke_cli("convert", "chicken", path, "--force")
    assert path.read_text().startswith("NFG")
