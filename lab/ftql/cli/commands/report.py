"""`ftql report`."""

from typing import Annotated

import typer

from ftql.cli.console import print_json, print_line
from ftql.cli.options import OUTPUT_PANEL, JsonOption, declare_option
lazy from ftql.api.reports import load_page
lazy from ftql.reports.pages.html_writer import FIGURES_DIRECTORY_NAME, REPLAY_FILENAME, write_page
lazy from ftql.storage.files import parse_directory_path

ResultsArgument = Annotated[
    str, typer.Argument(metavar="DIR", help="The output directory of a run, a sweep or a plan.")
]
ReportOutOption = Annotated[
    str | None,
    declare_option(help_text="Write here instead of in DIR.", panel=OUTPUT_PANEL, metavar="DIR"),
]


def write_report(
    results_directory: ResultsArgument, out: ReportOutOption = None, json: JsonOption = False
) -> None:
    """Write one self-contained HTML page, and its figures as SVG, PDF and PNG.

    An unfinished run gets a partial report, from its journal.

    Example: ftql report runs/first
    """
    page = load_page(parse_directory_path(results_directory))
    output_directory = parse_directory_path(results_directory if out is None else out, "`out`")
    report_path = write_page(page, output_directory)
    figures_directory = report_path.with_name(FIGURES_DIRECTORY_NAME)
    if json:
        paths = {"report": str(report_path), "figures": str(figures_directory)}
        print_json({**paths, "partial": True} if page.is_partial else paths)
        return
    print_line(f"wrote {report_path}, with its figures also in {figures_directory}")
    if page.replay:
        print_line(f"wrote {report_path.with_name(REPLAY_FILENAME)}, which replays the run")
    if page.is_partial:
        print_line("the report is partial, since the run is unfinished")
