"""A trace's table: long, with a row per measurement, or wide, with a column per channel."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import truncate_repr
from ftql_games.formats.spreadsheet.grid import Grid
from ftql_games.formats.traces.columns import (
    Column,
    find_column,
    find_label_column,
    format_label,
    parse_labels,
    parse_values,
)
from ftql_games.formats.traces.measurements import sort_measurements
from ftql_games.formats.traces.times import TIME_HEADINGS, TimeAxis, parse_time_axis
from ftql_games.wireless.trace import Trace

_DEVICE_HEADINGS = frozenset(
    ["device", "dev", "deveui", "player", "node", "mote", "station", "sensor", "link", "mac"]
).union(["sender", "src", "source", "transmitter"])
_RECEIVER_HEADINGS = frozenset(["dst", "dest", "destination", "receiver", "gateway"])
_CHANNEL_HEADINGS = frozenset(["channel", "chan", "ch", "frequency", "freq"])
_VALUE_HEADINGS = frozenset(["value", "pdr", "capacity", "payoff", "reward"])
_LOSS_HEADING = re.compile(r"^per$|\b(?:plr|ber|bler|loss|error|etx)\b")
# The words of headings, in a wide table, of row numbers, statistics and a logger's other readings.
_AUXILIARY_WORDS = frozenset().union(
    ["index", "id", "unnamed", "row", "sample", "seq", "sequence"],
    ["average", "avg", "mean", "median", "min", "max", "sum", "total"],
    ["temperature", "temp", "humidity", "battery", "voltage", "latitude", "longitude"],
)
_CHANNEL_NAME = re.compile(r"(?:ch(?:an(?:nel)?)?)[ _-]?\d+", re.IGNORECASE)
_NUMBERED_CHANNEL = re.compile(rf"^\d|(?<![a-z]){_CHANNEL_NAME.pattern}", re.IGNORECASE)
_MAX_PREAMBLE_ROWS = 100


def read_trace_grid(
    grid: Grid, title: str, receiver: int | None, value_heading: str | None
) -> Trace:
    """Convert `grid` to a trace.

    Args:
        grid: The table.
        title: The file's name.
        receiver: In a table of links, the node whose senders are the devices.
        value_heading: The column of values, in a long table.
    """
    columns = _select_links(read_columns(grid), receiver)
    if channel_column := find_label_column(columns, _CHANNEL_HEADINGS):
        columns = _drop_truncated_row(columns, channel_column)
    axis = parse_time_axis(columns) or _build_row_axis(columns)
    device_column = find_label_column(columns, _DEVICE_HEADINGS)
    used_numbers = {column.column_number for column in (*axis.columns, device_column) if column}
    columns = [column for column in columns if column.column_number not in used_numbers]
    device_names: list[str] = []
    devices = np.zeros(len(axis.times), np.int64)
    if device_column:
        device_names, devices = parse_labels(device_column, "device")
    if not columns:
        raise GameError("expected the columns channel and value, or a column per channel")

    if channel_column := find_label_column(columns, _CHANNEL_HEADINGS):
        columns.remove(channel_column)
        columns = [select_value_column(columns, value_heading)]
        channel_names, channels = parse_labels(channel_column, "channel")
    else:
        if value_heading is not None:
            raise GameError("`game_params.column` requires a column named channel")
        columns = _select_channel_columns(columns)
        channel_names = _get_channel_names(columns)
        channels = np.tile(np.arange(len(columns)), len(axis.times))
    trace = Trace(
        title=title,
        device_names=device_names,
        channel_names=channel_names,
        has_timestamps=axis.has_timestamps,
        has_ambiguous_unit=axis.has_ambiguous_unit,
        times=axis.times.repeat(len(columns)),
        devices=devices.repeat(len(columns)),
        channels=channels,
        values=parse_values(columns).ravel(),
    )
    return sort_measurements(trace, np.repeat(columns[0].line_numbers, len(columns)))


def read_columns(grid: Grid) -> list[Column]:
    """Return the columns below the header, without comments, repeated headers or an index."""
    header_index = _find_header(grid.rows)
    header = grid.rows[header_index]
    indices = [
        index
        for index in range(header_index + 1, len(grid.rows))
        if grid.rows[index] != header and not _is_comment(grid.rows[index])
    ]
    if not indices:
        raise GameError(f"line {grid.row_numbers[header_index]}: no rows follow this header")
    grid = replace(
        grid,
        rows=[header, *(grid.rows[index] for index in indices)],
        row_numbers=[grid.row_numbers[index] for index in (header_index, *indices)],
    )
    grid.check_row_lengths(allow_shorter=True)
    columns = [Column.from_grid(grid, index) for index in range(len(header))]
    for column in columns[1:]:
        if not column.heading and any(column.cells):
            raise GameError(
                f"line {grid.row_numbers[0]}, column {column.column_number}: the heading is missing"
            )
    return [column for column in columns if column.heading]


def select_value_column(columns: Sequence[Column], heading: str | None) -> Column:
    """Return the column named `heading`; by default the only one, or that named as a value."""
    if heading is not None:
        matches = [column for column in columns if column.heading.lower() == heading.lower()]
        value_column = matches[0] if matches else None
    else:
        value_column = columns[0] if len(columns) == 1 else find_column(columns, _VALUE_HEADINGS)
    if not columns:
        raise GameError("a table with a column named channel also needs a column named value")
    if value_column is None:
        headings = truncate_repr([column.heading for column in columns])
        raise GameError(
            f"there is no column named {heading or 'value'}; select one of {headings} with"
            " `game_params.column=NAME`"
        )
    if heading is None and _LOSS_HEADING.search(" ".join(value_column.words)):
        raise GameError(
            f"the column {truncate_repr(value_column.heading)} measures losses, which devices"
            " would maximize: convert it to a delivery ratio, or select it with"
            " `game_params.column=NAME`"
        )
    return value_column


def select_receiver(
    senders: Column, receivers: Column, receiver: int | None
) -> tuple[str, list[int]]:
    """Return the receiver's name and its rows. A row without src or dst describes no one link."""
    links = list(zip(senders.cells, receivers.cells, strict=True))
    names = {cell: format_label(cell, "node") for cell in set(receivers.cells)}
    sender_counts = Counter(names[link[1]] for link in dict.fromkeys(links) if all(link))
    ranked_names = [name for name, _ in sender_counts.most_common()]
    if not ranked_names:
        raise GameError("no row has both src and dst")
    name = ranked_names[0] if receiver is None else f"node {receiver}"
    if name not in sender_counts:
        raise GameError(
            f"{name} receives nothing; those with the most senders are"
            f" {truncate_repr(ranked_names)}"
        )
    return name, [row for row, link in enumerate(links) if all(link) and names[link[1]] == name]


