"""The report of a run."""

from collections import Counter

from ftql.evaluation.result import RunData
from ftql.reports.charts.basins import build_basin_charts
from ftql.reports.charts.channels import build_fairness_chart, build_load_chart
from ftql.reports.charts.nash_conv import build_nash_conv_charts
from ftql.reports.charts.roles import RoleHistory, build_role_histories
from ftql.reports.charts.selection import (
    MAX_INDIVIDUAL_ROLES,
    select_strategy_charts,
    select_trajectory_charts,
)
from ftql.reports.charts.time_selection import select_run_time_charts
from ftql.reports.charts.traffic import build_traffic_chart
from ftql.reports.pages.page import Page, Section, build_rerun_section
from ftql.reports.pages.replay import build_replay
from ftql.reports.text.conclusion import format_conclusion
from ftql.reports.text.conditions import format_subtitle
from ftql.reports.text.run_summary import (
    build_player_table,
    format_run_size,
    iter_outcome_rows,
    iter_traffic_rows,
)
from ftql.reports.text.table import Table, format_omitted_rows
from ftql.reports.text.welfare import format_efficiency
from ftql.storage.run_directory import format_config

_MAX_LISTED_EQUILIBRIA = 8


def build_run_page(run: RunData, config_text: str | None = None) -> Page:
    """Build a run's report. `config_text` is the content of its config file, if it has one."""
    roles = build_role_histories(run)
    sections = []
    if run.game.capacities:
        sections.append(
            Section("Channels", charts=[build_load_chart(run), build_fairness_chart(run)])
        )
    if time_charts := select_run_time_charts(run):
        sections.append(Section("Over time", charts=time_charts))
    strategy_charts = [*select_strategy_charts(run, roles), *select_trajectory_charts(run, roles)]
    sections.append(Section("Strategies", charts=strategy_charts))
    if basin_charts := build_basin_charts(run, roles):
        sections.append(Section("Basins of attraction", charts=basin_charts))
    if equilibrium_table := _build_equilibrium_table(run, roles):
        sections.append(Section("Equilibria reached", tables=[equilibrium_table]))
    details = Table([*iter_outcome_rows(run), *iter_traffic_rows(run), ("Digest", run.digest)])
    command = "run" if run.networked else "simulate"
    sections += [
        Section(
            "Convergence and traffic",
            charts=[*build_nash_conv_charts(run), build_traffic_chart(run)],
        ),
        Section("Details", tables=[details, build_player_table(run)]),
        build_rerun_section(config_text or format_config(run.config), command),
    ]
    mode = "Played over sockets" if run.networked else "Simulated"
    return Page(
        title=run.game.title,
        subtitle=format_subtitle(f"{mode}: {format_run_size(run)}", run.config),
        conclusion=format_conclusion(run),
        key_figures=build_key_figures(run),
        sections=sections,
        replay=build_replay(run, roles),
    )


def build_key_figures(run: RunData) -> dict[str, str]:
    """Format the measures that `run` has, by label."""
    replica_count = run.config["replicas"]
    prefix = "≈" if run.nash_conv_is_estimate else ""
    figures = {}
    if run.played_nash_conv is not None:
        figures["Played NashConv"] = f"{prefix}{run.played_nash_conv:.3g}"
    if run.efficiency is not None:
        figures["Efficiency"] = format_efficiency(run)
    if run.stable is not None:
        figures["Stable replicas"] = f"{run.stable.sum():,} of {replica_count:,}"
    if run.nash_conv is not None:
        figures["Final NashConv"] = f"{prefix}{run.nash_conv:.3g}"
    figures["Feedback bits per replica"] = f"{run.wire.payload_bits_down // replica_count:,}"
    if run.game.capacities and run.fairness is not None:
        figures["Fairness (Jain's index)"] = f"{run.fairness:.3f}"
    else:
        figures["Mean payoff"] = f"{run.mean_payoffs.mean():.4g}"
    if run.collision_rate is not None:
        figures["Collision rate"] = f"{run.collision_rate:.1%}"
    return figures


def _build_equilibrium_table(run: RunData, roles: list[RoleHistory]) -> Table | None:
    """Count the replicas at each equilibrium, if there are several replicas and few roles."""
    is_stable = run.stable
    if is_stable is None or len(is_stable) == 1 or not is_stable.any():
        return None
    if len(roles) > MAX_INDIVIDUAL_ROLES:
        return None
    profiles = Counter(zip(*(role.outcomes[is_stable].tolist() for role in roles), strict=True))
    rows = []
    for profile, replica_count in profiles.most_common(_MAX_LISTED_EQUILIBRIA):
        actions = (role.action_names[action] for role, action in zip(roles, profile, strict=True))
        rows.append([f"{replica_count:,}", *actions])
    header = ["Stable replicas", *(role.name for role in roles)]
    return Table(rows, header, format_omitted_rows(len(profiles), len(rows)))
