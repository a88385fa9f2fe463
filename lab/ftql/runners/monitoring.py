"""The interface through which a runner shows its state while it plays."""

import time
from collections.abc import Iterator
from typing import Protocol

from ftql.config.settings import Settings
from ftql_coordinator.network.session import CoordinatorSession
from ftql_coordinator.pipelines.base import FeedbackPipeline

_MAX_GROWTH_FACTOR = 4  # between the round counts of consecutive intervals


class Monitor(Protocol):
    """Reads a run's counters between frames, in the runner's thread. It never changes play."""

    @property
    def interval_seconds(self) -> float:
        """How long a simulation should play between calls of `sample_simulation`."""

    def sample_simulation(self, completed_rounds: int, pipeline: FeedbackPipeline) -> None:
        """Called while play is paused, with every replica at `completed_rounds`."""

    def sample_session(self, session: CoordinatorSession) -> None:
        """Called at each of the coordinator's ticks, and once after its session has finished."""

    def log_event(self, completed_rounds: int, text: str) -> None:
        """Called with each of the coordinator's events."""


def iter_sampling_rounds(monitor: Monitor, settings: Settings) -> Iterator[int]:
    """Yield the ends of frames that the caller reaches about every `monitor.interval_seconds`.

    The time between two iterations measures the speed of play. The last round is always yielded.
    """
    end_round = 0
    frame_count = 1
    while end_round < settings.rounds:
        end_round = min(end_round + frame_count * settings.batch, settings.rounds)
        start_time = time.perf_counter()
        yield end_round
        growth_factor = monitor.interval_seconds / (time.perf_counter() - start_time)
        frame_count = max(int(frame_count * min(growth_factor, _MAX_GROWTH_FACTOR)), 1)
