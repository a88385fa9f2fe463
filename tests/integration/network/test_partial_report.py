"""`ftql report` on a run that is in progress, or that was interrupted."""

import shutil

import numpy as np
import pytest

import ftql
from ftql.api.reports import load_page
from ftql.runners.journal_replay import replay_journal
from helpers.cli import invoke_cli
from helpers.paths import FIXTURES
from helpers.processes import MAX_ROUND_COUNT
from helpers.reports import ParsedReport

CUSTOM_CODE = """
class FirstAction:
    def __init__(self, actions): self.actions = actions
    def strategy(self): return [1.0] + [0.0] * (self.actions - 1)
    def update(self, action, payoff): pass

class Testbed:
    actions = (2, 2)
    bounds = (0, 1)
    def reset(self, rng): pass
    def step(self, round_index, actions): return actions
"""


def interrupt_run(game, directory, min_rounds=200, **settings):
    """Play until `min_rounds` have passed, as if Ctrl-C were pressed."""

    def interrupt_play(completed_rounds, total_rounds):
        if completed_rounds >= min_rounds:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ftql.run(game, out=directory, progress=interrupt_play, **{"rounds": 10**7} | settings)


@pytest.fixture
def custom_module(tmp_path, monkeypatch):
    (tmp_path / "partial_report_code.py").write_text(CUSTOM_CODE)
    monkeypatch.syspath_prepend(tmp_path)
    return "partial_report_code"


def test_running_run_gets_a_partial_report_and_continues(start_command, tmp_path):
    options = ("--rounds", MAX_ROUND_COUNT, "--period", 2, "--out", "run")
    command = start_command("run", "stag-hunt", *options)
    command.wait_for_round(tmp_path / "run", 50)
    assert "partial" in invoke_cli("report", "run").stdout
    report = ParsedReport(tmp_path / "run" / "report.html")
    assert any("This report is partial" in text for text in report.get_texts("p"))
    assert {"Welfare", "NashConv of play"} <= set(report.get_texts("h3"))
    command.wait_for_round(tmp_path / "run", replay_journal(tmp_path / "run").completed_rounds)


@pytest.mark.parametrize(
    "settings",
    [{}, {"replicas": 3, "batch": 4}, {"activity": 0.4, "events": ["50:leave=1"]}],
    ids=str,
)
def test_partial_measures_equal_those_of_a_run_of_that_length(settings, tmp_path):
    settings = settings | {"game_params": {"devices": 3, "channels": 3, "collisions": True}}
    events = [*settings.get("events", ()), "9000000:capacities=1,0.5,1"]  # never reached
    interrupt_run("channels", tmp_path, **settings | {"events": events})
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    partial = replay_journal(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files

    expected = ftql.simulate("channels", rounds=partial.completed_rounds, trace=True, **settings)
    for name in ("welfare", "efficiency", "fairness", "collision_rate"):
        assert getattr(partial.run, name) == pytest.approx(getattr(expected, name))
    assert partial.run.game.capacities == [1, 1, 1]
    assert partial.run.wire.payload_bits_down == expected.wire.payload_bits_down
    np.testing.assert_array_equal(partial.run.frequencies, expected.frequencies)
    recent_actions = expected.actions[partial.recent_start_round :, 0]
    recent_counts = np.bincount(recent_actions[recent_actions >= 0], minlength=3)
    assert partial.run.recent_frequencies[0][0] == pytest.approx(
        recent_counts / recent_counts.sum()
    )
    assert 0.5 <= partial.recent_start_round / partial.completed_rounds <= 0.9
    assert partial.run.curves["welfare"].rounds[-1] == partial.completed_rounds


def test_version_1_journal_with_a_torn_end_is_reported(tmp_path):
    directory = shutil.copytree(FIXTURES / "networked-run-v1", tmp_path / "run")
    expected = ftql.Result.load(directory)
    (directory / "result.json").unlink()
    journal_path = directory / "journal.bin"
    journal_path.write_bytes(journal_path.read_bytes()[:-5])
    np.testing.assert_allclose(replay_journal(directory).run.mean_payoffs, expected.mean_payoffs)


def test_users_learner_is_not_needed(custom_module, tmp_path):
    interrupt_run("stag-hunt", tmp_path / "run", learner=f"{custom_module}:FirstAction")
    page = load_page(tmp_path / "run")
    assert "FirstAction" in page.subtitle
    assert page.key_figures["Played NashConv"] == "0"


def test_users_environment_is_not_imported(custom_module, tmp_path):
    interrupt_run(f"{custom_module}:Testbed", tmp_path / "run")
    assert "without importing" in invoke_cli("report", tmp_path / "run", expect=2).stderr
