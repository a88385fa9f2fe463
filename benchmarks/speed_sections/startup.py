"""Whole commands, from the start of Python to its exit, against those of release 0.1."""

import compileall
import os
import queue
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

from tables import format_lower_bound, print_table

import ftql
from speed_sections.measurement import Timer, measure_best_times, measure_seconds

_PYTHON = Path(sys.executable)
_PACKAGES = (
    "ftql",
    "ftql_agent",
    "ftql_compiler",
    "ftql_coordinator",
    "ftql_games",
    "ftql_protocol",
)
_FIRST_RUN_ROUND_COUNTS = (10, 10_000)
_FIRST_RUN_TURN_COUNT = 2
_FIRST_RUN_TARGET = 2
_AGENT_STARTUP_TARGET = 3
_COORDINATOR_TIMEOUT_SECONDS = 120
_HEADER = ["Release 0.1, s", "This release, s", "Speed against 0.1", "Target"]


def _measure_command(python: Path, arguments: list[str], variables: Mapping[str, str]) -> float:
    """Return the seconds of `ftql ARGUMENTS`, with the environment `variables` added."""
    command = [python, "-m", "ftql", *arguments]
    environment = os.environ | dict(variables)
    return measure_seconds(
        partial(subprocess.run, command, env=environment, capture_output=True, check=True)
    )


def _format_comparison(baselines: list[float], seconds: float, target: float | None) -> list[str]:
    """Return the cells under `_HEADER`. `baselines` holds the seconds of release 0.1, if known."""
    if not baselines:
        return ["", f"{seconds:.2f}", "", "needs `--baseline-python`" if target else ""]
    [baseline] = baselines
    ratio = baseline / seconds
    outcome = format_lower_bound(ratio, target) if target else ""
    return [f"{baseline:.2f}", f"{seconds:.2f}", f"{ratio:.2f}", outcome]


def _compile_bytecode() -> None:
    """Write the bytecode of a checkout's packages, as pip does for an installed release."""
    for name in _PACKAGES:
        compileall.compile_dir(import_module(name).__path__[0], quiet=1)


def _measure_first_run(python: Path, round_count: int) -> float:
    with tempfile.TemporaryDirectory() as cache_directory:
        arguments = ["run", f"--rounds={round_count}"]
        return _measure_command(python, arguments, {"NUMBA_CACHE_DIR": cache_directory})


def print_first_run(title: str, baseline_python: Path | None) -> None:
    def measure_row(round_count: int) -> list[str]:
        timers = [
            partial(_measure_first_run, python, round_count)
            for python in (_PYTHON, baseline_python)
            if python
        ]
        seconds, *baselines = measure_best_times(*timers, turn_count=_FIRST_RUN_TURN_COUNT)
        return [f"{round_count:,}", *_format_comparison(baselines, seconds, _FIRST_RUN_TARGET)]

    _compile_bytecode()
    print_table(title, ["Rounds", *_HEADER], map(measure_row, _FIRST_RUN_ROUND_COUNTS))


def _measure_agent(python: Path, variables: Mapping[str, str]) -> float:
    """Return the seconds in which an agent process starts, plays one round and exits."""
    messages: queue.Queue[str] = queue.Queue()
    with ThreadPoolExecutor(1) as pool:
        coordinator = pool.submit(
            ftql.coordinate,
            "channels",
            game_params={"devices": 1},
            preset="paper",  # both releases have it
            rounds=1,
            bind="tcp://127.0.0.1:0",
            timeout=_COORDINATOR_TIMEOUT_SECONDS,
            notify=messages.put,
        )
        address = messages.get(timeout=_COORDINATOR_TIMEOUT_SECONDS).split()[-1]
        seconds = _measure_command(python, ["agent", "--connect", address, "--player=0"], variables)
        coordinator.result()
    return seconds


def print_agent_startup(title: str, baseline_python: Path | None) -> None:
    _compile_bytecode()
    with tempfile.TemporaryDirectory() as cache_directory:
        timers: list[Timer] = [
            partial(_measure_agent, _PYTHON, {"NUMBA_DISABLE_JIT": "1"}),
            partial(_measure_agent, _PYTHON, {}),
        ]
        if baseline_python:
            variables = {"NUMBA_CACHE_DIR": cache_directory}
            timers.append(partial(_measure_agent, baseline_python, variables))
        for timer in timers:
            timer()  # fills the kernel cache
        interpreted, compiled, *baselines = measure_best_times(*timers)
    rows = [
        ["Interpreted", *_format_comparison(baselines, interpreted, _AGENT_STARTUP_TARGET)],
        ["Compiled", *_format_comparison(baselines, compiled, None)],
    ]
    print_table(title, ["This release's kernels", *_HEADER], rows)
