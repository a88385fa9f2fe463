"""A simulation's peak memory."""

import os
import re
import subprocess
import sys

from helpers.cli import run_cli

MAX_PEAK_BYTES = 500_000_000
# The command reports its own peak, since a child's ru_maxrss starts at its parent's size.
MEASURED_COMMAND_SOURCE = """
import atexit, pathlib, runpy
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text()))
runpy.run_module("ftql", run_name="__main__")
"""


def test_200_000_replicas_of_a_2x2_game_fit_in_500_megabytes():
    arguments = ["simulate", "stag-hunt", "--rounds", "12", "--replicas"]
    run_cli(*arguments, 16)  # compiles the kernels, which would add to the peak
    output = subprocess.check_output(
        [sys.executable, "-c", MEASURED_COMMAND_SOURCE, *arguments, "200000"],
        env=os.environ | {"FTQL_DISABLE_FUSION": "1"},
        text=True,
    )
    assert "200,000 replicas" in output
    assert int(re.search(r"VmHWM:\s+(\d+) kB", output)[1]) * 1024 < MAX_PEAK_BYTES
