"""The callback through which a long job reports its progress."""

from collections.abc import Callable

#: Called as `progress(completed_count, total_count)`, in the job's own unit: rounds or cells.
type ProgressCallback = Callable[[int, int], None]
