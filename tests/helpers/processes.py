"""Run the `ftql` command in forked processes, which inherit the modules that are loaded."""

import json
import logging
import multiprocessing
import os
import re
import signal
import sys
import time
import warnings
from contextlib import suppress

import psutil

lazy from ftql.cli import main
lazy from ftql_coordinator.storage.journal import Journal

MAX_ROUND_COUNT = 10**9  # a run of this length is still in progress at any point of a test
ANY_PORT = "tcp://127.0.0.1:0"
_POLL_INTERVAL_SECONDS = 0.02
_TIMING_DEPENDENT_LINES = re.compile(r"(?m)^(compiling|waiting for|play continues at) .*\n")


def wait_until(condition, timeout=200):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(_POLL_INTERVAL_SECONDS)
    return value


def read_journal_rows(directory):
    """Return the number of rounds in a run directory's journal, and its rows as bytes."""
    with suppress(FileNotFoundError), (directory / "journal.bin").open("rb") as file:
        journal = Journal(file)
        return journal.completed_rounds, b"".join(chunk.rows for chunk in journal.iter_chunks())
    return 0, b""


def count_journal_rounds(directory):
    return read_journal_rows(directory)[0]


def assert_same_result(printed_result, expected):
    """Check that a command's JSON output has the digest and strategies of a Result."""
    assert printed_result["digest"] == expected.digest
    assert printed_result["strategies"] == [strategy.tolist() for strategy in expected.strategies]


class Command:
    """A running command. It leads a new process group, which its children share.

    Its output is written to `log_path` with the suffixes .out and .err. `prepare` is called in
    the child before the command starts.
    """

    def __init__(self, arguments, log_path, prepare=lambda: None):
        self._stdout_path = log_path.with_suffix(".out")
        self._stderr_path = log_path.with_suffix(".err")
        self._stderr_path.touch()
        context = multiprocessing.get_context("fork")
        self.process = context.Process(target=self._run_child, args=(arguments, prepare))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.process.start()
        os.setpgid(self.process.pid, self.process.pid)

    def _run_child(self, arguments, prepare):
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.stdout = self._stdout_path.open("w")
        sys.stderr = self._stderr_path.open("w", buffering=1)
        logging.root.handlers.clear()  # pytest's handlers would capture the log
        sys.argv = ["ftql", *map(str, arguments)]
        prepare()
        main()

    @property
    def stderr_text(self):
        """Standard error so far, without the lines that depend on the machine's speed."""
        return _TIMING_DEPENDENT_LINES.sub("", self._stderr_path.read_text())

    @property
    def stdout_text(self):
        return self._stdout_path.read_text()

    @property
    def address(self):
        """The address that a coordinator has bound."""
        return self.wait_for_line(r"listening on (\S+)")[1]

    def wait_for_line(self, pattern):
        """Wait until a line of standard error ends with `pattern`, and return the match."""

        def search_stderr():
            is_alive = self.process.is_alive()
            match = re.search(pattern + "\n", self._stderr_path.read_text())
            assert match or is_alive, self.stderr_text
            return match

        return wait_until(search_stderr)

    def wait_for_round(self, directory, round_count):
        """Wait until the journal in `directory` holds more than `round_count` rounds."""
        wait_until(
            lambda: count_journal_rounds(directory) > round_count or not self.process.is_alive()
        )
        assert self.process.is_alive(), self.stderr_text

    def send_signal(self, signal_number):
        os.kill(self.process.pid, signal_number)

    def wait_for_exit(self, expect=0):
        """Wait for the exit code `expect`, with no traceback, and return this command."""
        wait_until(lambda: not self.process.is_alive())
        assert "Traceback" not in self.stderr_text, self.stderr_text
        assert self.process.exitcode == expect, self.stderr_text
        return self

    def read_result(self):
        """Wait for a successful exit, and parse the JSON output."""
        return json.loads(self.wait_for_exit().stdout_text)

    def read_error_message(self, expect):
        """Wait for the exit code `expect`, and return the error message, which is one line."""
        _, message = self.wait_for_exit(expect).stderr_text.split("error: ")
        assert message.count("\n") == 1, message
        return message

    def list_group_processes(self):
        """Return the processes of this command's group that are still running."""
        running = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                is_in_group = os.getpgid(process.pid) == self.process.pid
                if is_in_group and process.status() != psutil.STATUS_ZOMBIE:
                    running.append(process)
        return running

    def wait_for_group_exit(self):
        wait_until(lambda: not self.list_group_processes(), timeout=30)

    def kill(self):
        if self.process.is_alive():
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.join()
