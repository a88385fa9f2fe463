"""The device install: its contents, its size, and play without numba, SciPy or Matplotlib."""

import json
import subprocess
import tomllib
from importlib.metadata import distributions

import psutil
import pytest

import ftql
from helpers.cli import read_bound_address, start_cli
from helpers.device_install import install_device
from helpers.paths import ROOT
from helpers.processes import ANY_PORT, assert_same_result

MEGABYTE = 10**6
SETTINGS = {"noise": "gaussian:0.3", "loss": 0.2, "rounds": 1000, "seed": 5}
CONNECT_PROGRAM = """
import sys, ftql
with ftql.connect(sys.argv[1], 1) as device:
    for action in device:
        device.play(action)
"""


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    return install_device(tmp_path_factory.mktemp("device"))


def read_project(path):
    return tomllib.loads(path.read_text())["project"]


def measure_peak_memory(process):
    """Wait for `process` to exit, and return the largest resident set size that was sampled."""
    peak_bytes = 0
    while True:
        peak_bytes = max(peak_bytes, process.memory_info().rss)
        try:
            process.wait(timeout=0.01)
        except psutil.TimeoutExpired:
            continue
        return peak_bytes


def test_agent_and_connect_play_a_noisy_lossy_run_to_the_simulated_digest(device):
    options = [f"--{name}={value}" for name, value in SETTINGS.items()]
    with start_cli("coordinator", *options, "--bind", ANY_PORT, "--json") as coordinator:
        address = read_bound_address(coordinator)
        with (
            psutil.Popen([device.command, "agent", "--connect", address, "--player", "0"]) as agent,
            subprocess.Popen([device.python, "-c", CONNECT_PROGRAM, address]) as script,
        ):
            peak_bytes = measure_peak_memory(agent)
        assert (agent.returncode, script.returncode) == (0, 0)
        result = json.loads(coordinator.stdout.read())
    assert_same_result(result, ftql.simulate(**SETTINGS))
    assert 10 * MEGABYTE < peak_bytes < 60 * MEGABYTE


def test_install_is_small_and_has_no_compiler_or_chart_library(device):
    names = {package.name.lower() for package in distributions(path=[str(device.site_packages)])}
    assert "numpy" in names
    assert not {"numba", "llvmlite", "scipy", "matplotlib"} & names
    paths = device.site_packages.rglob("*", recurse_symlinks=True)
    assert sum(path.stat().st_size for path in paths if path.is_file()) < 120 * MEGABYTE


def test_another_command_names_what_to_install(device):
    completed = subprocess.run([device.command, "simulate"], capture_output=True, text=True)
    assert completed.returncode == 2
    [line] = completed.stderr.splitlines()
    assert "pip install ." in line


def test_help_works_and_version_names_the_install(device):
    assert "--connect" in subprocess.check_output([device.command, "agent", "-h"], text=True)
    version = read_project(ROOT / "pyproject.toml")["version"]
    output = subprocess.check_output([device.command, "--version"], text=True)
    assert output == f"ftql {version}+device\n"


def test_requirements_match_the_full_install():
    full_project = read_project(ROOT / "pyproject.toml")
    device_project = read_project(ROOT / "device" / "pyproject.toml")
    assert set(device_project["dependencies"]) < set(full_project["dependencies"])
    assert device_project["requires-python"] == full_project["requires-python"]
