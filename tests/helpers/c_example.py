"""Compile and run the C example in examples/c."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from helpers.paths import ROOT

EXAMPLE_DIRECTORY = ROOT / "examples" / "c"
LOST_CODE = -1
_COMPILER_FLAGS = [
    *("-std=c99", "-O1", "-ffp-contract=off", f"-I{EXAMPLE_DIRECTORY}"),
    *("-Wall", "-Wextra", "-Wpedantic", "-Wdouble-promotion", "-Werror"),
]


def compile_program(source_path, executable_path, *flags):
    """Compile with warnings as errors, and return `executable_path`."""
    command = ["cc", *_COMPILER_FLAGS, source_path, "-o", executable_path, *flags, "-lm"]
    subprocess.run(command, check=True)
    return executable_path


@dataclass(frozen=True)
class HeaderOutput:
    """What ftql.h computed. `decoded` is NaN in a lost round."""

    state_size: int
    sampled_actions: np.ndarray
    decoded: np.ndarray
    strategy: list[float]


class HeaderDriver:
    """ftql.h, compiled with `flags` into `directory`."""

    def __init__(self, directory, *flags):
        source_path = Path(__file__).with_name("c_header_driver.c")
        self._executable = compile_program(source_path, directory / "driver", *flags)

    def run_rounds(self, config, actions, codes):
        """Decode and learn from each round's action and code. `config` is as on the wire."""
        code = config["code"]
        settings = [config["seed"], config["player"], config["actions"], code["bits"]]
        settings += [code["low"], code["high"], config["link"]["flip"]]
        lines = [" ".join(map(str, row)) for row in (settings, *zip(actions, codes, strict=True))]
        output = subprocess.check_output(self._executable, input="\n".join(lines), text=True)
        state_size, *rounds, strategy = output.splitlines()
        sampled_actions, decoded = np.loadtxt(rounds, unpack=True)
        return HeaderOutput(
            int(state_size), sampled_actions, decoded, list(map(float, strategy.split()))
        )
