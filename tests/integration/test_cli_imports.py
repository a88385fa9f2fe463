"""The modules that commands load, and their side effects, each in a new interpreter."""

import os
import re
import subprocess
import sys

import pytest

from helpers.cli import read_bound_address, run_cli, start_cli
from helpers.processes import ANY_PORT


def list_imported_modules(*arguments):
    """Run the command, and return the names of the modules that it imports."""
    completed = run_cli(*arguments, env=os.environ | {"PYTHONVERBOSE": "1"})
    return set(re.findall(r"^import '([\w.]+)'", completed.stderr, re.MULTILINE))


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]], ids=" ".join)
def test_help_imports_no_numerical_library(arguments):
    modules = list_imported_modules(*arguments)
    assert "typer" in modules
    assert not {"numpy", "numba", "zmq", "matplotlib", "jinja2"} & modules


def test_agent_imports_no_coordinator_or_report_code():
    options = ("--rounds", 10, "--bind", ANY_PORT)
    with start_cli("coordinator", "chicken", *options) as coordinator:
        address = read_bound_address(coordinator)
        modules = list_imported_modules("agent", "--connect", address, "--player", "0,1")
    assert "ftql_agent.session" in modules
    assert not {"scipy", "matplotlib", "jinja2", "ftql_coordinator", "ftql.runners"} & modules
    assert not {"asyncio", "pydantic", "rich", "ftql.cli.commands.run"} & modules


def test_plot_does_not_import_pyplot():
    program = "import sys, ftql; ftql.simulate(rounds=5).plot(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "matplotlib.figure" in modules
    assert "matplotlib.pyplot" not in modules


def test_dask_logs_stay_silent_after_dask_is_imported():
    program = """
import logging
from ftql.cli.commands.sweep import _silence_dask_logs
_silence_dask_logs()
import distributed
logging.getLogger("distributed.client").error("from Dask")
logging.getLogger("custom_learner").error("from the user")
"""
    completed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert completed.stderr.splitlines() == ["ERROR:custom_learner:from the user"]


def test_dashboard_libraries_are_imported_only_for_a_dashboard():
    libraries = {"waitress", "prometheus_client", "plotly"}
    assert not libraries & list_imported_modules("simulate", "--rounds", 5)
