"""Charts of a plan's results at each bit width."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ftql.plans.data import BitWidthResult, PlanData
from ftql.plans.metrics import PLAN_METRICS
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import (
    BITS_AXIS_LABEL,
    LegendEntries,
    add_legend,
    highlight_points,
    set_fraction_axis,
)
from ftql.reports.charts.thresholds import mark_thresholds
from ftql.reports.style import BLUE, FOREGROUND, GREEN, GREY, ORANGE, VERMILION, escape_label
from ftql.reports.text.plan_summary import FLOATS_LABEL, get_trials, is_theorem_relevant
from ftql.reports.text.theorem import format_guarantee_caption

_BIT_TICKS = (0.001, 0.01, 0.1, 1, 2, 4, 8, 16, 32)
_WIDE_RANGE_BIT_TICKS = (0.001, 0.01, 0.1, 1, 8)  # fewer, so that their labels do not overlap
_AXIS_MARGIN_FRACTION = 0.07  # of the axis's logarithmic span
_FLOATS_GAP_FRACTION = 0.2
_BASELINE_STYLES = (("D", BLUE), ("s", ORANGE), ("^", FOREGROUND))  # a marker and a color
_MAX_LABELLED_BARS = 6


def build_bit_width_chart(plan: PlanData) -> Chart:
    """Chart the plan's metric against the bit width, with the target and Theorem 1's width."""
    metric = PLAN_METRICS[plan.metric]
    bit_widths = [width.bits for width in plan.widths]
    min_bits = min([1, *bit_widths])
    max_bits = max([2, plan.bits_guaranteed or 1, *bit_widths])
    span = max_bits / min_bits

    def draw(axes: Axes) -> None:
        target_line = axes.axhline(plan.target, color=GREEN, linewidth=0.9, linestyle=":")
        target_label = f"target, {metric.format_value(plan.target)}"
        legend_entries: LegendEntries = [(target_line, target_label)]
        mark_thresholds(axes, [plan.bits_guaranteed or 0])
        _plot_trials(axes, bit_widths, plan.widths, "o-", BLUE)
        if width := plan.chosen_width:
            marker = highlight_points(axes, [(width.bits, width.value)], VERMILION)
            legend_entries.append((marker, "fewest bits"))
        for (learner, trial), style in zip(plan.baselines.items(), cycle(_BASELINE_STYLES)):
            marker = _plot_trials(axes, [trial.bits], [trial], *style)
            legend_entries.append((marker, f"{escape_label(learner)} on ACKs"))

        tick_values = _WIDE_RANGE_BIT_TICKS if min_bits < 1 else _BIT_TICKS
        ticks = {bits: f"{bits:g}" for bits in tick_values if min_bits <= bits <= max_bits}
        if plan.floats:
            floats_position = max_bits * span**_FLOATS_GAP_FRACTION
            ticks[floats_position] = FLOATS_LABEL
            _plot_trials(axes, [floats_position], [plan.floats], "o", GREY)
        axes.set_xscale("log")
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.set_xticks([], minor=True)
        margin = span**_AXIS_MARGIN_FRACTION
        axes.set(xlabel=BITS_AXIS_LABEL, xlim=(min_bits / margin, max(max_bits, *ticks) * margin))
        if metric.is_fraction:
            set_fraction_axis(axes, metric.label)
        else:
            axes.set(ylabel=metric.label, ylim=(0 if metric.is_loss else None, None))
        add_legend(axes, legend_entries)

    sentences = ["Whiskers are 95% confidence intervals."]
    if min_bits < 1:
        sentences.append("A width below 1 is a budget per active round.")
    if plan.baselines:
        sentences.append("The learners on ACKs are sent one bit for each transmission.")
    if is_theorem_relevant(plan):
        sentences.append(format_guarantee_caption([plan.bits_guaranteed]))
    return Chart("success", f"{metric.label} by bit width", " ".join(sentences), draw)


def _plot_trials(
    axes: Axes,
    positions: Sequence[float],
    trials: Sequence[BitWidthResult],
    line_format: str,
    color: str,
) -> Artist:
    values = np.array([trial.value for trial in trials])
    intervals = [trial.value_interval or (trial.value, trial.value) for trial in trials]
    errors = abs(np.reshape(intervals, (-1, 2)).T - values)
    container = axes.errorbar(
        positions, values, errors, fmt=line_format, color=color, elinewidth=0.8, capsize=2
    )
    return container.lines[0]


def build_cost_charts(plan: PlanData) -> list[Chart]:
    """Chart the feedback bits sent until convergence, if two or more bit widths converged."""
    costs = {
        label: trial.median_bits for label, trial in get_trials(plan).items() if trial.median_bits
    }
    if len(costs) < 2:
        return []

    def draw(axes: Axes) -> None:
        colors = [GREY if label == FLOATS_LABEL else BLUE for label in costs]
        bars = axes.bar(list(costs), list(costs.values()), width=0.6, color=colors)
        if len(costs) <= _MAX_LABELLED_BARS:
            axes.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=7)
        axes.set(xlabel=BITS_AXIS_LABEL, ylabel="Feedback bits to converge")
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.grid(False, axis="x")

    caption = (
        "The median payload to all players of a replica, until it became and remained stable."
        " Bit widths at which fewer than half of the replicas converged are omitted."
    )
    return [Chart("cost", "Cost of convergence", caption, draw)]
