"""Charts of curves over time, for one run or overlaid for a sweep's cells."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ftql.evaluation.curves import Curve
from ftql.evaluation.result import FloatArray
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import (
    LegendEntries,
    add_legend,
    fill_band,
    set_round_axis,
    set_symlog_scale,
)
from ftql.reports.style import COLORS, FOREGROUND, GREY, LINE_STYLES

_MAX_MARKED_EVENTS = 50
_MAX_ROUND_TICK_INTERVALS = 5
# A point is too noisy to set the axis limits if its interval is shorter than both of these.
_MIN_VISIBLE_INTERVAL_SHARE = 0.005  # of the run
_MIN_VISIBLE_REPLICA_ROUNDS = 100
_LIMIT_MARGIN = 0.06
_MIN_RELATIVE_MARGIN = 1e-9  # with less, the values are constant and Matplotlib sets the limits
_REFERENCE_STYLES: dict[str, dict[str, Any]] = {
    "optimal_welfare": {"color": FOREGROUND, "linestyle": "--"},
    "random_welfare": {"color": GREY, "linestyle": ":"},
}


class CurveSpec(NamedTuple):
    """How a curve is charted. An "interval" curve has means over the rounds between points."""

    title: str
    axis_label: str
    caption: str
    kind: Literal["cumulative", "interval", "logarithmic"]
    is_fraction: bool = False


CURVE_SPECS = {
    "regret": CurveSpec(
        title="Regret",
        axis_label="Cumulative welfare regret",
        caption="The total payoff lost against the best central assignment that knows the means.",
        kind="cumulative",
    ),
    "external_regret": CurveSpec(
        title="External regret",
        axis_label="Cumulative external regret",
        caption="What each player's best fixed action would have gained, summed over players.",
        kind="cumulative",
    ),
    "welfare": CurveSpec(
        title="Welfare",
        axis_label="Total payoff per round",
        caption="The players' total payoff, averaged over the rounds between checkpoints.",
        kind="interval",
    ),
    "collision_rate": CurveSpec(
        title="Collisions",
        axis_label="Collided transmissions",
        caption="The share of the transmissions between checkpoints that collided.",
        kind="interval",
        is_fraction=True,
    ),
    "fairness": CurveSpec(
        title="Fairness over time",
        axis_label="Jain's index",
        caption="Jain's index of the players' mean payoffs so far. It is 1 if all are equal.",
        kind="cumulative",
    ),
    "played_nash_conv": CurveSpec(
        title="NashConv of play",
        axis_label="NashConv of play",
        caption="Of the actions played in the last tenth of the rounds so far.",
        kind="logarithmic",
    ),
    "frequency_nash_conv": CurveSpec(
        title="NashConv of frequencies over time",
        axis_label="NashConv of frequencies",
        caption="Of the frequencies of all play so far.",
        kind="logarithmic",
    ),
    "payload_bits_down": CurveSpec(
        title="Bits spent",
        axis_label="Cumulative feedback bits",
        caption="The payload sent to all players of one replica.",
        kind="cumulative",
    ),
}


class Series(NamedTuple):
    """One line of a chart. `label` is escaped already, and is empty for no legend entry."""

    label: str
    curve: Curve


def build_curve_chart(
    name: str,
    series: Sequence[Series],
    *,
    references: Mapping[str, Series] | None = None,
    event_rounds: Sequence[int] = (),
    note: str = "",
) -> Chart:
    """Chart the measure `name` against rounds.

    Args:
        name: A key of CURVE_SPECS.
        series: The lines, each drawn inside its confidence band.
        references: Thin lines, under the keys "optimal_welfare" and "random_welfare".
        event_rounds: Rounds to mark with a vertical line.
        note: A sentence that ends the caption.
    """
    spec = CURVE_SPECS[name]
    curves = [curve for _, curve in series]

    def draw(axes: Axes) -> None:
        entries: LegendEntries = []
        for index, (label, curve) in enumerate(series):
            if spec.kind == "interval" and event_rounds:
                line = plot_curve(axes, *_convert_to_steps(curve), index)  # keeps each drop sharp
            else:
                line = plot_curve(axes, _get_positions(curve, spec), curve, index)
            if label:
                entries.append((line, label))
        for key, (label, curve) in (references or {}).items():
            style = _REFERENCE_STYLES[key]
            steps = axes.stairs(curve.means, [0, *curve.rounds], baseline=None, lw=0.9, **style)
            entries.append((steps, label))
        if spec.kind == "logarithmic":
            set_round_axis(axes, np.concatenate([curve.rounds for curve in curves]))
            set_symlog_scale(axes, "y", np.concatenate([curve.means for curve in curves]).clip(0))
        else:
            reference_curves = [curve for _, curve in (references or {}).values()]
            _set_linear_axes(axes, spec, [*curves, *reference_curves])
        if 0 < len(event_rounds) <= _MAX_MARKED_EVENTS:
            markers = [axes.axvline(event, color=GREY, lw=0.6, zorder=1) for event in event_rounds]
            entries.append((markers[0], "event"))
        axes.set_ylabel(spec.axis_label)
        add_legend(axes, entries)

    caption = " ".join(filter(None, [spec.caption, describe_confidence_band(curves), note]))
    return Chart(f"{name.replace('_', '-')}-rounds", spec.title, caption, draw)


def plot_curve(axes: Axes, positions: FloatArray, curve: Curve, line_index: int) -> Artist:
    """Plot the means of `curve` at the horizontal `positions`, inside their confidence band."""
    cycle, color_index = divmod(line_index, len(COLORS))
    color = COLORS[color_index]
    if band := curve.compute_band():
        fill_band(axes, positions, band, color)
    (line,) = axes.plot(
        positions,
        curve.means,
        color=color,
        linestyle=LINE_STYLES[(color_index + 2 * cycle) % len(LINE_STYLES)],
        marker="o" if len(positions) == 1 else "",
    )
    return line


def describe_confidence_band(curves: Sequence[Curve]) -> str:
    """Return a caption's sentence on the means and their bands, or "" for single replicas."""
    replica_counts = {curve.replicas for curve in curves}
    if replica_counts == {1}:
        return ""
    replicas = f"{min(replica_counts):,}" if len(replica_counts) == 1 else "all"
    return f"Lines are means of {replicas} replicas, inside 95% confidence bands."


