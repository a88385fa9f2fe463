"""The chart type, and the composition of charts into a figure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ftql.reports.style import (
    FIGURE_HEIGHT_INCHES,
    FIGURE_WIDTH_INCHES,
    create_figure,
    escape_label,
    use_style,
)

_MAX_COLUMN_COUNT = 2
_MAX_TITLE_LENGTH = 48
_TITLE_PADDING_POINTS = 6
_POINTS_PER_INCH = 72


@dataclass(frozen=True)
class Chart:
    """A chart that has not been drawn yet.

    Attributes:
        name: The stem of its filenames. It never contains user-supplied text.
        draw: Draws the chart on empty axes.
    """

    name: str
    title: str
    caption: str
    draw: Callable[[Axes], None]


def build_figure(charts: Sequence[Chart]) -> Figure:
    """Draw `charts` in a grid with two columns. A single chart gets no title."""
    column_count = min(len(charts), _MAX_COLUMN_COUNT)
    row_count = math.ceil(len(charts) / column_count)
    with use_style():
        figure = create_figure(FIGURE_WIDTH_INCHES * column_count, FIGURE_HEIGHT_INCHES * row_count)
        for position, chart in enumerate(charts, start=1):
            axes = figure.add_subplot(row_count, column_count, position)
            chart.draw(axes)
            if len(charts) > 1:
                padding = _TITLE_PADDING_POINTS + _get_legend_height_points(axes)
                axes.set_title(escape_label(chart.title, _MAX_TITLE_LENGTH), y=1, pad=padding)
    return figure


def _get_legend_height_points(axes: Axes) -> float:
    legend = axes.get_legend()
    if legend is None:
        return 0
    return legend.get_window_extent().height * _POINTS_PER_INCH / axes.figure.dpi
