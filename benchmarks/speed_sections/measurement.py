"""Wall-clock timing of contestants that take turns."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

type Timer = Callable[[], float]  # does a job once, and returns its seconds per unit of work

_DEFAULT_TURN_COUNT = 3


def measure_seconds(job: Callable[[], object]) -> float:
    """Return the wall-clock time of one call of `job`."""
    start_time = time.perf_counter()
    job()
    return time.perf_counter() - start_time


def build_timer(job: Callable[[], object], work: int = 1) -> Timer:
    """Call `job` once, so that it is compiled, and return a timer of the whole call."""
    job()
    return lambda: measure_seconds(job) / work


def measure_best_times(*timers: Timer, turn_count: int = _DEFAULT_TURN_COUNT) -> list[float]:
    """Return each timer's minimum. They alternate, so that a load peak affects all of them."""
    turns = [[timer() for timer in timers] for _ in range(turn_count)]
    return [min(times) for times in zip(*turns, strict=True)]


@contextmanager
def pin_to_one_core() -> Iterator[None]:
    """Restrict this thread to one core. Threads that it starts, such as JAX's, inherit that."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
