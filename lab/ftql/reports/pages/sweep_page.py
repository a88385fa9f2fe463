"""The report of a sweep."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from ftql.config.settings import Settings
from ftql.evaluation.result import FloatArray
from ftql.plans.metrics import DEFAULT_FRACTION_TARGET
from ftql.reports.charts.selection import select_measure_charts, select_success_charts
from ftql.reports.charts.sweep_arrays import SweepArrays, build_sweep_arrays
from ftql.reports.charts.time_selection import select_sweep_time_charts
from ftql.reports.pages.page import Page, Section, build_rerun_section
from ftql.reports.text.conditions import format_subtitle
from ftql.reports.text.formatting import MISSING_VALUE, format_count, format_percent
from ftql.reports.text.sweep_summary import (
    build_cell_columns,
    format_pooling_note,
    select_table_cells,
)
from ftql.reports.text.table import Table, format_omitted_rows
from ftql.reports.text.theorem import (
    THRESHOLD_LABEL,
    format_guarantee_caption,
    format_guaranteed_bits,
)
from ftql.reports.text.verdicts import VERDICT_LABELS
from ftql.reports.text.welfare import format_efficiency
from ftql.storage.files import CELLS_FILENAME
from ftql.storage.run_directory import format_config
from ftql.sweeps.data import SEED_AXIS, SweepData
from ftql.sweeps.rows import format_cli_value

_MAX_TABLE_ROWS = 200


def build_sweep_page(sweep: SweepData) -> Page:
    """Build a sweep's report."""
    arrays = build_sweep_arrays(sweep)
    introduction = _format_introduction(sweep, arrays)
    sections = []
    if success_charts := select_success_charts(arrays):
        sections.append(Section("Success", text=introduction, charts=success_charts))
    if time_charts := select_sweep_time_charts(sweep):
        sections.append(Section("Over time", charts=time_charts))
    if measure_charts := select_measure_charts(arrays):
        sections.append(Section("NashConv and payoff", charts=measure_charts))
    vary_options = []
    for name, values in sweep.axes.items():
        vary_options += ["--vary", f"{name}={_format_axis_values(values)}"]
    sections += [
        Section("Cells", tables=[_build_cell_table(sweep)]),
        build_rerun_section(format_config(sweep.settings), "sweep", vary_options),
    ]

    description = f"Sweep over {', '.join(sweep.axes)}"
    if "rounds" not in sweep.axes:
        description += f": {format_count(sweep.settings.get('rounds', Settings().rounds), 'round')}"
    conclusions = (
        _describe_nash_conv(arrays),
        _describe_stability(arrays),
        _describe_welfare(arrays),
    )
    return Page(
        title=sweep.title,
        subtitle=format_subtitle(description, sweep.settings),
        conclusion=" ".join(filter(None, conclusions)),
        key_figures=_build_key_figures(sweep, arrays),
        sections=sections,
    )


def _build_key_figures(sweep: SweepData, arrays: SweepArrays) -> dict[str, str]:
    figures = {}
    played_nash_conv = arrays.get_measure("played_nash_conv")
    if not np.isnan(played_nash_conv).all():
        figures["Lowest played NashConv"] = f"{np.nanmin(played_nash_conv):.3g}"
    rated_cells = [cell for cell in arrays.cells.flat if cell.efficiency is not None]
    if rated_cells:
        figures["Highest efficiency"] = format_efficiency(
            max(rated_cells, key=attrgetter("efficiency"))
        )
    stable_count, replica_count = _count_replicas(arrays)
    if not np.isnan(arrays.get_measure("converged")).all():
        figures["Stable replicas"] = format_percent(stable_count / replica_count)
    return figures | {
        "Cells": f"{len(sweep.cells):,}",
        "Total replicas": f"{replica_count:,}",
        THRESHOLD_LABEL: format_guaranteed_bits(cell.bits_guaranteed for cell in sweep.cells),
    }


def _count_replicas(arrays: SweepArrays) -> tuple[int, int]:
    """Return the number of stable replicas and the total, over all cells."""
    return int(arrays.get_measure("stable_count").sum()), int(arrays.get_measure("replicas").sum())


def _describe_nash_conv(arrays: SweepArrays) -> str:
    """Name the setting whose play was nearest to equilibrium, if settings can be compared."""
    measure_name = "Played NashConv"
    values = arrays.get_measure("played_nash_conv")
    if np.isnan(values).any() and not arrays.get_measure("converged").any():
        measure_name = "The NashConv of the frequencies"
        values = arrays.get_measure("frequency_nash_conv")
    if np.isnan(values).any() or values.size == 1 or arrays.axes[0].name == SEED_AXIS:
        return ""
    if values.min() == values.max():
        return f"{measure_name} was {values.min():.3g} at every setting."
    return f"{measure_name} {_describe_range(arrays, values, '{:.3g}'.format)}."


