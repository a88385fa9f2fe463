"""Charts of strategies over time."""

import numpy as np
from matplotlib.axes import Axes

from ftql.evaluation.result import RunData
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import (
    BAND_DESCRIPTION,
    LegendEntries,
    add_colorbar,
    add_legend,
    create_integer_locator,
    get_line_style,
    plot_with_band,
    set_round_axis,
)
from ftql.reports.charts.roles import UNSTABLE, RoleHistory, rank_outcomes
from ftql.reports.style import COLORS, GREY, escape_label


def build_strategy_chart(role: RoleHistory) -> Chart:
    """Chart a role's action probabilities.

    Replicas with different outcomes are plotted as separate groups, since no replica played
    their average.
    """
    has_several_outcomes = len(set(role.tracked_outcomes)) > 1

    def draw(axes: Axes) -> None:
        plot_lines = _plot_by_outcome if has_several_outcomes else _plot_by_action
        add_legend(axes, plot_lines(axes, role))
        axes.set_ylim(-0.03, 1.03)
        set_round_axis(axes, role.rounds)

    if has_several_outcomes:
        caption = (
            f"The {len(role.trajectories)} replicas are grouped by their final action."
            f" Lines are each group's median; bands span {BAND_DESCRIPTION}."
        )
    else:
        caption = _format_action_caption(role)
    return Chart(f"strategy-{role.index}", f"Strategy of {role.name}", caption, draw)


def _plot_by_action(axes: Axes, role: RoleHistory) -> LegendEntries:
    legend_entries: LegendEntries = []
    for line_index, action in enumerate(_select_plotted_actions(role)):
        probabilities = role.trajectories[:, :, action]
        # Replicas cycle out of phase, so their median is flat: plot replica 0 instead.
        line_values = None if role.is_first_replica_stable else probabilities[0]
        line_style = get_line_style(line_index)
        line = plot_with_band(axes, role.rounds, probabilities, line_values, **line_style)
        legend_entries.append((line, escape_label(role.action_names[action], 18)))
        if not role.is_first_replica_stable:
            axes.plot(
                1.01,  # just beyond the right edge of the axes
                role.frequencies[action],
                "<",
                color=line_style["color"],
                transform=axes.get_yaxis_transform(),
                clip_on=False,
            )
    axes.set_ylabel(f"{escape_label(role.name, 20)}: probability")
    return legend_entries


def _select_plotted_actions(role: RoleHistory) -> list[int]:
    """Select the most probable actions, or one of two whose lines would repeatedly cross."""
    if len(role.action_names) == 2 and not role.is_first_replica_stable:
        return [0]
    trajectories = role.trajectories if role.is_first_replica_stable else role.trajectories[:1]
    scores = trajectories[:, -1].mean(axis=0) + trajectories.mean(axis=(0, 1))
    return sorted(np.argsort(-scores, kind="stable")[: len(COLORS)].tolist())


def _format_action_caption(role: RoleHistory) -> str:
    caption = "Action probabilities over time."
    if len(role.action_names) > len(COLORS):
        caption = (
            f"The {len(COLORS)} most probable of {len(role.action_names):,} actions over time."
        )
    if len(role.trajectories) > 1:
        caption += (
            f" Lines are {'medians' if role.is_first_replica_stable else 'replica 0'};"
            f" bands span {BAND_DESCRIPTION} of {len(role.trajectories)} replicas."
        )
    if not role.is_first_replica_stable:
        caption += " An arrowhead marks an action's frequency of play."
    return caption


def _plot_by_outcome(axes: Axes, role: RoleHistory) -> LegendEntries:
    """Plot the probability of the most frequent final action, for each group of replicas."""
    outcomes = role.tracked_outcomes
    modal_action, *other_actions = rank_outcomes(outcomes)
    modal_name = escape_label(role.action_names[modal_action], 16)
    other_name = "another"
    if len(other_actions) == 1:
        other_name = escape_label(role.action_names[other_actions[0]], 16)
    groups = [
        (f"ended on {modal_name}", outcomes == modal_action, get_line_style(0)),
        (f"on {other_name}", np.isin(outcomes, other_actions), get_line_style(1)),
        ("not stable", outcomes == UNSTABLE, get_line_style(2) | {"color": GREY}),
    ]
    axes.set_ylabel(role.format_probability_label(modal_action))
    legend_entries: LegendEntries = []
    for label, is_member, line_style in groups:
        if is_member.any():
            probabilities = role.trajectories[is_member, :, modal_action]
            line = plot_with_band(axes, role.rounds, probabilities, **line_style)
            legend_entries.append((line, f"{label} ({is_member.sum()})"))
    return legend_entries


def build_player_heatmap(run: RunData) -> Chart:
    """Chart, for every player of replica 0, the probability of its final action over time."""
    rounds = run.history.rounds
    trajectories = [snapshots[0] for snapshots in run.history.strategies]
    probabilities = np.array(
        [trajectory[:, trajectory[-1].argmax()] for trajectory in trajectories]
    )
    probabilities = probabilities[np.argsort(-probabilities.mean(axis=1), kind="stable")]

    def draw(axes: Axes) -> None:
        x_edges = np.concatenate([rounds[:1], (rounds[1:] + rounds[:-1]) / 2, rounds[-1:]])
        y_edges = np.arange(len(probabilities) + 1) + 0.5
        image = axes.pcolormesh(x_edges, y_edges, probabilities, vmin=0, vmax=1, rasterized=True)
        set_round_axis(axes, rounds)
        axes.set(xlim=(0, rounds[-1]), ylabel="Players by final-action probability")
        axes.yaxis.set_major_locator(create_integer_locator())
        add_colorbar(axes, image, "Probability of the final action")

    caption = (
        f"One row for each of the {len(probabilities):,} players of replica 0: the probability,"
        " over time, of the action that is most probable in its final strategy."
    )
    return Chart("players", "All players", caption, draw)
