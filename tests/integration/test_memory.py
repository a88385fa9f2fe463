"""The memory estimate, on which the size limit rests, is not below what runs really use."""

import json
import subprocess
import sys

import pytest

import ftql
from ftql.config.experiment import resolve_experiment

# Prints the growth of peak memory over a small run of the same kernels, and the estimate.
MEASURE_MEMORY = """
import json, re, sys
from pathlib import Path
import numpy as np
import ftql
from ftql.config.experiment import resolve_experiment
from ftql.config.memory import estimate_run_bytes

def read_status_bytes(key):
    return 1024 * int(re.search(key + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

action_count, settings, sizes = json.loads(sys.argv[1])
game = np.random.default_rng(0).random((2, action_count, action_count))
settings |= {"rounds": 3, "loss": 0.1, "flip": 0.01, "noise": "uniform:1"}
ftql.simulate(game, out="small", **settings)
Path("/proc/self/clear_refs").write_text("5")  # resets the peak
baseline_bytes = read_status_bytes("VmRSS")
experiment = resolve_experiment(game, settings | sizes)
ftql.simulate(game, out="large", **settings | sizes)
code_count = experiment.payoffs_per_frame
estimate = estimate_run_bytes(experiment.settings, experiment.game, experiment.learners, code_count)
print(json.dumps([read_status_bytes("VmHWM") - baseline_bytes, estimate]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("action_count", "settings", "sizes"),
    [
        pytest.param(2, {"replicas": 16}, {"replicas": 100_000}, id="players"),
        pytest.param(20, {"replicas": 16, "measures": True}, {"replicas": 4000}, id="measures"),
        pytest.param(20, {"replicas": 16}, {"replicas": 20_000}, id="actions"),
        pytest.param(
            2, {"replicas": 16, "batch": 1000}, {"replicas": 1000, "rounds": 1000}, id="codes"
        ),
    ],
)
def test_estimate_bounds_peak_memory(action_count, settings, sizes, tmp_path):
    command = [sys.executable, "-c", MEASURE_MEMORY, json.dumps([action_count, settings, sizes])]
    measured_bytes, estimated_bytes = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert estimated_bytes / 5 < measured_bytes < estimated_bytes


def test_million_replicas_of_small_game_are_within_limit():
    assert resolve_experiment("stag-hunt", {"replicas": 10**6}).settings.replicas == 10**6


def test_run_above_limit_is_rejected():
    with pytest.raises(ftql.InputError, match="limit of 5 GB: reduce `replicas` or `population`"):
        ftql.simulate("stag-hunt", replicas=10**6, population=5)
