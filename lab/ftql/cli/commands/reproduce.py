"""`ftql reproduce`."""

from typing import Annotated

import typer

import ftql
from ftql.cli.console import announce_compilation, print_json, print_summary, show_progress
from ftql.cli.options import OUTPUT_PANEL, RUN_PANEL, JsonOption, declare_option
from ftql.config.settings import SETTINGS
from ftql_protocol.errors import RunError
lazy from ftql.reports.text.table import Summary, Table
lazy from ftql.reproduction.data import Reproduction

NamesArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME]...",
        help="Select claims by part of their name, or by source: paper, classical or wireless.",
        show_default=False,
    ),
]
SeedOption = Annotated[
    int,
    declare_option(help_text=SETTINGS["seed"].metadata.description, panel=RUN_PANEL, metavar="N"),
]
FiguresOption = Annotated[
    str | None,
    declare_option(help_text="A directory for the figures.", panel=OUTPUT_PANEL, metavar="DIR"),
]


def reproduce_claims(
    names: NamesArgument = None,
    seed: SeedOption = 0,
    out: FiguresOption = None,
    json: JsonOption = False,
) -> None:
    """Check the FTQL paper, classical learning theory and two wireless benchmarks by running them.

    Example: ftql reproduce shapley --out figures
    """
    with announce_compilation(), show_progress("claims") as progress:
        reproduction = ftql.reproduce(names, seed=seed, out=out, progress=progress)
    if json:
        print_json(reproduction.to_dict())
    else:
        print_summary(_build_summary(reproduction, out))
    if failed_names := [claim.name for claim in reproduction.claims if not claim.holds]:
        raise RunError(f"with seed {seed}, these claims fail: {', '.join(failed_names)}")


def _build_summary(reproduction: Reproduction, output_directory: str | None) -> Summary:
    rows = []
    for claim in reproduction.claims:
        rows.append(("holds" if claim.holds else "FAILS", claim.name))
        rows.append(("  expected", claim.expected))
        rows.append(("  observed", claim.observed))
    holding_count = sum(claim.holds for claim in reproduction.claims)
    summary: Summary = [Table(rows), f"{holding_count} of {len(reproduction.claims)} claims hold"]
    if reproduction.figures:
        summary.append(f"figures are in {output_directory}")
    elif output_directory:
        summary.append("these claims have no figures")
    return summary
