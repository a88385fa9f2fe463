"""Terminal output: results on standard output; progress and status on standard error."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

lazy import rich.progress
lazy from rich.console import Console

from ftql.reports.text.flags import format_flags
from ftql.reports.text.formatting import escape_control_characters
lazy from ftql.reports.text.rendering import UNWRAPPED_WIDTH, render_text
lazy from ftql.reports.text.table import Summary
lazy from ftql.runners.progress import ProgressCallback
lazy from ftql.storage.files import encode_json
lazy from ftql_compiler.mode import register_compile_listener


def print_status(message: str) -> None:
    """Print an error or a notice on standard error, with its keywords as flags."""
    print(escape_control_characters(format_flags(message)), file=sys.stderr, flush=True)


def print_line(line: str) -> None:
    """Print one line on standard output, with control characters escaped."""
    print(escape_control_characters(line))


def print_json(values: Mapping[str, Any]) -> None:
    """Print one JSON object on standard output."""
    sys.stdout.buffer.write(encode_json(values))
    sys.stdout.buffer.write(b"\n")


def print_summary(summary: Summary) -> None:
    """Print paragraphs and tables, separated by blank lines."""
    print(render_text(summary, Console(width=None if sys.stdout.isatty() else UNWRAPPED_WIDTH)))


@contextmanager
def show_progress(unit: str) -> Iterator[ProgressCallback]:
    """Yield a callback that draws a progress bar in `unit`s, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda completed_count, total_count: None
        return

    progress_bar = rich.progress.Progress(
        rich.progress.BarColumn(),
        "{task.completed:,}/{task.total:,} " + unit,
        rich.progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
    )
    task_id = progress_bar.add_task("", total=0)

    def update_progress(completed_count: int, total_count: int) -> None:
        progress_bar.update(task_id, completed=completed_count, total=total_count)
        progress_bar.start()
        progress_bar.refresh()

    try:
        yield update_progress
    finally:
        progress_bar.stop()


def announce_compilation() -> AbstractContextManager[None]:
    """Print one notice if the block compiles kernels, rather than loading them from the cache."""
    notice = "compiling kernels, which takes a few seconds the first time..."
    return register_compile_listener(partial(print_status, notice))