def _select_links(columns: list[Column], receiver: int | None) -> list[Column]:
    """If the table has senders and receivers, return its other columns for one receiver."""
    senders = find_label_column(columns, _DEVICE_HEADINGS)
    receivers = find_label_column(columns, _RECEIVER_HEADINGS)
    if senders and receivers:
        _, rows = select_receiver(senders, receivers, receiver)
        return [column.select_rows(rows) for column in columns if column is not receivers]
    if receiver is not None:
        raise GameError(
            "`game_params.receiver` applies only to k7 files and tables with src and dst"
        )
    return columns


def _drop_truncated_row(columns: list[Column], channel_column: Column) -> list[Column]:
    """Drop a last row that ends in its channel, as when a logger stops while it writes "11"."""
    last_row = len(channel_column.cells) - 1
    later_columns = columns[columns.index(channel_column) + 1 :]
    if last_row and later_columns and not any(column.cells[-1] for column in later_columns):
        return [column.select_rows(range(last_row)) for column in columns]
    return columns


def _is_comment(row: list[str]) -> bool:
    return bool(row) and row[0].startswith("# ")


def _find_header(rows: list[list[str]]) -> int:
    """Return the index of the first row of headings that names a time, or else 0."""
    for index, row in enumerate(islice(rows, _MAX_PREAMBLE_ROWS)):
        first_words = [Column(cell, [], [], 0, "").words[:1] for cell in row]
        names_time = any(TIME_HEADINGS.intersection(words) for words in first_words)
        if names_time and len(row) >= len(rows[-1]):
            return index
    return 0


def _select_channel_columns(columns: list[Column]) -> list[Column]:
    """Return a wide table's channels. If some headings are numbered, all must be."""
    columns = [
        column
        for column in columns
        if _NUMBERED_CHANNEL.search(column.heading) or _AUXILIARY_WORDS.isdisjoint(column.words)
    ] or columns
    numbered = [column for column in columns if _NUMBERED_CHANNEL.search(column.heading)]
    for column in columns:
        if numbered and not _NUMBERED_CHANNEL.search(column.heading):
            raise GameError(
                f"column {column.column_number}: {truncate_repr(column.heading)} may not be a"
                f" channel: remove it, or number it like {truncate_repr(numbered[0].heading)}"
            )
    return columns


def _get_channel_names(columns: Sequence[Column]) -> list[str]:
    """Return the headings of a wide table."""
    names: dict[str, None] = {}
    for column in columns:
        name = format_label(column.heading, "channel")
        if name in names:
            raise GameError(f"two columns have the heading {truncate_repr(column.heading)}")
        names[name] = None
    if len(columns) > 1 and any(name.lower() in _VALUE_HEADINGS for name in names):
        raise GameError("a table with a column of values also needs a column named channel")
    return list(names)


def _build_row_axis(columns: Sequence[Column]) -> TimeAxis:
    """Number the rows of a table in which every heading is that of a channel."""
    if not all(_CHANNEL_NAME.fullmatch(column.heading) for column in columns):
        headings = truncate_repr([column.heading for column in columns])
        raise GameError(f"the header {headings} has no column named round or time")
    return TimeAxis(np.arange(len(columns[0].cells), dtype=np.float64), False, [])
