"""How the API's results and its progress appear in a notebook or a script."""

import sys

from ftql.runners.progress import ProgressCallback
lazy from ftql.reports.text.rendering import render_html, render_text
lazy from ftql.reports.text.table import Summary

_BAR_WIDTH = 30


class SummaryDisplay:
    """Shows the command line's summary: as text in `print`, and as HTML in a notebook."""

    __slots__ = ()

    def _build_summary(self) -> Summary:
        raise NotImplementedError

    def __str__(self) -> str:
        return render_text(self._build_summary())

    def _repr_html_(self) -> str:
        return render_html(self._build_summary())


class _ProgressBar:
    """Redraws one line with a carriage return, which notebooks support without a widget."""

    def __init__(self, unit: str) -> None:
        self._unit = unit
        self._last_percent: int | None = None

    def __call__(self, completed_count: int, total_count: int) -> None:
        fraction = completed_count / total_count
        percent = int(100 * fraction)
        if percent == self._last_percent:
            return
        self._last_percent = percent
        bar = ("█" * int(_BAR_WIDTH * fraction)).ljust(_BAR_WIDTH, "░")
        line = f"\r{bar} {completed_count:,}/{total_count:,} {self._unit}"
        print(line, end="\n" if fraction == 1 else "", file=sys.stderr, flush=True)


def resolve_progress(
    progress: ProgressCallback | bool | None, unit: str
) -> ProgressCallback | None:
    """Return the callback for the keyword `progress`. True selects a bar that counts `unit`."""
    if isinstance(progress, bool):
        return _ProgressBar(unit) if progress else None
    return progress
