"""Charts of a run's NashConv over time."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from ftql.evaluation.result import FloatArray, RunData
from ftql.evaluation.sent_bits import compute_sent_bits
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import (
    BAND_PERCENTILES,
    describe_band,
    get_line_style,
    plot_with_band,
    set_symlog_scale,
)


def build_nash_conv_charts(run: RunData) -> list[Chart]:
    """Chart NashConv against rounds and against feedback bits, unless the run has none."""
    if run.history.nash_conv is None:
        return []
    nash_conv = run.history.nash_conv.clip(min=0)  # (replica, snapshot)
    rounds = run.history.rounds.astype(np.float64)
    bits = compute_sent_bits(run, rounds)
    unit = "payoff units, estimated" if run.nash_conv_is_estimate else "payoff units"

    def build_draw_function(x: FloatArray, x_label: str) -> Callable[[Axes], None]:
        def draw(axes: Axes) -> None:
            plot_with_band(axes, x, nash_conv, **get_line_style(0))
            axes.set(xlabel=x_label, ylabel=f"NashConv ({unit})")
            set_symlog_scale(axes, "x", x)
            set_symlog_scale(axes, "y", np.percentile(nash_conv, BAND_PERCENTILES, axis=0))

        return draw

    band_description = describe_band(len(nash_conv))
    return [
        Chart(
            name="nashconv-rounds",
            title="NashConv against rounds",
            caption="The sum of the players' gains from switching to a best response, for the"
            f" strategies without exploration. It is 0 at a Nash equilibrium.{band_description}",
            draw=build_draw_function(rounds, "Round"),
        ),
        Chart(
            name="nashconv-bits",
            title="NashConv against bits",
            caption="The same, against the payload sent so far to all players of a replica."
            f"{band_description}",
            draw=build_draw_function(bits, "Feedback bits"),
        ),
    ]