def _convert_to_steps(curve: Curve) -> tuple[FloatArray, Curve]:
    """Return positions and a curve with each interval's mean at both of its ends."""
    rounds = np.repeat([0, *curve.rounds], 2)[1:-1]
    return rounds.astype(np.float64), Curve(
        rounds=rounds.tolist(),
        means=np.repeat(curve.means, 2).tolist(),
        deviations=np.repeat(curve.deviations, 2).tolist(),
        replicas=curve.replicas,
    )


def _get_positions(curve: Curve, spec: CurveSpec) -> FloatArray:
    rounds = np.array(curve.rounds, np.float64)
    return rounds - np.diff(rounds, prepend=0) / 2 if spec.kind == "interval" else rounds


def _set_linear_axes(axes: Axes, spec: CurveSpec, curves: Sequence[Curve]) -> None:
    last_round = max(curve.rounds[-1] for curve in curves)
    axes.set(xlabel="Round", xlim=(0, last_round))
    axes.xaxis.set_major_locator(
        MaxNLocator(_MAX_ROUND_TICK_INTERVALS, integer=True, steps=[1, 2, 2.5, 5, 10])
    )
    number_formatter = FuncFormatter(lambda value, position: f"{value:,.10g}".replace("-", "−"))
    axes.xaxis.set_major_formatter(number_formatter)
    percent_formatter = FuncFormatter(lambda value, position: f"{100 * value:.6g}%")
    axes.yaxis.set_major_formatter(percent_formatter if spec.is_fraction else number_formatter)
    if spec.kind == "cumulative":
        if min(min(curve.means) for curve in curves) >= 0:
            axes.set_ylim(0, (1 + _LIMIT_MARGIN) * axes.dataLim.ymax or None)
        return
    values = []
    for curve in curves:
        min_length = min(
            _MIN_VISIBLE_INTERVAL_SHARE * last_round, _MIN_VISIBLE_REPLICA_ROUNDS / curve.replicas
        )
        is_visible = np.diff(curve.rounds, prepend=0) >= min_length
        values += np.compress(is_visible | ~is_visible.any(), curve.means).tolist()
    # The axis starts at 0 unless the payoffs are shifted far from it.
    lowest = (
        min(0, *values) if min(values) <= 2 * np.ptp(values) or spec.is_fraction else min(values)
    )
    margin = _LIMIT_MARGIN * (max(values) - lowest)
    if margin > _MIN_RELATIVE_MARGIN * abs(lowest):
        axes.set_ylim(lowest - margin, max(values) + margin)
