"""Measure ftql against its peers, and print the tables of docs/speed.md.

python benchmarks/speed.py [SECTION...] [--baseline-python PATH]

It needs Linux and the `peers` extra.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from speed_sections import channels, evaluation, network, python_learners, simulation, startup


def _build_sections(baseline_python: Path | None) -> dict[str, Callable[[str], None]]:
    """Return the functions that measure and print each table, given its title."""
    return {
        "first-run": partial(startup.print_first_run, baseline_python=baseline_python),
        "agent-startup": partial(startup.print_agent_startup, baseline_python=baseline_python),
        "tcp": network.print_tcp_rounds,
        "dashboard": network.print_dashboard_cost,
        "short-calls": simulation.print_short_calls,
        "long-runs": simulation.print_long_runs,
        "default-learner": simulation.print_default_learner,
        "fictitious-play": simulation.print_fictitious_play,
        "nine-channels": channels.print_nine_channels,
        "iot-network": channels.print_iot_network,
        "evaluation": evaluation.print_evaluation_time,
        "python-game": evaluation.print_python_game_calls,
        "vectorized-learner": python_learners.print_vectorized_learner,
    }


def main() -> None:
    names = list(_build_sections(None))
    parser = argparse.ArgumentParser(description="Measure ftql against its peers.")
    parser.add_argument("sections", nargs="*", choices=names, help="by default, all")
    parser.add_argument(
        "--baseline-python",
        type=Path,
        metavar="PATH",
        help="the Python of an environment with release 0.1, to compare start-up times with",
    )
    arguments = parser.parse_args()
    sections = _build_sections(arguments.baseline_python)
    start_time = time.perf_counter()
    for name in arguments.sections or names:
        sections[name](name)
    print(f"\nMeasured in {time.perf_counter() - start_time:.0f} s.")


if __name__ == "__main__":
    main()
