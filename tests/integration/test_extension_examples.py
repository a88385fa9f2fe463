"""The learner and the quantizer of docs/architecture.md, added to a copy of the packages."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from helpers.cli import run_cli_json
from helpers.paths import ROOT

PAGE = (ROOT / "docs" / "architecture.md").read_text()
BLOCKS = dict(re.findall(r"^```\w+ title=(\S+)\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL))
RECORDING_PROGRAM = """
import ftql

payoffs = []

class RecordingLearner:
    def __init__(self, actions):
        pass

    def strategy(self):
        return [1.0]

    def update(self, action, payoff):
        payoffs.append(payoff)

settings = {"quantizer": "delta", "range": (0, 16), "loss": 0.3, "rounds": 40}
ftql.simulate([[11.5]], learner=RecordingLearner, **settings)
print(payoffs)
"""


def add_extension(directory, module_filename, line_filename, table_name):
    """Write one module, and insert one line at the start of the registry's table."""
    (directory / module_filename).write_text(BLOCKS[module_filename])
    registry_path = directory / "registry.py"
    lines = registry_path.read_text().splitlines(keepends=True)
    index = next(index for index, line in enumerate(lines) if line.startswith(table_name))
    lines.insert(index + 1, BLOCKS[line_filename])
    registry_path.write_text("".join(lines))


@pytest.fixture(scope="module")
def extended_environment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    shutil.copytree(ROOT / "agent" / "ftql_agent", directory / "ftql_agent")
    shutil.copytree(ROOT / "protocol" / "ftql_protocol", directory / "ftql_protocol")
    learners = directory / "ftql_agent" / "learners"
    add_extension(learners, "epsilon_greedy.py", "learner_registry_line.txt", "_BUILTIN_LEARNERS")
    quantizers = directory / "ftql_protocol" / "quantizers"
    add_extension(quantizers, "delta.py", "quantizer_registry_line.txt", "QUANTIZERS")
    return os.environ | {"PYTHONPATH": str(directory)}


def test_example_learner_plays_the_best_action_except_when_exploring(
    extended_environment, tmp_path
):
    game_path = tmp_path / "game.npy"
    np.save(game_path, [[1, 2, 5, 3]])
    options = ["--learner", "epsilon-greedy", "-l", "epsilon=0.2", "--quantizer", "delta"]
    simulated, networked = (
        run_cli_json(command, game_path, *options, "--rounds", 5000, env=extended_environment)
        for command in ("simulate", "run")
    )
    assert simulated["frequencies"][0][0] == pytest.approx([0.05, 0.05, 0.85, 0.05], abs=0.03)
    assert networked["digest"] == simulated["digest"]


def test_example_quantizer_tracks_a_payoff_over_a_lossy_link(extended_environment):
    command = [sys.executable, "-c", RECORDING_PROGRAM]
    payoffs = json.loads(subprocess.check_output(command, env=extended_environment))
    assert 10 < len(payoffs) < 40
    assert payoffs == ([9, 10] + [11, 12] * 20)[: len(payoffs)]
