"""Execution of the commands that compute a result, which they print and may save."""

from collections.abc import Callable
from typing import Any, Protocol

from ftql.cli.console import (
    announce_compilation,
    print_json,
    print_status,
    print_summary,
    show_progress,
)
from ftql_protocol.errors import InputError
lazy from ftql.api.reports import report
lazy from ftql.evaluation.result import RunData
lazy from ftql.reports.text.table import Summary
lazy from ftql.storage.files import SaveError


class JobResult(Protocol):
    """A result that `--json` can print."""

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON-compatible values."""


def execute_job[Result: JobResult](
    job: Callable[..., Result],
    build_summary: Callable[[Result], Summary],
    *,
    progress_unit: str,
    as_json: bool,
    output_directory: str | None,
    can_resume: bool = False,
    keep_last_line: bool = False,
    writes_report: bool = False,
) -> None:
    """Run `job` with a progress bar and print its result, even if saving the result fails.

    Args:
        job: An API function with every argument bound except the keyword `progress`.
        build_summary: Formats the result for the terminal.
        progress_unit: What the job's progress counts, in the plural.
        as_json: Whether to print JSON instead of the summary.
        output_directory: Where the job saves its result, if anywhere.
        can_resume: Whether an interrupted job can continue from `output_directory`.
        keep_last_line: Name `output_directory` before the summary, whose last line scripts read.
        writes_report: Whether to write the report of the saved result, as `ftql report` does.
    """
    if writes_report and not output_directory:
        raise InputError("`report` requires `out`, the directory for it", parameter="report")

    def print_result(result: Result, *notes: str) -> None:
        if as_json:
            print_json(
                result.select_json_fields() if isinstance(result, RunData) else result.to_dict()
            )
        elif keep_last_line:
            print_summary([*notes, *build_summary(result)])
        else:
            print_summary([*build_summary(result), *notes])

    try:
        with announce_compilation(), show_progress(progress_unit) as progress:
            result = job(progress=progress)
    except SaveError as error:
        print_result(error.result)
        raise
    except KeyboardInterrupt:
        is_resumable = can_resume and output_directory
        print_status("interrupted; use `resume` to continue" if is_resumable else "interrupted")
        raise
    if output_directory:
        print_result(result, f"Saved in {output_directory}")
    else:
        print_result(result)
    if writes_report and output_directory:
        print_status(f"wrote {report(output_directory)}")
