"""Charts of a sweep's stable fraction over two axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from matplotlib.ticker import PercentFormatter

from ftql.evaluation.result import FloatArray
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import STABLE_AXIS_LABEL, LegendEntries, add_colorbar, add_legend
from ftql.reports.charts.sweep_arrays import SweepArrays
from ftql.reports.charts.sweep_lines import format_axis_label, set_category_ticks
from ftql.reports.style import FOREGROUND, VERMILION, escape_label
from ftql.reports.text.theorem import THRESHOLD_LABEL

_MAX_ANNOTATED_SIDE_LENGTH = 10  # cells; beyond it, the percentages do not fit
_MIN_LIGHT_CELL_FRACTION = 0.55  # above it, the colormap is light enough for dark text


def build_heatmaps(sweep: SweepArrays) -> list[Chart]:
    """Chart the first two axes, once for each combination of the other axes' values."""
    fixed_axes = sweep.axes[2:]
    charts = []
    for chart_index, indices in enumerate(np.ndindex(sweep.cells.shape[2:])):
        fixed_settings = ", ".join(
            axis.format_assignment(index) for axis, index in zip(fixed_axes, indices, strict=True)
        )
        name = f"heatmap-{chart_index}" if fixed_axes else "heatmap"
        charts.append(_build_heatmap(sweep.select(indices), name, fixed_settings))
    return charts


def _build_heatmap(sweep: SweepArrays, name: str, fixed_settings: str) -> Chart:
    x_axis, y_axis = sweep.axes
    fractions = sweep.get_measure("converged")
    has_threshold = x_axis.is_bit_width and sweep.get_guaranteed_bits().any()

    def draw(axes: Axes) -> None:
        edges = [np.arange(length + 1) - 0.5 for length in fractions.shape]
        image = axes.pcolormesh(*edges, fractions.T, vmin=0, vmax=1)
        if max(fractions.shape) > _MAX_ANNOTATED_SIDE_LENGTH:
            image.set_rasterized(True)
        else:
            image.set(edgecolor="white", linewidth=0.4)
            _annotate_cells(axes, fractions)
        set_category_ticks(axes.xaxis, x_axis)
        set_category_ticks(axes.yaxis, y_axis)
        x_label = format_axis_label(x_axis)
        if fixed_settings:
            x_label += f"\nat {escape_label(fixed_settings, 44)}"
        axes.set(xlabel=x_label, ylabel=format_axis_label(y_axis))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        add_colorbar(axes, image, STABLE_AXIS_LABEL, format=PercentFormatter(1))
        if has_threshold:
            add_legend(axes, _draw_threshold(axes, sweep))

    caption = "The percentage of replicas that ended stable."
    if has_threshold:
        caption += " Cells to the right of the line have the bits that the theorem requires."
    title = f"Success by {x_axis.name} and {y_axis.name}"
    return Chart(name, f"Success at {fixed_settings}" if fixed_settings else title, caption, draw)


def _annotate_cells(axes: Axes, fractions: FloatArray) -> None:
    for (x, y), fraction in np.ndenumerate(fractions):
        color = FOREGROUND if fraction > _MIN_LIGHT_CELL_FRACTION else "white"
        axes.text(x, y, f"{100 * fraction:.0f}", color=color, size=6.5, ha="center", va="center")


def _draw_threshold(axes: Axes, sweep: SweepArrays) -> LegendEntries:
    """Draw a line in each row, to the left of the first bit width that the theorem covers."""
    required_bits = sweep.get_guaranteed_bits().max(axis=0)
    edges = np.searchsorted(sweep.axes[0].values, required_bits) - 0.5
    segments = [
        [(x, row - 0.5), (x, row + 0.5)] for row, x in enumerate(edges) if required_bits[row]
    ]
    lines = LineCollection(segments, colors=VERMILION, linewidths=1.6, clip_on=False)
    lines.set_path_effects([withStroke(linewidth=3, foreground="white")])
    return [(axes.add_collection(lines, autolim=False), THRESHOLD_LABEL)]
