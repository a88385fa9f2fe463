"""The basin map of a 2×2 game: each initial strategy profile, colored by its outcome."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from ftql.evaluation.result import FloatArray, RunData
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import LegendEntries, add_legend
from ftql.reports.charts.roles import UNSTABLE, RoleHistory, is_two_by_two, rank_outcomes
from ftql.reports.style import COLORS, escape_label
from ftql.reports.text.formatting import format_count, format_percent

_UNSTABLE_COLOR = "silver"
_MAX_POINTS = 10_000
_TOTAL_MARKER_AREA = 9000  # in points squared: about a third of the axes
_MAX_MARKER_AREA = 16
_MAX_ACTION_NAME_LENGTH = 12


def build_basin_charts(run: RunData, roles: list[RoleHistory]) -> list[Chart]:
    """Return the basin map, if the game is 2×2 and its replicas have different starts."""
    if not is_two_by_two(roles) or run.initial_strategies is None or run.stable is None:
        return []
    row, column = roles
    first_members = run.initial_strategies[:: run.config["population"]]
    points = np.stack([strategies[:, 0] for strategies in first_members], axis=1)
    outcomes = np.where(run.stable, 2 * row.outcomes + column.outcomes, UNSTABLE)
    is_grid = run.config["init"] == "grid"

    def draw(axes: Axes) -> None:
        color_by_outcome = dict(zip(rank_outcomes(outcomes), COLORS, strict=False))
        if (outcomes == UNSTABLE).any():
            color_by_outcome[UNSTABLE] = _UNSTABLE_COLOR
        colors = np.empty((len(outcomes), 3))
        legend_entries: LegendEntries = []
        for outcome, color in color_by_outcome.items():
            colors[outcomes == outcome] = to_rgb(color)
            share = format_percent(float((outcomes == outcome).mean()))
            label = f"{_format_outcome(outcome, row, column)}: {share}"
            legend_entries.append((Patch(color=color), label))
        (_draw_grid if is_grid else _draw_points)(axes, points, colors)
        for axis, role in (("x", row), ("y", column)):
            label = f"{role.format_probability_label(0)} at start"
            axes.set(**{f"{axis}label": label, f"{axis}ticks": [0, 0.5, 1]})
        axes.set(xlim=(0, 1), ylim=(0, 1), box_aspect=1)
        axes.grid(False)
        add_legend(axes, legend_entries)

    replicas = format_count(len(points) if is_grid else min(len(points), _MAX_POINTS), "replica")
    caption = f"The initial strategies of {replicas}, colored by the pure equilibrium reached."
    return [Chart("basins", "Basins of attraction", caption, draw)]


def _format_outcome(outcome: int, row: RoleHistory, column: RoleHistory) -> str:
    if outcome == UNSTABLE:
        return "none"
    row_action, column_action = divmod(outcome, 2)
    names = (row.action_names[row_action], column.action_names[column_action])
    return f"({', '.join(escape_label(name, _MAX_ACTION_NAME_LENGTH) for name in names)})"


def _draw_grid(axes: Axes, points: FloatArray, colors: FloatArray) -> None:
    """Fill each grid cell with the color of its first replica."""
    resolution = len(np.unique(points[:, 0]))
    cell_count = resolution**2
    x_indices, y_indices = (points[:cell_count] * resolution).astype(int).T
    image = np.ones((resolution, resolution, 3))
    image[y_indices, x_indices] = colors[:cell_count]
    axes.imshow(image, extent=(0, 1, 0, 1), origin="lower", interpolation="none")


def _draw_points(axes: Axes, points: FloatArray, colors: FloatArray) -> None:
    x, y = points[:_MAX_POINTS].T
    area = min(_TOTAL_MARKER_AREA / len(x), _MAX_MARKER_AREA)
    axes.scatter(x, y, s=area, c=colors[:_MAX_POINTS], linewidths=0)
