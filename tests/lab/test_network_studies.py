"""The settings of scheduled play in sweeps, plans, config files and verdicts."""

import json
import shlex

from matplotlib.figure import Figure

import ftql
from ftql.config.settings import Settings
from ftql.plans.command import format_run_command
from ftql.reports.charts.channels import build_load_chart
from helpers.cli import invoke_cli


def test_command_of_a_plan_repeats_its_settings():
    raw_settings = {
        "game": "channels",
        "game_params": {"devices": 2, "gains": "1,1,1;1,1,1"},
        "noise": ["student-t:0.1,3", "bernoulli"],
        "activity": [0.5, 1],
        "events": ["20:gains=1,0,1;0,1,1", "30:leave=0"],
        "message_interval": 5,
        "measures": True,
        "rounds": 60,
    }
    arguments = shlex.split(format_run_command(Settings.from_mapping(raw_settings), 0.5))
    output = invoke_cli("simulate", *arguments[2:], "--json").stdout
    assert json.loads(output)["digest"] == ftql.simulate(**raw_settings, bits=0.5).digest


def test_sweep_varies_a_setting_by_the_name_of_its_option():
    vary = {"message-interval": "5,10", "event": "20:leave=0;30:leave=0"}
    assert len(ftql.sweep("channels", vary=vary, rounds=60, replicas=1, jobs=1).cells) == 4


def test_config_of_a_paced_run_can_be_simulated(tmp_path):
    path = tmp_path / "paced.toml"
    path.write_text("rounds = 60\nperiod = 60000\n")
    output = invoke_cli("simulate", "--config", str(path), "--json").stdout
    assert json.loads(output)["digest"] == ftql.simulate(rounds=60).digest


def test_verdict_counts_the_updates_of_windows():
    result = ftql.simulate("matching-pennies", bits=0.2, rounds=300)
    assert result.wire.messages_down >= 2 * 10
    assert "fewer than 10 updates" not in (result.verdict_reason or "")


def test_load_chart_names_the_channels_of_a_trace(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "survey.csv").write_text("round,11,15,26\n0,0.9,0.5,0.2\n")
    result = ftql.simulate("trace", game_params={"file": "~/survey.csv"}, rounds=20)
    axes = Figure().subplots()
    build_load_chart(result).draw(axes)
    labels = [label.get_text() for label in axes.get_xticklabels()]
    assert list(filter(None, labels)) == ["11", "15", "26"]


def test_unknown_measures_are_null_in_json():
    arguments = ("simulate", "matching-pennies", "--event", "5:leave=0", "--rounds", "20", "--json")
    values = json.loads(invoke_cli(*arguments).stdout)
    assert [values[name] for name in ("nash_conv", "efficiency", "collision_rate")] == [None] * 3
    assert "regrets" not in values
