"""The chart of a run's network traffic."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from ftql.evaluation.result import RunData
from ftql.reports.charts.base import Chart
from ftql.reports.charts.elements import add_legend
from ftql.reports.style import BLUE, ORANGE

_BITS_PER_BYTE = 8
_BAR_HEIGHT = 0.6


def build_traffic_chart(run: RunData) -> Chart:
    """Chart the payload and framing bytes in each direction."""
    wire = run.wire
    payload_bits_and_stream_bytes = {
        "To agents": (wire.payload_bits_down, wire.stream_bytes_down),
        "From agents": (wire.payload_bits_up, wire.stream_bytes_up),
    }
    if run.networked:
        payload_bits_and_stream_bytes["Joining and\ntelemetry"] = (0, wire.overhead_bytes)
    labels = list(payload_bits_and_stream_bytes)
    payload_bits, stream_bytes = np.array(list(payload_bits_and_stream_bytes.values()), float).T
    payload_bytes = payload_bits / _BITS_PER_BYTE
    total_bytes = np.maximum(stream_bytes, payload_bytes)

    def draw(axes: Axes) -> None:
        payload_bars = axes.barh(labels, payload_bytes, _BAR_HEIGHT, color=BLUE)
        framing_bars = axes.barh(
            labels, total_bytes - payload_bytes, _BAR_HEIGHT, left=payload_bytes, color=ORANGE
        )
        annotations = [
            f"{payload / total:.1%}\npayload" if payload else ""
            for payload, total in zip(payload_bytes, total_bytes, strict=True)
        ]
        axes.bar_label(framing_bars, annotations, padding=3, fontsize=7)
        axes.set_xlim(0, 1.3 * max(1, total_bytes.max()))
        axes.set_xlabel("Bytes, over all players and replicas")
        axes.xaxis.set(major_locator=MaxNLocator(4, integer=True), major_formatter=EngFormatter())
        axes.invert_yaxis()
        axes.grid(False, axis="y")
        add_legend(axes, [(payload_bars[0], "payload"), (framing_bars[0], "framing")])

    caption = (
        "The codes and actions, and what msgpack and ZeroMQ"
        f" {'added' if run.networked else 'would add'} to them on the TCP stream."
        " More --replicas or a larger --batch put more payload in each frame."
    )
    return Chart("traffic", "Payload against framing", caption, draw)
