"""`ftql.report`."""

import os
from pathlib import Path

from ftql.evaluation.result import RunData
from ftql.plans.data import PlanData
from ftql.plans.directory import read_plan
from ftql.reports.pages.html_writer import write_page
from ftql.reports.pages.page import Page
from ftql.reports.pages.partial_page import build_partial_page
from ftql.reports.pages.plan_page import build_plan_page
from ftql.reports.pages.run_page import build_run_page
from ftql.reports.pages.sweep_page import build_sweep_page
from ftql.storage.files import (
    CONFIG_FILENAME,
    JOURNAL_FILENAME,
    PLAN_FILENAME,
    RESULT_FILENAME,
    SWEEP_FILENAME,
    parse_directory_path,
)
from ftql.storage.run_directory import read_result
from ftql.sweeps.data import SweepData
from ftql.sweeps.directory import read_finished_sweep
from ftql_protocol.errors import InputError
lazy from ftql.runners.journal_replay import replay_journal

_DIRECTORY_HINT = "specify the output directory of a run, a sweep or a plan"


def report(
    source: str | os.PathLike[str] | RunData | SweepData | PlanData,
    out: str | os.PathLike[str] | None = None,
) -> Path:
    """Write report.html, the directory figures/ and, for a finished run, replay.html.

    Args:
        source: A `Result`, a `Sweep` or a `Plan`, or the directory in which one is saved. The
            directory of an unfinished networked run gives a partial report.
        out: The directory to write in. It defaults to `source`, if that is a directory.

    Returns:
        The path of report.html.
    """
    if isinstance(source, str | os.PathLike):
        page = load_page(parse_directory_path(source))
        out = source if out is None else out
    else:
        page = build_page(source)
    if out is None:
        raise InputError("`out` is required unless the source is a directory", parameter="out")
    return write_page(page, parse_directory_path(out, "`out`"))


def build_page(source: object) -> Page:
    """Build the report of a run, a sweep or a plan."""
    match source:
        case RunData():
            return build_run_page(source)
        case SweepData():
            return build_sweep_page(source)
        case PlanData():
            return build_plan_page(source)
    raise InputError(
        f"source must be a Result, a Sweep, a Plan or a directory, not {type(source).__name__}"
    )


def load_page(directory: Path) -> Page:
    """Build the report of whatever `directory` holds."""
    try:
        filenames = {path.name for path in directory.iterdir()}
    except OSError as error:
        raise InputError(f"cannot read {directory}: {error.strerror}; {_DIRECTORY_HINT}") from None
    try:
        if SWEEP_FILENAME in filenames:
            return build_sweep_page(read_finished_sweep(directory))
        if PLAN_FILENAME in filenames:
            return build_plan_page(read_plan(directory))
        if RESULT_FILENAME in filenames:
            return build_run_page(read_result(directory), _read_config_text(directory))
        if JOURNAL_FILENAME in filenames:
            partial = replay_journal(directory)
            return build_partial_page(partial, _read_config_text(directory))
    except InputError:
        raise
    except (OSError, LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        # Each file passed validation, but one is missing or their values are inconsistent.
        raise InputError(f"the results in {directory} are corrupt: {error}") from None
    if CONFIG_FILENAME in filenames:
        raise InputError(
            f"the run in {directory} is unfinished: it has no {RESULT_FILENAME}; run it again"
        )
    raise InputError(f"{directory} holds no results: {_DIRECTORY_HINT}")


def _read_config_text(directory: Path) -> str:
    return (directory / CONFIG_FILENAME).read_text(encoding="utf-8")
