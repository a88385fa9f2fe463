"""Sort a trace's measurements, and reject contradictory ones."""

from dataclasses import replace

import numpy as np

from ftql_compiler.state import IntArray
from ftql_games.errors import GameError
from ftql_games.wireless.trace import Trace


def sort_measurements(trace: Trace, line_numbers: IntArray) -> Trace:
    """Return `trace` in order of time, without its NaN values.

    Args:
        trace: Measurements in any order.
        line_numbers: [measurement], its line in the file.
    """
    order = np.lexsort((trace.channels, trace.devices, trace.times))
    order = order[~np.isnan(trace.values[order])]
    if not order.size:
        raise GameError("there are no values below the header")
    trace = replace(
        trace,
        times=trace.times[order],
        devices=trace.devices[order],
        channels=trace.channels[order],
        values=trace.values[order],
    )
    is_conflict = np.diff(trace.values) != 0
    for key in (trace.times, trace.devices, trace.channels):
        is_conflict &= np.diff(key) == 0
    if is_conflict.any():
        first = int(is_conflict.argmax())
        second = first + 1
        raise GameError(
            f"line {line_numbers[order[second]]}: {trace.channel_names[trace.channels[first]]} has"
            f" the value {trace.values[second]:g}, but line {line_numbers[order[first]]} gives"
            f" {trace.values[first]:g} for the same time; remove one, or add a device column"
        )
    return trace
