"""The triangle of strategies over three actions, and what is drawn in it besides trajectories."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.patches import Polygon

from ftql.evaluation.result import FloatArray
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import add_colorbar
from ftql.reports.charts.roles import RoleHistory
from ftql.reports.style import FOREGROUND, GREY, LIGHT_GREY, escape_label

SIMPLEX_VERTICES = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
_GRID_PROBABILITIES = (0.25, 0.5, 0.75)
_ORBIT_GRID_SIZE = 120  # points along an edge
_ORBIT_POSITIONS = (0.75, 0.55, 0.35, 0.15)  # on the line from the equilibrium to a vertex


def draw_simplex(axes: Axes, action_names: list[str]) -> None:
    """Draw the labelled triangle. A strategy's point in it is `strategy @ SIMPLEX_VERTICES`."""
    for probability, action in product(_GRID_PROBABILITIES, range(len(action_names))):
        other_vertices = np.delete(SIMPLEX_VERTICES, action, axis=0)
        endpoints = probability * SIMPLEX_VERTICES[action] + (1 - probability) * other_vertices
        axes.plot(*endpoints.T, color=LIGHT_GREY, linewidth=0.5, zorder=0)
    axes.add_patch(Polygon(SIMPLEX_VERTICES, fill=False, edgecolor=GREY, linewidth=0.6))
    for name, (x, y) in zip(action_names, SIMPLEX_VERTICES, strict=True):
        label_y = y + 0.07 if y > 0 else -0.08
        axes.text(x, label_y, escape_label(name, 16), ha="center", va="center")
    axes.set(xlim=(-0.2, 1.2), ylim=(-0.12, 1), aspect="equal")
    axes.set_axis_off()


def build_frequency_path_chart(role: RoleHistory) -> Chart:
    """Chart `role.frequency_path`, colored by round."""
    path = role.frequency_path
    assert path is not None
    points = path.frequencies @ SIMPLEX_VERTICES

    def draw(axes: Axes) -> None:
        draw_simplex(axes, role.action_names)
        segments = LineCollection(
            list(np.stack([points[:-1], points[1:]], axis=1)),
            array=path.rounds[1:],
            norm=LogNorm(path.rounds[0], path.rounds[-1]),
            cmap="cividis_r",
            linewidths=1.1,
            capstyle="round",
        )
        axes.add_collection(segments)
        axes.plot(*points[-1], "o", color=FOREGROUND, markersize=4)
        add_colorbar(axes, segments, "Round", shrink=0.7)

    caption = (
        "The share of the rounds so far in which each action was played, in replica 0. The dot"
        " marks the last round. Frequencies that converge stop at a point; those that cycle for"
        " ever, as fictitious play's do in Shapley's game, spiral towards a polygon."
    )
    return Chart(f"frequencies-{role.index}", f"Frequencies of {role.name}", caption, draw)


def find_orbit_center(payoffs: list[list[list[float]]] | None) -> FloatArray | None:
    """Return the interior equilibrium of a symmetric, constant-sum 3×3 game, or else None.

    These games are variants of rock-paper-scissors. `payoffs` is [player][row][column].
    """
    table = np.array(payoffs or [])
    if table.shape != (2, 3, 3):
        return None
    row_payoffs, column_payoffs = table
    advantages = row_payoffs - column_payoffs
    is_symmetric = np.array_equal(row_payoffs, column_payoffs.T)
    tolerance = 1e-9 * np.ptp(table)
    if not is_symmetric or np.ptp(row_payoffs + column_payoffs) > tolerance:
        return None
    # The null vector of the antisymmetric matrix `advantages`.
    weights: FloatArray = np.array([advantages[1, 2], advantages[2, 0], advantages[0, 1]])
    return weights / weights.sum() if (weights > 0).all() or (weights < 0).all() else None


def draw_replicator_orbits(axes: Axes, center: FloatArray) -> None:
    """Draw closed orbits of the replicator dynamics around the result of `find_orbit_center`.

    The dynamics conserve Σ center[a] × log x[a], so the orbits are its level curves.
    """
    first, second = np.triu_indices(_ORBIT_GRID_SIZE, k=1)
    grid = np.column_stack([first + 1, second - first, _ORBIT_GRID_SIZE - second])
    strategies = grid / grid.sum(axis=1, keepdims=True)
    positions = np.array(_ORBIT_POSITIONS)[:, None]
    orbit_starts = (1 - positions) * center + positions * np.eye(3)[center.argmax()]
    x, y = (strategies @ SIMPLEX_VERTICES).T
    axes.tricontour(
        x,
        y,
        np.log(strategies) @ center,
        levels=np.log(orbit_starts) @ center,
        colors=GREY,
        linewidths=0.6,
        linestyles="dashed",
        zorder=1,
    )
