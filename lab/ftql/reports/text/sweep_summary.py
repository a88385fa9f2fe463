"""A sweep's result as text."""

from collections.abc import Sequence

from ftql.reports.text.basins import build_basin_columns
from ftql.reports.text.formatting import (
    MISSING_VALUE,
    format_count,
    format_interval,
    format_optional,
    format_percent,
)
from ftql.reports.text.table import Column, Summary, Table, format_omitted_rows
from ftql.reports.text.theorem import THEOREM_NAME
from ftql.reports.text.welfare import build_welfare_columns
from ftql.sweeps.cell import Cell, pool_cells
from ftql.sweeps.data import SEED_AXIS, SweepData, pool_seeds
from ftql.sweeps.rows import format_label

_MAX_TERMINAL_ROWS = 64


def build_sweep_summary(sweep: SweepData) -> Summary:
    """Build the terminal summary of a sweep."""
    heading = f"{sweep.title}: {format_count(len(sweep.cells), 'cell')}"
    if sweep.resumed_cells:
        heading += f", {sweep.resumed_cells:,} of them from the checkpoint"
    all_cells = select_table_cells(sweep)
    cells = all_cells[:_MAX_TERMINAL_ROWS]
    columns = [
        *build_cell_columns(cells),
        *build_basin_columns(sweep, cells),
        ("Verdict", [cell.verdict or MISSING_VALUE for cell in cells]),
        (f"{THEOREM_NAME} bits", [format_optional(cell.bits_guaranteed, "d") for cell in cells]),
    ]
    if note := format_omitted_rows(len(all_cells), len(cells)):
        note += "; --out and --json include all"
    summary: Summary = [heading, Table.from_columns(columns, note)]
    if pooling_note := format_pooling_note(sweep, "row"):
        summary.append(pooling_note)
    if all(cell.replicas == 1 for cell in all_cells):
        summary.append("Each cell has a single replica: use --replicas 100 to estimate a fraction.")
    return summary


def format_pooling_note(sweep: SweepData, item_name: str) -> str:
    """State how many seeds each `item_name`, such as "row", pools. Return "" for one seed."""
    seed_count = len(sweep.cells) // len(pool_seeds(sweep).cells)
    if seed_count == 1:
        return ""
    return f"Each {item_name} pools the replicas of {seed_count:,} seeds."


def select_table_cells(sweep: SweepData) -> list[Cell]:
    """Return a cell for each table row. Seeds that are listed separately follow their total."""
    pooled = pool_seeds(sweep)
    if len(pooled.axes.get(SEED_AXIS, ())) < 2:
        return pooled.cells
    total = pool_cells(sweep.cells, sweep.cells[0].varied | {SEED_AXIS: "all"})
    return [total, *sweep.cells]


def build_cell_columns(cells: Sequence[Cell]) -> list[Column]:
    """Build the columns that the terminal and the report share.

    The frequencies' NashConv appears if any cell is off equilibrium, and the feedback bits appear
    if they differ between cells.
    """
    columns: list[Column] = [
        (name, [format_label(cell.varied[name]) for cell in cells]) for name in cells[0].varied
    ]
    if any(cell.played_nash_conv is not None for cell in cells):
        played = [format_optional(cell.played_nash_conv) for cell in cells]
        columns.append(("Played NashConv", played))
    columns += build_welfare_columns(cells)
    if any(cell.converged is not None for cell in cells):
        columns += [
            ("Stable", [_format_stable_fraction(cell) for cell in cells]),
            ("95% interval", [_format_stable_interval(cell) for cell in cells]),
            ("Final NashConv", [format_optional(cell.nash_conv) for cell in cells]),
        ]
    if any(cell.verdict not in ("equilibrium", None) for cell in cells):
        values = [format_optional(cell.frequency_nash_conv) for cell in cells]
        columns.append(("Frequency NashConv", values))
    bit_counts = [f"{cell.payload_bits_down // cell.replicas:,}" for cell in cells]
    if len(set(bit_counts)) > 1:
        columns.append(("Bits per replica", bit_counts))
    return columns


def _format_stable_fraction(cell: Cell) -> str:
    return MISSING_VALUE if cell.converged is None else format_percent(cell.converged)


def _format_stable_interval(cell: Cell) -> str:
    return MISSING_VALUE if cell.interval is None else format_interval(cell.interval)
