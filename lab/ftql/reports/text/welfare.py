"""Welfare, fairness and recovery as text."""

from collections.abc import Iterator, Sequence

from ftql.evaluation.result import RunData
from ftql.evaluation.welfare import RECOVERY_EFFICIENCY
from ftql.reports.text.formatting import (
    MISSING_VALUE,
    format_count,
    format_optional,
    format_percent,
    format_truncated_list,
)
from ftql.reports.text.table import Column
from ftql.sweeps.cell import Cell, find_slowest_recovery

_MAX_LISTED_EVENTS = 6


def format_efficiency(measures: RunData | Cell) -> str:
    """Format the efficiency, which is a lower bound if the optimum is an upper bound."""
    if measures.efficiency is None:
        return MISSING_VALUE
    prefix = "≥ " if measures.optimal_welfare_is_bound else ""
    return prefix + format_percent(measures.efficiency)


def describe_efficiency(run: RunData) -> str:
    """Compare the run's efficiency with that of random choice, or return "" if it has none."""
    if run.efficiency is None or run.optimal_welfare is None or run.random_welfare is None:
        return ""
    baseline = format_percent(run.random_welfare / run.optimal_welfare)
    optimum = "an upper bound on the optimum" if run.optimal_welfare_is_bound else "the optimum"
    return f"{format_percent(run.efficiency)} of {optimum}, against {baseline} for random choice"


def iter_welfare_rows(run: RunData) -> Iterator[tuple[str, str]]:
    """Yield the labelled rows of a run's summary. A measure that is None has no row."""
    if run.welfare is None:
        return
    text = f"{run.welfare:.4g} per round"
    if run.optimal_welfare is not None and run.random_welfare is not None:
        relation = "at most " if run.optimal_welfare_is_bound else ""
        text += (
            f"; the optimum is {relation}{run.optimal_welfare:.4g},"
            f" and random choice gives {run.random_welfare:.4g}"
        )
    yield "Welfare", text
    if efficiency := describe_efficiency(run):
        yield "Efficiency", efficiency
    if run.fairness is not None and len(run.mean_payoffs) > 1:
        yield "Fairness", f"{run.fairness:.3f} (Jain's index of the mean payoffs)"
    if run.recoveries:
        entries = [
            f"{_format_recovery(recovery.recovery_rounds)} after round {recovery.round:,}"
            for recovery in run.recoveries
        ]
        level = "its upper bound" if run.optimal_welfare_is_bound else "the optimum"
        yield (
            "Recovery",
            f"to {RECOVERY_EFFICIENCY:.0%} of {level}:"
            f" {format_truncated_list(entries, _MAX_LISTED_EVENTS)}",
        )


def _format_recovery(round_count: int | None) -> str:
    return "not reached" if round_count is None else format_count(round_count, "round")


def build_welfare_columns(cells: Sequence[Cell]) -> list[Column]:
    """Build the columns of a sweep's table, for each of these measures that any cell has."""
    columns: list[Column] = []
    if any(cell.efficiency is not None for cell in cells):
        columns.append(("Efficiency", [format_efficiency(cell) for cell in cells]))
    elif any(cell.welfare is not None for cell in cells):
        columns.append(("Welfare", [format_optional(cell.welfare, ".4g") for cell in cells]))
    if any(cell.collision_rate is not None for cell in cells):
        columns.append(
            ("Collisions", [format_optional(cell.collision_rate, ".1%") for cell in cells])
        )
    if any(cell.recovery_rounds for cell in cells):
        columns.append(("Slowest recovery", [_format_slowest_recovery(cell) for cell in cells]))
    if any(cell.mean_regret is not None for cell in cells):
        columns.append(("External regret", [format_optional(cell.mean_regret) for cell in cells]))
    return columns


def _format_slowest_recovery(cell: Cell) -> str:
    if not cell.recovery_rounds:
        return MISSING_VALUE
    return _format_recovery(find_slowest_recovery(cell.recovery_rounds))
