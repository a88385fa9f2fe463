"""Environments for tests, which worker processes and commands can also import by name."""

import os
import signal
from pathlib import Path


class CountingEnvironment:
    """Appends each call to the file `log`. It does not declare itself replayable.

    Args:
        log: The path of the file.
        fatal_round: On reaching it, the process is killed before the call is logged.
    """

    actions = (2, 3)

    def __init__(self, log, fatal_round=None):
        self.log_path = Path(log)
        self.fatal_round = fatal_round

    def reset(self, rng):
        self.append_line("reset")

    def step(self, round_index, actions):
        marker_path = self.log_path.with_suffix(".killed")
        if round_index == self.fatal_round and not marker_path.exists():
            marker_path.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        self.append_line(round_index)
        return [(round_index * 7 + action * 3) % 11 / 10 for action in actions]

    def append_line(self, value):
        with self.log_path.open("a") as file:
            print(value, file=file)


class ReplayableEnvironment(CountingEnvironment):
    replayable = True


def read_calls(log_path):
    """Return the calls that a `CountingEnvironment` logged: "reset", or a round index."""
    return [int(line) if line.isdecimal() else line for line in log_path.read_text().split()]
