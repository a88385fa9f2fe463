"""Charts of a sweep's measures along one axis."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from ftql.evaluation.result import FloatArray
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import (
    BITS_AXIS_LABEL,
    LegendEntries,
    add_legend,
    create_integer_locator,
    fill_band,
    get_line_style,
    set_fraction_axis,
    set_symlog_scale,
)
from ftql.reports.charts.sweep_arrays import BITS_AXIS, SweepArrays, SweepAxis
from ftql.reports.charts.thresholds import mark_thresholds
from ftql.reports.style import MARKERS, escape_label
from ftql.sweeps.data import SEED_AXIS
from ftql.sweeps.rows import format_label

_MAX_MARKED_POINTS = 24
_MAX_LABELLED_TICKS = 12
_AXIS_WIDTH_CHARACTERS = 34
_CATEGORY_WIDTH = 0.6  # over which the series at one categorical value are spread
_MIN_LOG_AXIS_RATIO = 50


class MeasureSpec(NamedTuple):
    """How a field of `Cell` is charted."""

    chart_name: str
    title: str
    axis_label: str
    caption: str
    is_logarithmic: bool = True


MEASURE_SPECS = {
    "played_nash_conv": MeasureSpec(
        chart_name="nashconv-played",
        title="Played NashConv",
        axis_label="Played NashConv (payoff units)",
        caption="Of the actions played in the last tenth of the rounds, exploration included.",
    ),
    "frequency_nash_conv": MeasureSpec(
        chart_name="nashconv-frequencies",
        title="NashConv of frequencies",
        axis_label="NashConv of frequencies",
        caption="Of the frequencies of play over all rounds. It can fall while play cycles.",
    ),
    "nash_conv": MeasureSpec(
        chart_name="nashconv",
        title="Final NashConv",
        axis_label="Final NashConv (payoff units)",
        caption="Of the final strategies, averaged over replicas.",
    ),
    "efficiency": MeasureSpec(
        chart_name="efficiency",
        title="Efficiency",
        axis_label="Welfare / optimal welfare",
        caption="Over all rounds, against the best central assignment that knows the means.",
        is_logarithmic=False,
    ),
    "mean_payoff": MeasureSpec(
        chart_name="payoff",
        title="Payoff",
        axis_label="Mean payoff per round",
        caption="Over all rounds, players and replicas.",
        is_logarithmic=False,
    ),
}


def build_success_chart(sweep: SweepArrays) -> Chart:
    """Chart the stable fraction along the first axis, with a line for each value of a second."""
    x_axis = sweep.axes[0]
    intervals = None if x_axis.name == SEED_AXIS else sweep.get_intervals()

    def draw(axes: Axes) -> None:
        add_legend(axes, _plot_series(axes, sweep.axes, sweep.get_measure("converged"), intervals))
        set_fraction_axis(axes)
        if x_axis.is_bit_width:
            mark_thresholds(axes, np.ravel(sweep.get_guaranteed_bits().max(axis=0)).tolist())

    caption = "One point for each seed."
    if intervals is not None:
        caption = f"{'Bands' if x_axis.is_continuous else 'Whiskers'} are 95% Wilson intervals."
    return Chart("success", f"Success against {x_axis.name}", caption, draw)


def build_marginal_chart(sweep: SweepArrays, axis_index: int) -> Chart:
    """Chart the stable fraction along one axis, aggregated over all the other axes."""
    x_axis = sweep.axes[axis_index]
    fractions = np.moveaxis(sweep.get_measure("converged"), axis_index, 0)
    fractions = fractions.reshape(len(x_axis.values), -1)

    def draw(axes: Axes) -> None:
        bounds = np.array([fractions.min(axis=1), fractions.max(axis=1)])
        _plot_series(axes, [x_axis], fractions.mean(axis=1), bounds)
        set_fraction_axis(axes)
        guaranteed_bits = sweep.get_guaranteed_bits()
        if x_axis.is_bit_width and guaranteed_bits.all():
            mark_thresholds(axes, [int(guaranteed_bits.max())])

    caption = (
        f"The mean, minimum and maximum over {fractions.shape[1]:,} settings of the other axes."
    )
    return Chart(f"success-axis-{axis_index}", f"Success against {x_axis.name}", caption, draw)


def build_measure_chart(sweep: SweepArrays, measure_name: str) -> Chart:
    """Chart one of MEASURE_SPECS along the first axis, with a line for each value of a second."""
    spec = MEASURE_SPECS[measure_name]
    values = sweep.get_measure(measure_name)
    if spec.is_logarithmic:
        values = values.clip(min=0)  # a sampled NashConv can be slightly negative

    def draw(axes: Axes) -> None:
        add_legend(axes, _plot_series(axes, sweep.axes, values))
        axes.set_ylabel(spec.axis_label)
        if spec.is_logarithmic:
            set_symlog_scale(axes, "y", values[~np.isnan(values)])

    title = f"{spec.title} against {sweep.axes[0].name}"
    return Chart(spec.chart_name, title, spec.caption, draw)


def _plot_series(
    axes: Axes,
    sweep_axes: Sequence[SweepAxis],
    values: FloatArray,
    bounds: FloatArray | None = None,
) -> LegendEntries:
    """Plot one series for each value of the second of `sweep_axes`, if there is a second.

    Args:
        values: Shape (x,) or (x, series).
        bounds: Shape (2, *values.shape); the lower and upper ends of bands or whiskers.
    """
    x_axis = sweep_axes[0]
    positions = _configure_x_axis(axes, x_axis)
    all_series = values.reshape(len(values), -1).T
    has_few_points = len(positions) <= _MAX_MARKED_POINTS
    legend_entries: LegendEntries = []
    for index, series in enumerate(all_series):
        style = get_line_style(index)
        style["marker"] = MARKERS[index]
        if not x_axis.is_continuous:
            style |= {"linestyle": "", "markersize": 4 if has_few_points else 1.5}
        elif not has_few_points:
            style["marker"] = ""
        x = positions
        if not x_axis.is_numeric:
            x = positions + _CATEGORY_WIDTH * ((index + 0.5) / len(all_series) - 0.5)
        (line,) = axes.plot(x, series, **style)

        if bounds is not None:
            lower, upper = bounds.reshape(2, len(x), -1)[:, :, index]
            if x_axis.is_continuous:
                fill_band(axes, x, (lower, upper), style["color"])
            else:
                axes.vlines(x, lower, upper, color=style["color"], linewidth=0.9)
        if len(sweep_axes) > 1:
            max_length = 44 if len(all_series) < 4 else 30
            label = escape_label(sweep_axes[1].format_assignment(index), max_length)
            legend_entries.append((line, label))
    return legend_entries


def _configure_x_axis(axes: Axes, sweep_axis: SweepAxis) -> FloatArray:
    """Set the label, scale and ticks, and return the x coordinate of each value."""
    axes.set_xlabel(format_axis_label(sweep_axis))
    if not sweep_axis.is_numeric:
        set_category_ticks(axes.xaxis, sweep_axis)
        axes.set_xlim(-0.5, len(sweep_axis.values) - 0.5)
        axes.grid(False, axis="x")
        return np.arange(len(sweep_axis.values), dtype=np.float64)
    x = np.array(sweep_axis.values, np.float64)
    if sweep_axis.name != SEED_AXIS and x[0] >= 0 and _is_geometric(x[x > 0]):
        set_symlog_scale(axes, "x", x)
    elif (x == x.round()).all():
        axes.xaxis.set_major_locator(create_integer_locator())
    return x


def _is_geometric(values: FloatArray) -> bool:
    """Whether ascending positive `values` would cluster at the left end of a linear axis."""
    return bool(
        len(values) > 2
        and values[-1] >= _MIN_LOG_AXIS_RATIO * values[0]
        and np.median(values) < values[-1] / 4
    )


def format_axis_label(sweep_axis: SweepAxis) -> str:
    """Format the label of a chart's axis."""
    return BITS_AXIS_LABEL if sweep_axis.name == BITS_AXIS else escape_label(sweep_axis.name, 36)


def set_category_ticks(axis: Axis, sweep_axis: SweepAxis) -> None:
    """Label position i with value i of `sweep_axis`, skipping values if there are many."""
    value_count = len(sweep_axis.values)
    positions = range(0, value_count, math.ceil(value_count / _MAX_LABELLED_TICKS))
    labels = [escape_label(format_label(sweep_axis.values[index]), 18) for index in positions]
    axis.set_ticks(positions, labels)
    if axis is axis.axes.xaxis and len(labels) * max(map(len, labels)) > _AXIS_WIDTH_CHARACTERS:
        axis.set_ticklabels(labels, rotation=30, ha="right", rotation_mode="anchor")
