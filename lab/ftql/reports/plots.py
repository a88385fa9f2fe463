"""The overview figures that `plot()` returns."""

from matplotlib.figure import Figure

from ftql.evaluation.result import RunData
from ftql.plans.data import PlanData
from ftql.reports.charts.base import build_figure
from ftql.reports.charts.nash_conv import build_nash_conv_charts
from ftql.reports.charts.plans import build_bit_width_chart
from ftql.reports.charts.roles import build_role_histories
from ftql.reports.charts.selection import (
    select_measure_charts,
    select_strategy_charts,
    select_success_charts,
)
from ftql.reports.charts.sweep_arrays import build_sweep_arrays
from ftql.reports.charts.time_selection import select_sweep_time_charts
from ftql.sweeps.data import SweepData


def plot_run(run: RunData) -> Figure:
    """Plot the strategies and NashConv against rounds."""
    strategy_charts = select_strategy_charts(run, build_role_histories(run))
    return build_figure([*strategy_charts, *build_nash_conv_charts(run)[:1]])


def plot_sweep(sweep: SweepData) -> Figure:
    """Plot the fraction of stable replicas or, if it is 0 everywhere, the other measures."""
    arrays = build_sweep_arrays(sweep)
    measure_charts = select_measure_charts(arrays)
    if measure_charts and not (arrays.get_measure("converged") > 0).any():
        return build_figure(measure_charts)
    return build_figure(select_success_charts(arrays) or select_sweep_time_charts(sweep))


def plot_plan(plan: PlanData) -> Figure:
    """Plot the plan's metric against the bit width."""
    return build_figure([build_bit_width_chart(plan)])
