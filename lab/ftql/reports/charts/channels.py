"""Charts of channel games: the channels' loads, and the fairness of the payoffs."""

import numpy as np
from matplotlib.axes import Axes

from ftql.evaluation.result import RunData
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import (
    BAND_DESCRIPTION,
    BAND_PERCENTILES,
    add_legend,
    create_integer_locator,
    describe_band,
    get_line_style,
    plot_with_band,
)
from ftql.reports.style import FOREGROUND, SKY_BLUE, escape_label

_BAR_HALF_WIDTH = 0.35
_MAX_FULL_SIZE_CHANNELS = 12  # with more channels, markers and whiskers shrink
_MAX_MARKED_DEVICES = 40
_MAX_TICK_LABEL_LENGTH = 8


def build_load_chart(run: RunData) -> Chart:
    """Chart the expected number of devices on each channel."""
    capacities = np.array(run.game.capacities)
    strategies = np.delete(run.strategies, run.absent_players, axis=0)
    loads = strategies.sum(axis=0) / run.config["population"]  # (replica, channel)
    lower, median, upper = np.percentile(loads, BAND_PERCENTILES, axis=0)
    proportional_loads = capacities / (capacities.sum() or 1) * loads[0].sum()
    has_capacities = run.config["game"] != "trace"  # a trace has a value for each device instead

    def format_channel(position: float, _tick_index: float) -> str:
        if not (0 <= position < len(capacities) and float(position).is_integer()):
            return ""
        name = run.game.action_names[0][int(position)].removeprefix("channel ")
        return escape_label(name, _MAX_TICK_LABEL_LENGTH)

    def draw(axes: Axes) -> None:
        channels = np.arange(len(capacities))
        scale = min(1, _MAX_FULL_SIZE_CHANNELS / len(channels))
        # One step patch draws all bars, since there may be thousands.
        edges = np.add.outer(channels, [-_BAR_HALF_WIDTH, _BAR_HALF_WIDTH]).ravel()
        heights = np.column_stack([median, np.zeros_like(median)]).ravel()[:-1]
        bars = axes.stairs(heights, edges, fill=True, color=SKY_BLUE)
        if len(loads) > 1:
            axes.vlines(channels, lower, upper, color=FOREGROUND, linewidth=scale)
        if has_capacities:
            (markers,) = axes.plot(
                channels,
                proportional_loads,
                "D",
                color=FOREGROUND,
                markerfacecolor="white",
                markersize=1.5 + 3 * scale,
                markeredgewidth=0.7,
            )
            add_legend(axes, [(bars, "load"), (markers, "in proportion to capacity")])
        axes.set(xlabel="Channel", ylabel="Devices", ylim=(0, None))
        axes.xaxis.set_major_locator(create_integer_locator())
        axes.xaxis.set_major_formatter(format_channel)
        axes.grid(False, axis="x")

    caption = "The expected number of devices on each channel, under the final strategies."
    if len(loads) > 1:
        caption += (
            f" Bars are medians of {len(loads):,} replicas; whiskers span {BAND_DESCRIPTION}."
        )
    return Chart("loads", "Channel loads", caption, draw)


def build_fairness_chart(run: RunData) -> Chart:
    """Chart the devices' mean payoffs in ascending order."""
    sorted_payoffs = np.sort(run.mean_payoffs, axis=0).T  # (replica, rank)
    replica_count, device_count = sorted_payoffs.shape

    def draw(axes: Axes) -> None:
        ranks = np.arange(1, device_count + 1)
        marker = "o" if device_count <= _MAX_MARKED_DEVICES else ""
        line = plot_with_band(axes, ranks, sorted_payoffs, marker=marker, **get_line_style(0))
        mean = axes.axhline(sorted_payoffs.mean(), color=FOREGROUND, linewidth=0.7, linestyle="--")
        axes.set(xlabel="Devices by mean payoff", ylabel="Mean payoff per round")
        max_payoff = sorted_payoffs.max()
        axes.set_ylim(min(0, sorted_payoffs.min()), 1.12 * max_payoff if max_payoff > 0 else 1)
        axes.xaxis.set_major_locator(create_integer_locator())
        label = "devices" if run.fairness is None else f"Jain's index {run.fairness:.3f}"
        add_legend(axes, [(line, label), (mean, "equal payoffs")])

    caption = "Each device's mean payoff over the run. Jain's index is 1 if all are equal."
    return Chart("fairness", "Fairness", caption + describe_band(replica_count), draw)
