"""Passes the latest snapshot from the run's thread to the server's threads."""

import threading
import time

import msgspec

from ftql.dashboard.snapshot import Snapshot

_LONG_POLL_SECONDS = 2.0
_VIEWER_EXPIRY_SECONDS = 5.0  # a page that has not polled for this long is closed or stalled
_MAX_TRACKED_VIEWERS = 100
_FINAL_DELIVERY_TIMEOUT_SECONDS = 3.0


class SnapshotFeed:
    """Holds one snapshot. Publishing replaces it, and never waits for a reader.

    Attributes:
        snapshot: The latest snapshot.
        served_bytes: The size of the snapshots that were read, which is telemetry.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.served_bytes = 0
        self._version = str(time.time_ns())
        self._body: bytes | None = None  # encoded on demand
        self._condition = threading.Condition()
        self._poll_times: dict[str, float] = {}  # of the viewers that lack the final snapshot

    def publish(self, snapshot: Snapshot) -> None:
        """Replace the snapshot, and wake the readers."""
        with self._condition:
            self.snapshot = snapshot
            self._version = str(time.time_ns())  # unique among processes that reuse the port
            self._body = None
            self._condition.notify_all()

    def read_json(self, known_version: str, viewer_id: str) -> bytes:
        """Return the snapshot and its version, after a short wait if that is `known_version`.

        Args:
            known_version: The version that the caller already has, or "".
            viewer_id: Identifies a page that `wait_for_viewers` should wait for, or "".
        """
        with self._condition:
            self._poll_times.pop(viewer_id, None)
            if viewer_id:
                self._poll_times[viewer_id] = time.monotonic()
            if len(self._poll_times) > _MAX_TRACKED_VIEWERS:
                del self._poll_times[next(iter(self._poll_times))]
            self._condition.wait_for(
                lambda: self._version != known_version or self.snapshot.is_final, _LONG_POLL_SECONDS
            )
            if self.snapshot.is_final:
                self._poll_times.pop(viewer_id, None)
                self._condition.notify_all()
            if self._body is None:
                response = {"version": self._version, "snapshot": self.snapshot}
                self._body = msgspec.json.encode(response)
            self.served_bytes += len(self._body)
            return self._body

    def wait_for_viewers(self) -> None:
        """Wait, up to a timeout, until every open page has read the final snapshot."""
        expiry_time = time.monotonic() - _VIEWER_EXPIRY_SECONDS
        with self._condition:
            self._condition.wait_for(
                lambda: all(poll_time < expiry_time for poll_time in self._poll_times.values()),
                _FINAL_DELIVERY_TIMEOUT_SECONDS,
            )
