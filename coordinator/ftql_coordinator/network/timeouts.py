"""The coordinator's timeouts, and the timer that they are measured with."""

from dataclasses import dataclass

_FIRST_WARNING_SECONDS = 2.0


@dataclass(frozen=True)
class TimeoutConfig:
    """Durations in seconds.

    Attributes:
        stall_timeout: How long a run may make no progress, beyond the period, before it fails.
        frame_deadline: How long a frame waits for a late player.
        period: The minimum duration of a round.
    """

    stall_timeout: float
    frame_deadline: float | None = None
    period: float = 0.0


class StallTimer:
    """Measures the time since the run last made progress.

    The timer starts at the first `measure_stall` after `record_progress`, so the coordinator's
    own processing time, such as compilation or a slow game, does not count as a stall.
    """

    def __init__(self) -> None:
        self._made_progress = True
        self._start_time = 0.0
        self._next_warning_seconds = _FIRST_WARNING_SECONDS

    @property
    def has_recovered(self) -> bool:
        """Whether the run has made progress since a warning."""
        return self._made_progress and self._next_warning_seconds > _FIRST_WARNING_SECONDS

    def record_progress(self) -> None:
        self._made_progress = True

    def measure_stall(self, now: float) -> float:
        """Return the seconds without progress at time `now`."""
        if self._made_progress:
            self._made_progress = False
            self._start_time = now
            self._next_warning_seconds = _FIRST_WARNING_SECONDS
        return now - self._start_time

    def consume_warning(self, stall_seconds: float) -> bool:
        """Return whether a warning is due. The next is due when the stall has doubled."""
        if stall_seconds < self._next_warning_seconds:
            return False
        self._next_warning_seconds = 2 * stall_seconds
        return True
