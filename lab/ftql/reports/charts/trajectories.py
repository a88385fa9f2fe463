"""Charts of trajectories in strategy space: a 2×2 game's unit square, or a 3-action simplex."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ftql.evaluation.result import BoolArray, FloatArray, IntArray
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import LegendEntries, add_legend, highlight_points
from ftql.reports.charts.roles import UNSTABLE, RoleHistory, rank_outcomes
from ftql.reports.charts.simplex import (
    SIMPLEX_VERTICES,
    draw_replicator_orbits,
    draw_simplex,
    find_orbit_center,
)
from ftql.reports.style import BLUE, COLORS, FOREGROUND, GREY, VERMILION
from ftql_games.table import TableGame
lazy from ftql_games.analysis import analyze

_MAX_TRAJECTORIES = 20
_MAX_JOINED_DISTANCE = 0.1  # between consecutive snapshots, in a triangle with sides of 1
_MAX_LONG_STEP_COUNT = 10  # a trajectory with more is aliased
_ALIASED_CAPTION = (
    "The snapshots of replica 0. Distant ones are not joined, since the strategy moves faster"
    " than they are taken."
)
_ORBIT_CAPTION = (
    "Dashed curves are the closed orbits of the replicator dynamics: in continuous time, for"
    " players that start alike. A learner's orbit does not close. Each finite step follows a"
    " tangent and ends on an outer orbit, so the replicator learner spirals outwards, more slowly"
    " with a smaller step. Noisy feedback, or unequal starts, also move play between orbits."
)
_ARROW_POSITIONS = np.linspace(0.05, 0.95, 10)


def build_phase_portrait(
    row: RoleHistory, column: RoleHistory, payoffs: list[list[list[float]]] | None
) -> Chart:
    """Chart both roles' probabilities of action 0 against each other.

    Args:
        payoffs: The table, indexed by player, row and column. Without it, the chart shows neither
            equilibria nor the replicator dynamics.
    """
    points = np.stack([role.trajectories[:_MAX_TRAJECTORIES, :, 0] for role in (row, column)], -1)
    profile_indices = 2 * row.tracked_outcomes + column.tracked_outcomes
    outcomes = np.where(row.tracked_outcomes == UNSTABLE, UNSTABLE, profile_indices)

    def draw(axes: Axes) -> None:
        legend_entries = _plot_trajectories(axes, points, outcomes)
        if payoffs is not None:
            table = np.array(payoffs, np.float64)
            _plot_replicator_field(axes, table)
            if equilibria := _find_equilibrium_points(table):
                legend_entries.append((highlight_points(axes, equilibria), "equilibrium"))
        for axis, role in (("x", row), ("y", column)):
            label = role.format_probability_label(0)
            axes.set(**{f"{axis}label": label, f"{axis}ticks": [0, 0.5, 1]})
        axes.set(xlim=(-0.06, 1.06), ylim=(-0.06, 1.06), box_aspect=1)
        axes.grid(False)
        add_legend(axes, legend_entries)

    caption = _format_caption(points, outcomes)
    if payoffs is not None:
        caption += " Grey arrows follow the replicator dynamics, for comparison."
    return Chart("phase", "Phase portrait", caption, draw)


def _find_equilibrium_points(table: FloatArray) -> list[tuple[float, float]]:
    """Return both players' probabilities of action 0 in each extreme equilibrium."""
    equilibria = analyze(TableGame(table, "phase portrait")).mixed_equilibria
    return [(row_strategy[0], column_strategy[0]) for row_strategy, column_strategy in equilibria]


def _plot_replicator_field(axes: Axes, table: FloatArray) -> None:
    x, y = np.meshgrid(_ARROW_POSITIONS, _ARROW_POSITIONS)
    # The payoff of action 0 minus that of action 1, indexed by the opponent's action.
    row_gains = table[0, 0] - table[0, 1]
    column_gains = table[1, :, 0] - table[1, :, 1]
    dx = x * (1 - x) * (row_gains[0] * y + row_gains[1] * (1 - y))
    dy = y * (1 - y) * (column_gains[0] * x + column_gains[1] * (1 - x))
    speed = np.hypot(dx, dy)
    is_moving = speed > 0
    directions = np.array([dx[is_moving], dy[is_moving]]) / speed[is_moving]
    axes.quiver(
        x[is_moving], y[is_moving], *directions, color="silver", pivot="mid", scale=20, width=0.005
    )


