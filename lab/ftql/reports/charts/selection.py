"""Selection of the charts that suit a run's game or a sweep's axes."""

import math

import numpy as np

from ftql.evaluation.result import RunData
from ftql.reports.charts.base import Chart
from ftql.reports.charts.roles import RoleHistory, is_two_by_two
from ftql.reports.charts.simplex import build_frequency_path_chart
from ftql.reports.charts.strategies import build_player_heatmap, build_strategy_chart
from ftql.reports.charts.sweep_arrays import SweepArrays
from ftql.reports.charts.sweep_heatmaps import build_heatmaps
from ftql.reports.charts.sweep_lines import (
    MEASURE_SPECS,
    build_marginal_chart,
    build_measure_chart,
    build_success_chart,
)
from ftql.reports.charts.trajectories import build_phase_portrait, build_simplex_chart
from ftql.reports.style import COLORS
from ftql_coordinator.metrics.frequency_path import SIMPLEX_ACTION_COUNT

MAX_INDIVIDUAL_ROLES = 4  # with more roles, only the first _SAMPLE_ROLE_COUNT are charted
_SAMPLE_ROLE_COUNT = 2
_MAX_HEATMAP_COUNT = 8


def select_strategy_charts(run: RunData, roles: list[RoleHistory]) -> list[Chart]:
    """Return the charts of strategies over time."""
    charts = [build_strategy_chart(role) for role in _select_roles(roles)]
    if len(run.strategies) > MAX_INDIVIDUAL_ROLES:
        charts.insert(0, build_player_heatmap(run))
    return charts


def select_trajectory_charts(run: RunData, roles: list[RoleHistory]) -> list[Chart]:
    """Return a phase portrait for a 2×2 game, or simplices for each role with three actions."""
    if is_two_by_two(roles):
        return [build_phase_portrait(roles[0], roles[1], run.game.payoffs)]
    simplex_roles = [
        role for role in _select_roles(roles) if len(role.action_names) == SIMPLEX_ACTION_COUNT
    ]
    return [
        *(build_simplex_chart(role, run.game.payoffs) for role in simplex_roles),
        *select_frequency_charts(roles),
    ]


def select_frequency_charts(roles: list[RoleHistory]) -> list[Chart]:
    """Return the path of the frequencies in the simplex, for each role that has one."""
    return [
        build_frequency_path_chart(role) for role in _select_roles(roles) if role.frequency_path
    ]


def _select_roles(roles: list[RoleHistory]) -> list[RoleHistory]:
    return roles if len(roles) <= MAX_INDIVIDUAL_ROLES else roles[:_SAMPLE_ROLE_COUNT]


def select_success_charts(sweep: SweepArrays) -> list[Chart]:
    """Return the charts of the fraction of stable replicas."""
    if np.isnan(sweep.get_measure("converged")).all():
        return []
    shape = sweep.cells.shape
    heatmaps = []
    if len(shape) > 1 and math.prod(shape[2:]) <= _MAX_HEATMAP_COUNT:
        heatmaps = build_heatmaps(sweep)
    if _fits_line_chart(sweep):
        return [build_success_chart(sweep), *heatmaps]
    return [*heatmaps, *(build_marginal_chart(sweep, index) for index in range(len(shape)))]


def select_measure_charts(sweep: SweepArrays) -> list[Chart]:
    """Return a chart for each measure that the cells have, if the axes fit a line chart.

    The frequencies' NashConv is included only if no replica is stable.
    """
    if not _fits_line_chart(sweep):
        return []
    names = [name for name in MEASURE_SPECS if not np.isnan(sweep.get_measure(name)).all()]
    if sweep.get_measure("converged").any():
        names = [name for name in names if name != "frequency_nash_conv"]
    return [build_measure_chart(sweep, name) for name in names]


def _fits_line_chart(sweep: SweepArrays) -> bool:
    """Whether there are at most two axes, and a color for each value of the second."""
    return sweep.cells.ndim <= 2 and math.prod(sweep.cells.shape[1:]) <= len(COLORS)