def _describe_welfare(arrays: SweepArrays) -> str:
    """State the range of the efficiency or, if there is no other measure, of the welfare."""
    efficiency = arrays.get_measure("efficiency")
    if not np.isnan(efficiency).any() and not arrays.get_measure("optimal_welfare_is_bound").any():
        if efficiency.min() == efficiency.max():
            return ""
        return f"Efficiency {_describe_range(arrays, efficiency, format_percent)}."
    welfare = arrays.get_measure("welfare")
    if np.isnan(welfare).any() or not np.isnan(arrays.get_measure("converged")).any():
        return ""
    return f"Welfare {_describe_range(arrays, welfare, '{:.4g}'.format)}."


def _describe_stability(arrays: SweepArrays) -> str:
    first_axis = arrays.axes[0]
    fractions = arrays.get_measure("converged")
    if np.isnan(fractions).any():
        return ""
    if not fractions.any():
        return "No replica ended stable, in any cell."
    if first_axis.name == SEED_AXIS:
        stable_count, replica_count = _count_replicas(arrays)
        return (
            f"Over {format_count(len(first_axis.values), 'seed')}, {stable_count:,} of"
            f" {format_count(replica_count, 'replica')} ended stable."
        )
    if fractions.min() >= DEFAULT_FRACTION_TARGET:
        minimum = format_percent(fractions.min())
        return f"At every setting, at least {minimum} of replicas ended stable."
    minima = fractions.reshape(len(fractions), -1).min(axis=1)
    if first_axis.is_bit_width and minima[-1] >= DEFAULT_FRACTION_TARGET:
        bits = first_axis.values[np.flatnonzero(minima < DEFAULT_FRACTION_TARGET)[-1] + 1]
        sentence = (
            f"With {format_count(bits, 'bit')} per payoff or more, at least"
            f" {format_percent(DEFAULT_FRACTION_TARGET)} of replicas ended stable"
        )
        if other_names := " and ".join(axis.name for axis in arrays.axes[1:]):
            sentence += f", for every {other_names}"
        return f"{sentence}."
    if fractions.min() == fractions.max():
        return f"At every setting, {format_percent(fractions.min())} of replicas ended stable."
    return f"The fraction of stable replicas {_describe_range(arrays, fractions, format_percent)}."


def _describe_range(
    arrays: SweepArrays, values: FloatArray, format_value: Callable[[float], str]
) -> str:
    """State the extremes of `values`, each with the first setting that has it and any ties."""
    extremes = []
    for extreme in (values.min(), values.max()):
        first_match, *other_matches = np.argwhere(values == extreme)
        settings = [
            axis.format_assignment(index)
            for axis, index in zip(arrays.axes, first_match, strict=True)
        ]
        if other_matches:
            settings.append(f"and {format_count(len(other_matches), 'other setting')}")
        extremes.append(f"{format_value(extreme)} ({', '.join(settings)})")
    return f"ranged from {' to '.join(extremes)}"


def _format_introduction(sweep: SweepData, arrays: SweepArrays) -> str:
    sentences = [format_pooling_note(sweep, "point and row")]
    if arrays.axes[0].is_bit_width:
        sentences.append(format_guarantee_caption(cell.bits_guaranteed for cell in sweep.cells))
    return " ".join(filter(None, sentences))


def _format_axis_values(values: list[Any]) -> str:
    """Format `values` as `--vary` parses them. A vertical bar separates values of any type."""
    first = values[0]
    if len(values) > 2 and type(first) is int and values == list(range(first, first + len(values))):
        return f"{first}..{values[-1]}"
    return "|".join(map(format_cli_value, values))


def _build_cell_table(sweep: SweepData) -> Table:
    all_cells = select_table_cells(sweep)
    cells = all_cells[:_MAX_TABLE_ROWS]
    verdicts = [VERDICT_LABELS[cell.verdict] if cell.verdict else MISSING_VALUE for cell in cells]
    columns = [
        *build_cell_columns(cells),
        ("Mean payoff", [f"{cell.mean_payoff:.4g}" for cell in cells]),
        ("Most frequent verdict", verdicts),
    ]
    if note := format_omitted_rows(len(all_cells), len(cells)):
        note += f", in {CELLS_FILENAME}"
    return Table.from_columns(columns, note)