def build_simplex_chart(role: RoleHistory, payoffs: list[list[list[float]]] | None) -> Chart:
    """Chart the trajectories of a role that has three actions.

    Args:
        payoffs: As for `build_phase_portrait`. Rock-paper-scissors gets the replicator orbits.
    """
    points = role.trajectories[:_MAX_TRAJECTORIES] @ SIMPLEX_VERTICES
    orbit_center = find_orbit_center(payoffs)
    is_long_step = np.linalg.norm(np.diff(points[0], axis=0), axis=1) > _MAX_JOINED_DISTANCE
    is_aliased = (
        not rank_outcomes(role.tracked_outcomes) and is_long_step.sum() > _MAX_LONG_STEP_COUNT
    )

    def draw(axes: Axes) -> None:
        draw_simplex(axes, role.action_names)
        if is_aliased:
            legend_entries = _plot_aliased_trajectory(axes, points[0], is_long_step)
        else:
            legend_entries = _plot_trajectories(axes, points, role.tracked_outcomes)
        if orbit_center is not None:
            draw_replicator_orbits(axes, orbit_center)
        if not role.is_first_replica_stable:
            x, y = role.frequencies @ SIMPLEX_VERTICES
            (marker,) = axes.plot(x, y, "X", color=VERMILION, markersize=6, markeredgewidth=0)
            legend_entries.append((marker, "frequencies"))
        add_legend(axes, legend_entries)

    caption = _ALIASED_CAPTION if is_aliased else _format_caption(points, role.tracked_outcomes)
    caption += " Each vertex is a pure strategy."
    if orbit_center is not None:
        caption += f" {_ORBIT_CAPTION}"
    return Chart(f"simplex-{role.index}", f"Simplex of {role.name}", caption, draw)


def _plot_aliased_trajectory(
    axes: Axes, points: FloatArray, is_long_step: BoolArray
) -> LegendEntries:
    """Plot `points`, shape (snapshot, 2), without the chords that would cross a cycle."""
    segments = np.stack([points[:-1], points[1:]], axis=1)[~is_long_step]
    axes.add_collection(LineCollection(list(segments), colors=BLUE, linewidths=1.1))
    axes.plot(*points.T, "o", color=BLUE, markersize=2)
    return _plot_endpoints(axes, points[None])


def _plot_trajectories(axes: Axes, points: FloatArray, outcomes: IntArray) -> LegendEntries:
    """Plot `points`, shape (replica, snapshot, 2), colored by outcome, with replica 0 in bold."""
    ranked_outcomes = rank_outcomes(outcomes)
    color_by_outcome = dict(zip(ranked_outcomes, COLORS, strict=False))
    color_by_outcome[UNSTABLE] = GREY if ranked_outcomes else BLUE
    colors = [color_by_outcome[outcome] for outcome in outcomes[: len(points)]]
    opacity = 0.45 if ranked_outcomes else 0.12  # cycles would otherwise fill the plane
    axes.add_collection(
        LineCollection(list(points[1:]), colors=colors[1:], linewidths=0.6, alpha=opacity)
    )
    axes.plot(*points[0].T, color=colors[0], linewidth=1.1, solid_joinstyle="round")
    return _plot_endpoints(axes, points)


def _plot_endpoints(axes: Axes, points: FloatArray) -> LegendEntries:
    (start,) = axes.plot(
        *points[0, 0], "s", color=FOREGROUND, markerfacecolor="white", markersize=4
    )
    (end,) = axes.plot(*points[:, -1].T, "o", color=FOREGROUND, markersize=3)
    return [(start, "start"), (end, "end")]


def _format_caption(points: FloatArray, outcomes: IntArray) -> str:
    replica_count, snapshot_count, _ = points.shape
    if replica_count == 1:
        return f"The trajectory through {snapshot_count} snapshots."
    caption = f"The trajectories of {replica_count} replicas through {snapshot_count} snapshots"
    if len(set(outcomes[:replica_count])) > 1:
        caption += ", colored by outcome"
    return f"{caption}; replica 0 is bold."
