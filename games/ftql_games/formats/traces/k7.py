"""The k7 format of 6TiSCH connectivity traces: a line of JSON, and then CSV."""

from dataclasses import replace

import msgspec
import numpy as np

from ftql_games.errors import GameError
from ftql_games.formats.spreadsheet.delimited import read_delimited_grid
from ftql_games.formats.traces.columns import Column, parse_labels, parse_values
from ftql_games.formats.traces.layouts import read_columns, select_receiver, select_value_column
from ftql_games.formats.traces.measurements import sort_measurements
from ftql_games.formats.traces.times import parse_time_axis
from ftql_games.wireless.trace import Trace

_REQUIRED_HEADINGS = ("datetime", "src", "dst", "channel")


class _Metadata(msgspec.Struct):
    channels: list[int]


def read_k7(text: str, title: str, receiver: int | None, value_heading: str | None) -> Trace:
    """Read the links to one node.

    Args:
        text: The whole file.
        title: The file's name.
        receiver: The node whose senders are the devices; by default, that with the most senders.
        value_heading: The column of values; by default, pdr.
    """
    metadata_line = text.lstrip().partition("\n")[0].partition("\r")[0]
    try:
        metadata = msgspec.json.decode(metadata_line, type=_Metadata)
    except msgspec.DecodeError as error:
        raise GameError(f"line 1: expected the JSON header of a k7 file: {error}") from None
    grid = read_delimited_grid(text.replace(metadata_line, "", 1), expects_pairs=False)
    columns = {column.heading.lower(): column for column in read_columns(grid)}
    for heading in _REQUIRED_HEADINGS:
        if heading not in columns:
            raise GameError(f"line {grid.row_numbers[0]}: the column {heading} is missing")

    receiver_name, rows = select_receiver(columns["src"], columns["dst"], receiver)
    rows, channel_cells = _assign_channels(columns["src"], columns["channel"], rows, metadata)
    columns = {heading: column.select_rows(rows) for heading, column in columns.items()}
    channel_indices = {str(channel): index for index, channel in enumerate(metadata.channels)}
    channel_column = replace(columns["channel"], cells=channel_cells)
    for row, cell in enumerate(channel_cells):
        if cell not in channel_indices:
            raise channel_column.build_error(row, "is not among the channels of line 1")
    axis = parse_time_axis([columns["datetime"]])
    assert axis is not None
    device_names, devices = parse_labels(columns["src"], "node")
    value_column = select_value_column(list(columns.values()), value_heading or "pdr")
    trace = Trace(
        title=f"{title}, to {receiver_name}",
        device_names=device_names,
        channel_names=[f"channel {channel}" for channel in metadata.channels],
        has_timestamps=True,
        times=axis.times,
        devices=devices,
        channels=np.array([channel_indices[cell] for cell in channel_cells]),
        values=parse_values([value_column]).ravel(),
    )
    return sort_measurements(trace, np.array(value_column.line_numbers))


def _assign_channels(
    senders: Column, channels: Column, rows: list[int], metadata: _Metadata
) -> tuple[list[int], list[str]]:
    """Return a row and a channel for each measurement.

    A row without a channel applies to all channels, unless its link also has rows with one.
    """
    if not metadata.channels:
        raise GameError("line 1: the list of channels is empty")
    measured_senders = {senders.cells[row] for row in rows if channels.cells[row]}
    measurement_rows: list[int] = []
    channel_cells: list[str] = []
    for row in rows:
        if channels.cells[row]:
            measurement_rows.append(row)
            channel_cells.append(channels.cells[row].removesuffix(".0"))
        elif senders.cells[row] not in measured_senders:
            measurement_rows += [row] * len(metadata.channels)
            channel_cells += map(str, metadata.channels)
    return measurement_rows, channel_cells
