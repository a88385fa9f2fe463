"""Time each API call at a usual size and at ten times it, and print a table of docs/speed.md.

python benchmarks/growth.py
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from speed_sections.measurement import measure_seconds
from speed_sections.python_learners import VectorizedHedge
from suite import TWENTY_DEVICES
from tables import print_table

import ftql
from ftql_games.formats import write_game

type Job = Callable[[], object]

_GROWTH_FACTOR = 10
_TURN_COUNT = 2  # the first may compile
_ROUND_COUNT = 1000
_TRACE_CHANNEL_COUNT = 16
_TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
_PATH_INDICES = count()


class _Case(NamedTuple):
    """`prepare_job(size)` does what is not to be timed, and returns the rest."""

    label: str
    unit: str
    usual_size: int
    prepare_job: Callable[[int], Job]


def _create_path(suffix: str = "") -> Path:
    return Path(_TEMPORARY_DIRECTORY.name, f"{next(_PATH_INDICES)}{suffix}")


def _build_square_game(profile_count: int) -> ftql.TableGame:
    action_count = round(profile_count**0.5)
    return ftql.TableGame(np.random.default_rng(0).random((2, action_count, action_count)))


def _prepare_keyword(
    function: Callable[..., object], keyword: str, **settings: Any
) -> Callable[[int], Job]:
    """Return a `prepare_job` that passes the size to `function` as `keyword`."""
    return lambda size: partial(function, **settings, **{keyword: size})


def _prepare_devices(function: Callable[..., object], **settings: Any) -> Callable[[int], Job]:
    """Return a `prepare_job` whose size is the number of devices in the game `channels`."""
    return lambda size: partial(function, "channels", game_params={"devices": size}, **settings)


def _prepare_square_game(function: Callable[..., object]) -> Callable[[int], Job]:
    return lambda profile_count: partial(function, _build_square_game(profile_count))


def _simulate_and_save(game: str, **settings: Any) -> Path:
    output_directory = _create_path()
    ftql.simulate(game, out=output_directory, rounds=_ROUND_COUNT, **settings)
    return output_directory


def _prepare_report(device_count: int) -> Job:
    run_directory = _simulate_and_save("channels", game_params={"devices": device_count})
    return partial(ftql.report, run_directory)


def _prepare_resume(round_count: int) -> Job:
    output_directory = _create_path()
    ftql.run(rounds=round_count, out=output_directory)
    round_counts = count(round_count + 1)
    return lambda: ftql.run(out=output_directory, resume=True, rounds=next(round_counts))


def _prepare_events(event_count: int) -> Job:
    capacities = np.random.default_rng(0).uniform(0.1, 1, (event_count, 2))
    events = [
        f"{100 * (index + 1)}:capacities={first},{second}"
        for index, (first, second) in enumerate(capacities)
    ]
    game_params = {"devices": 4, "capacities": [1, 0.5]}
    round_count = 100 * (event_count + 1)
    return partial(
        ftql.simulate, "channels", game_params=game_params, events=events, rounds=round_count
    )


def _prepare_trace(row_count: int) -> Job:
    values = np.random.default_rng(0).random((row_count, _TRACE_CHANNEL_COUNT))
    header = ",".join(["round", *(f"ch{index}" for index in range(_TRACE_CHANNEL_COUNT))])
    path = _create_path(".csv")
    rows = np.column_stack([10 * np.arange(row_count), values])
    np.savetxt(path, rows, fmt="%g", delimiter=",", header=header, comments="")
    game_params = {"file": str(path), "devices": 4}
    return partial(
        ftql.simulate, "trace", game_params=game_params, noise="bernoulli", rounds=10 * row_count
    )


def _prepare_game_file(profile_count: int) -> Job:
    path = _create_path(".nfg")
    write_game(_build_square_game(profile_count), path)
    return partial(ftql.load_game, path)


def _build_cases() -> list[_Case]:
    prepare_rounds = partial(_prepare_keyword, ftql.simulate, "rounds")
    prepare_replicas = partial(_prepare_keyword, ftql.simulate, "replicas", rounds=_ROUND_COUNT)
    prepare_devices = partial(_prepare_devices, ftql.simulate, rounds=_ROUND_COUNT)
    prepare_population = _prepare_keyword(ftql.simulate, "population", rounds=_ROUND_COUNT)
    prepare_plan = _prepare_keyword(
        ftql.plan, "replicas", game="channels", game_params=TWENTY_DEVICES
    )
    return [
        _Case("`simulate`", "rounds", 10**6, prepare_rounds()),
        _Case("`simulate`", "replicas", 5000, prepare_replicas()),
        _Case("`simulate`", "devices", 100, prepare_devices()),
        _Case("`simulate`", "agents a role", 50, prepare_population),
        _Case("`simulate`", "profiles", 10**5, _prepare_square_game(ftql.simulate)),
        _Case("`simulate`, saved", "devices", 100, _prepare_devices(_simulate_and_save)),
        _Case("`activity=0.01`", "devices", 100, prepare_devices(activity=0.01, rounds=10**5)),
        _Case("`bits=0.1`", "rounds", 10**5, prepare_rounds(bits=0.1)),
        _Case("`bits=0.1`", "devices", 100, prepare_devices(bits=0.1)),
        _Case("`events`", "events", 10, _prepare_events),
        _Case("The game `trace`", "rows", 1000, _prepare_trace),
        _Case("A vectorized class", "replicas", 500, prepare_replicas(learner=VectorizedHedge)),
        _Case("`run`", "rounds", 2000, _prepare_keyword(ftql.run, "rounds")),
        _Case("`run`, 100 rounds", "devices", 30, _prepare_devices(ftql.run, rounds=100)),
        _Case("Resuming", "rounds", 5000, _prepare_resume),
        _Case("`analyze`", "profiles", 10**5, _prepare_square_game(ftql.analyze)),
        _Case("`load_game`, .nfg", "profiles", 10**5, _prepare_game_file),
        _Case("`sweep`", "cells", 30, lambda size: partial(ftql.sweep, vary={"seed": range(size)})),
        _Case("`plan`, 20 devices", "replicas", 50, prepare_plan),
        _Case("`report`", "devices", 100, _prepare_report),
    ]


def _measure_row(case: _Case) -> list[str]:
    times = []
    for size in (case.usual_size, _GROWTH_FACTOR * case.usual_size):
        job = case.prepare_job(size)
        times.append(min(measure_seconds(job) for _ in range(_TURN_COUNT)))
    seconds = [f"{value:.3f}" for value in times]
    return [case.label, f"{case.usual_size:,} {case.unit}", *seconds, f"{times[1] / times[0]:.1f}"]


def main() -> None:
    start_time = time.perf_counter()
    header = ["Job", "Usual size", "Usual size, s", "Ten times the size, s", "Ratio of the times"]
    print_table("growth", header, map(_measure_row, _build_cases()))
    print(f"\nMeasured in {time.perf_counter() - start_time:.0f} s.")


if __name__ == "__main__":
    main()
