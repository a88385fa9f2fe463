"""Run the `ftql` command, in this process or in a new interpreter."""

import io
import json
import signal
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from unittest import mock

lazy from ftql.cli import main

COMMAND = [sys.executable, "-m", "ftql"]
COMMAND_TIMEOUT_SECONDS = 240


def invoke_cli(*arguments, expect=0):
    """Run the command in this process, and check that its exit code is `expect`.

    Returns a CompletedProcess. This is much faster than `run_cli`, so use it unless the test
    depends on a new process.
    """
    argv = ["ftql", *map(str, arguments)]
    stdout, stderr = _make_text_stream(), _make_text_stream()
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    exit_code = 0
    try:
        with mock.patch("sys.argv", argv), redirect_stdout(stdout), redirect_stderr(stderr):
            main()
    except SystemExit as system_exit:
        exit_code = system_exit.code or 0
    finally:
        signal.signal(signal.SIGTERM, sigterm_handler)
    completed = subprocess.CompletedProcess(argv, exit_code, _read_text(stdout), _read_text(stderr))
    return _check_exit(completed, expect)


def invoke_cli_json(*arguments):
    """Run the command in this process with `--json`, and parse its output."""
    return json.loads(invoke_cli(*arguments, "--json").stdout)


def run_cli(*arguments, expect=0, **options):
    """Run the command in a new interpreter, and check that its exit code is `expect`.

    `options` are passed to `subprocess.run`. Returns a CompletedProcess.
    """
    completed = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=COMMAND_TIMEOUT_SECONDS,
        **options,
    )
    return _check_exit(completed, expect)


def run_cli_json(*arguments, **options):
    """Run the command in a new interpreter with `--json`, and parse its output."""
    return json.loads(run_cli(*arguments, "--json", **options).stdout)


@contextmanager
def start_cli(*arguments, **options):
    """Start the command as a Popen, which is killed at the end of the block."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_bound_address(coordinator):
    """Read the address of a coordinator that `start_cli` started on port 0."""
    for line in coordinator.stderr:
        if line.startswith("listening on "):
            return line.split()[-1]
    raise AssertionError("the coordinator exited before it bound a socket")


def _make_text_stream():
    return io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace", write_through=True)


def _read_text(stream):
    return stream.buffer.getvalue().decode()


def _check_exit(completed, expected_exit_code):
    assert "Traceback" not in completed.stderr, completed.stderr
    assert completed.returncode == expected_exit_code, completed.stderr
    return completed
