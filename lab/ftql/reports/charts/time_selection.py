"""Selection of the charts over time that suit a run or a sweep."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ftql.evaluation.curves import Curve
from ftql.evaluation.result import RunData
from ftql.evaluation.welfare import RECOVERY_EFFICIENCY
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import add_legend, set_symlog_scale
from ftql.reports.charts.time_curves import (
    CURVE_SPECS,
    Series,
    build_curve_chart,
    describe_confidence_band,
    plot_curve,
)
from ftql.reports.style import COLORS, FOREGROUND, escape_label
from ftql.sweeps.cell import Cell
from ftql.sweeps.data import SweepData, pool_seeds
from ftql.sweeps.rows import format_label

_MAX_OVERLAID_CELLS = 8
_MAX_CELL_LABEL_LENGTH = 44
_MAX_CHARTED_EFFICIENCY = 1.15  # a short interval can exceed the expected optimum by chance
_RELATIVE_TOLERANCE = 1e-9
_ZERO_REGRET_NOTE = (
    "All play had the optimal welfare, as in any constant-sum game, so its regret is not shown;"
    " --measures adds each player's external regret."
)


def select_run_time_charts(run: RunData) -> list[Chart]:
    """Return a chart for each of the run's curves, and one of the recovery from its events."""
    event_rounds = [recovery.round for recovery in run.recoveries or ()]
    charts = []
    for name in _select_curve_names([run.curves]):
        if name not in run.curves or (name == "fairness" and not run.game.capacities):
            continue
        references = {}
        if name == "welfare":
            references = _get_references([run.curves], run.optimal_welfare_is_bound)
        series = [Series("played" if references else "", run.curves[name])]
        charts.append(
            build_curve_chart(name, series, references=references, event_rounds=event_rounds)
        )
    if event_rounds and "efficiency" in run.curves:
        charts.insert(0, _build_recovery_chart(run.curves["efficiency"], event_rounds))
    return charts


def select_sweep_time_charts(sweep: SweepData) -> list[Chart]:
    """Return a chart for each curve that the cells have, with a line for each cell."""
    pooled = pool_seeds(sweep)
    all_cells = [cell for cell in pooled.cells if cell.curves]
    if not all_cells:
        return []
    line_count = min(len(all_cells), _MAX_OVERLAID_CELLS)
    indices = np.linspace(0, len(all_cells) - 1, line_count).round().astype(int)
    cells = [all_cells[index] for index in indices]
    note = ""
    if len(cells) < len(all_cells):
        note = f"It shows {len(cells)} of {len(all_cells):,} settings; curves.csv has all."
    axis_names = [name for name, values in pooled.axes.items() if len(values) > 1] or [*pooled.axes]

    charts = []
    curve_names = _select_curve_names([cell.curves for cell in cells])
    if "regret" not in curve_names and "external_regret" not in cells[0].curves:
        note = f"{note} {_ZERO_REGRET_NOTE}".strip()
    for name in curve_names:
        series = [
            Series(_format_cell_label(cell, axis_names), cell.curves[name])
            for cell in cells
            if name in cell.curves
        ]
        references = {}
        if name == "welfare":
            is_bound = any(cell.optimal_welfare_is_bound for cell in cells)
            references = _get_references([cell.curves for cell in cells], is_bound)
        if series:
            charts.append(build_curve_chart(name, series, references=references, note=note))
    return charts


def _select_curve_names(runs: Sequence[Mapping[str, Curve]]) -> list[str]:
    """Omit the welfare regret if it is 0 in all `runs`, as in any constant-sum game."""
    omits_regret = all(map(_has_zero_regret, runs))
    return [name for name in CURVE_SPECS if not (name == "regret" and omits_regret)]


def _has_zero_regret(curves: Mapping[str, Curve]) -> bool:
    """Return whether the play had the optimal welfare throughout, to within rounding error."""
    if "regret" not in curves:
        return False
    scale = np.abs(curves["optimal_welfare"].means).max()
    if nash_conv := curves.get("frequency_nash_conv"):  # a zero-sum game's optimum has no scale
        scale += max(nash_conv.means)
    regret = curves["regret"]
    return bool((np.abs(regret.means) / regret.rounds).max() <= _RELATIVE_TOLERANCE * scale)


def _format_cell_label(cell: Cell, axis_names: Sequence[str]) -> str:
    """Join the varied values. A learner's or quantizer's name needs no prefix."""
    parts = [
        format_label(cell.varied[name])
        if name in ("learner", "quantizer")
        else f"{name} = {format_label(cell.varied[name])}"
        for name in axis_names
    ]
    return escape_label(", ".join(parts), _MAX_CELL_LABEL_LENGTH)


def _get_references(runs: Sequence[Mapping[str, Curve]], is_bound: bool) -> dict[str, Series]:
    """Return the optimum and the baseline, each if it is the same in all `runs`."""
    labels = {
        "optimal_welfare": "upper bound" if is_bound else "optimum",
        "random_welfare": "random choice",
    }
    return {
        name: Series(label, runs[0][name])
        for name, label in labels.items()
        if all(name in run and run[name].means == runs[0][name].means for run in runs)
    }


def _build_recovery_chart(efficiency: Curve, event_rounds: Sequence[int]) -> Chart:
    """Chart the efficiency against the rounds since each of the first events."""
    phases = []
    end_rounds = [*event_rounds[1:], efficiency.rounds[-1]]
    for start, end in list(zip(event_rounds, end_rounds, strict=True))[: len(COLORS)]:
        points = slice(*np.searchsorted(efficiency.rounds, [start, end], "right"))
        if rounds := efficiency.rounds[points]:
            curve = Curve(
                rounds=[completed_rounds - start for completed_rounds in rounds],
                means=efficiency.means[points],
                deviations=efficiency.deviations[points],
                replicas=efficiency.replicas,
            )
            phases.append(Series(f"round {start:,}", curve))

    def draw(axes: Axes) -> None:
        entries = [
            (plot_curve(axes, np.array(curve.rounds, np.float64), curve, index), label)
            for index, (label, curve) in enumerate(phases)
        ]
        axes.axhline(RECOVERY_EFFICIENCY, color=FOREGROUND, linewidth=0.7, linestyle="--")
        set_symlog_scale(axes, "x", [1, *(curve.rounds[-1] for _, curve in phases)])
        axes.set(xlabel="Rounds since the event", ylabel="Efficiency")
        axes.set_ylim(0, _MAX_CHARTED_EFFICIENCY)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        add_legend(axes, entries)

    caption = (
        "Welfare as a share of the optimum, after each event. Play has recovered once it stays"
        f" above the dashed line on average. {describe_confidence_band([efficiency])}"
    )
    return Chart("recovery", "Recovery from events", caption.strip(), draw)
