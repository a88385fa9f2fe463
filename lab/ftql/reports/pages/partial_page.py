"""The report of a run that is in progress, or that was interrupted."""

from dataclasses import replace

from ftql.evaluation.partial_result import PartialResult
from ftql.reports.charts.channels import build_fairness_chart, build_load_chart
from ftql.reports.charts.roles import build_role_histories
from ftql.reports.charts.selection import select_frequency_charts
from ftql.reports.charts.time_selection import select_run_time_charts
from ftql.reports.pages.page import Page, Section, build_rerun_section
from ftql.reports.pages.run_page import build_key_figures
from ftql.reports.text.conditions import format_subtitle
from ftql.reports.text.formatting import format_count, format_top_actions
from ftql.reports.text.table import Table, format_omitted_rows

_MAX_LISTED_PLAYERS = 100


def build_partial_page(partial: PartialResult, config_text: str) -> Page:
    """Build the report. `config_text` is the content of the run's config file."""
    run = partial.run
    recent_rounds = f"rounds {partial.recent_start_round + 1:,} to {partial.completed_rounds:,}"
    sections = []
    if run.game.capacities:
        caption = f"The number of devices on each channel, from the play of {recent_rounds}."
        load_chart = replace(build_load_chart(run), caption=caption)
        sections.append(Section("Channels", charts=[load_chart, build_fairness_chart(run)]))
    sections += [
        Section(
            "Play",
            text=f"Recent play, and the played NashConv, cover {recent_rounds}.",
            charts=select_frequency_charts(build_role_histories(run)),
            tables=[_build_play_table(partial)],
        ),
        Section("Over time", charts=select_run_time_charts(run)),
        build_rerun_section(config_text, "run"),
    ]
    players = format_count(len(run.frequencies), "player")
    return Page(
        title=f"{run.game.title} (partial)",
        subtitle=format_subtitle(f"Played over sockets: {players}", run.config),
        conclusion=(
            f"This report is partial: it covers {partial.completed_rounds:,} of"
            f" {format_count(run.config['rounds'], 'round')}. The run is in progress, or was"
            " interrupted and can be resumed. There is no verdict until the agents have reported"
            " their strategies."
        ),
        key_figures=build_key_figures(run),
        sections=sections,
        is_partial=True,
    )


def _build_play_table(partial: PartialResult) -> Table:
    run = partial.run
    player_count = len(run.frequencies)
    rows = [
        [
            run.game.player_names[player],
            format_top_actions(run.strategies[player][0], run.game.action_names[player]),
            format_top_actions(run.frequencies[player][0], run.game.action_names[player]),
            f"{run.mean_payoffs[player].mean():.5g}",
        ]
        for player in range(min(player_count, _MAX_LISTED_PLAYERS))
    ]
    suffix = " in replica 0" if run.config["replicas"] > 1 else ""
    header = ["Player", f"Recent play{suffix}", f"All play{suffix}", "Mean payoff"]
    return Table(rows, header, format_omitted_rows(player_count, len(rows)))
