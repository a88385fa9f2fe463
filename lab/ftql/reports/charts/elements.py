"""Legends, scales, bands and markers that several charts share."""

import math
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator, PercentFormatter
from numpy.typing import ArrayLike

from ftql.evaluation.result import FloatArray
from ftql.reports.style import BAND_OPACITY, COLORS, FOREGROUND, LINE_STYLES

type LegendEntries = list[tuple[Artist, str]]

BAND_PERCENTILES = (10, 50, 90)  # a band's lower edge, its median and its upper edge
BAND_DESCRIPTION = "the 10th to the 90th percentile"
BITS_AXIS_LABEL = "Bits per payoff"
STABLE_AXIS_LABEL = "Stable replicas"
_MAX_DECADES = 12
_MAX_LOG_TICK_INTERVALS = 6
_AXIS_MARGIN = 0.03
_LEGEND_WIDTH_CHARACTERS = 56
_LEGEND_HANDLE_CHARACTERS = 7


def add_legend(axes: Axes, entries: LegendEntries) -> None:
    """Add a legend above the axes, with as many columns as fit the figure's width."""
    if not entries:
        return
    handles, labels = zip(*entries, strict=True)
    widths = sorted((len(label) + _LEGEND_HANDLE_CHARACTERS for label in labels), reverse=True)
    column_count = int(np.searchsorted(np.cumsum(widths), _LEGEND_WIDTH_CHARACTERS, "right"))
    row_count = math.ceil(len(labels) / max(column_count, 1))
    axes.legend(
        handles,
        labels,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=math.ceil(len(labels) / row_count),
        borderaxespad=0,
    )


def add_colorbar(axes: Axes, image: ScalarMappable, label: str, **options: Any) -> None:
    """Add a colorbar for `image`. `options` are passed to `Figure.colorbar`."""
    colorbar = axes.figure.colorbar(image, ax=axes, label=label, pad=0.03, aspect=25, **options)
    colorbar.ax.spines[:].set_visible(False)
    axes.grid(False)


def get_line_style(line_index: int) -> dict[str, Any]:
    """Return the color and dash pattern of a chart's line, as keywords for `Axes.plot`."""
    return {"color": COLORS[line_index], "linestyle": LINE_STYLES[line_index]}


def highlight_points(axes: Axes, points: ArrayLike, color: str = FOREGROUND) -> Artist:
    """Draw a hollow circle around each of `points`, whose shape is (point, 2)."""
    x, y = np.transpose(points)
    (markers,) = axes.plot(
        x, y, "o", color=color, markersize=10, fillstyle="none", markeredgewidth=0.9, clip_on=False
    )
    return markers


def plot_with_band(
    axes: Axes,
    x: ArrayLike,
    samples: FloatArray,
    line_values: FloatArray | None = None,
    **line_style: Any,
) -> Artist:
    """Plot a line inside a band of percentiles.

    Args:
        x: Shape (point,).
        samples: Shape (sample, point). A single sample gets no band.
        line_values: Shape (point,). The default is the median of `samples`.
        line_style: Keywords for `Axes.plot`, including `color`.
    """
    lower, median, upper = np.percentile(samples, BAND_PERCENTILES, axis=0)
    if len(samples) > 1:
        fill_band(axes, x, (lower, upper), line_style["color"])
    (line,) = axes.plot(x, median if line_values is None else line_values, **line_style)
    return line


def fill_band(axes: Axes, x: ArrayLike, bounds: tuple[ArrayLike, ArrayLike], color: str) -> None:
    """Shade the area between the lower and the upper of `bounds`."""
    axes.fill_between(x, *bounds, color=color, alpha=BAND_OPACITY, linewidth=0)


def describe_band(replica_count: int) -> str:
    """Return a caption's sentence for `plot_with_band`, with a leading space, or ""."""
    if replica_count == 1:
        return ""
    return (
        f" The line is the median of {replica_count:,} replicas; the band spans {BAND_DESCRIPTION}."
    )


def set_symlog_scale(axes: Axes, axis_name: Literal["x", "y"], values: ArrayLike) -> None:
    """Fit a logarithmic scale to non-negative `values`. It is linear near 0, so zeros show."""
    points = np.asarray(values, np.float64)
    positive = points[points > 0] if (points > 0).any() else np.ones(1)
    max_exponent = math.ceil(math.log10(positive.max()))
    min_exponent = max(math.floor(math.log10(positive.min())), max_exponent - _MAX_DECADES)
    tick_stride = max(1, math.ceil((max_exponent - min_exponent) / _MAX_LOG_TICK_INTERVALS))
    linear_threshold = 10.0**min_exponent

    set_scale = axes.set_xscale if axis_name == "x" else axes.set_yscale
    set_scale("symlog", linthresh=linear_threshold, linscale=0.6 * tick_stride)
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    exponents = range(min_exponent, max_exponent + 2, tick_stride)
    axis.set_major_locator(FixedLocator([0, *(10.0**exponent for exponent in exponents)]))
    axis.set_minor_locator(NullLocator())

    lower = 0 if points.min() < linear_threshold else linear_threshold
    upper = max(positive.max(), 10 * linear_threshold)  # at least two ticks
    transform = axis.get_transform()
    start, end = transform.transform([lower, upper])
    margin = _AXIS_MARGIN * (end - start)
    limits = transform.inverted().transform([start - margin, end + margin])
    axes.set(**{f"{axis_name}lim": tuple(limits)})


def set_round_axis(axes: Axes, rounds: ArrayLike) -> None:
    """Configure the horizontal axis for the round numbers `rounds`."""
    axes.set_xlabel("Round")
    set_symlog_scale(axes, "x", rounds)


def set_fraction_axis(axes: Axes, label: str = STABLE_AXIS_LABEL) -> None:
    """Configure the vertical axis for a fraction, shown as a percentage."""
    axes.set(ylabel=label, ylim=(-0.04, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def create_integer_locator() -> MaxNLocator:
    """Create a locator that puts ticks only at integers."""
    return MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
