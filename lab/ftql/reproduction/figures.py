"""Rendering of a claim's chart to files."""

from itertools import cycle
from pathlib import Path

from ftql.reports.style import GREY, LINE_STYLES, create_figure, save_figure, use_style
from ftql.reproduction.data import LineChartSpec

_REFERENCE_LINE_STYLES = ("dotted", "solid")


def save_chart(chart: LineChartSpec, directory: Path, name: str) -> list[Path]:
    """Save `chart` in every figure format, with the stem `name`, and return the paths."""
    with use_style():
        figure = create_figure(height=3.0)
        axes = figure.add_subplot(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
        for (label, line), style in zip(chart.lines.items(), cycle(LINE_STYLES), strict=False):
            axes.plot(*line, label=label, linestyle=style)
        reference_styles = cycle(_REFERENCE_LINE_STYLES)
        for label, line in chart.reference_lines.items():
            style = next(reference_styles)
            axes.plot(*line, label=label, linestyle=style, color=GREY, linewidth=0.9)
        if chart.log_y:
            axes.set_yscale("log")
        if chart.log_x:
            axes.set_xscale("log")
            axes.tick_params("x", which="minor", labelbottom=False)  # minor labels would overlap
        else:
            axes.locator_params("x", steps=[1, 2, 5, 10])  # avoids ticks at fractional rounds
        figure.legend(loc="outside lower center", ncols=2)
    return save_figure(figure, directory, name)
