"""Parse a trace's time axis: round indices, elapsed times, or dates and times of day."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time

import numpy as np

from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.formats.spreadsheet.locale_numbers import is_single_number, parse_localized_payoffs
from ftql_games.formats.traces.columns import Column, find_column, find_label_column

ROUND_HEADINGS = frozenset(["round", "rounds", "slot", "timeslot", "asn", "step"])
CLOCK_HEADINGS = frozenset(
    ["time", "timestamp", "datetime", "t", "ts", "seconds", "elapsed", "epoch", "unix"]
).union(["millis", "uptime"])
DATE_HEADINGS = frozenset(["date", "day"])
TIME_HEADINGS = ROUND_HEADINGS | CLOCK_HEADINGS | DATE_HEADINGS

_UNITS_BY_SECONDS = {
    1e-9: ("ns", "nsec", "nanos", "nanoseconds"),
    1e-6: ("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s", "usec", "micros", "microseconds"),
    1e-3: ("ms", "msec", "millis", "milliseconds"),
    1.0: ("s", "sec", "secs", "second", "seconds"),
    60.0: ("min", "mins", "minute", "minutes"),
    3600.0: ("h", "hr", "hrs", "hour", "hours"),
    86_400.0: ("d", "day", "days"),
}
_SECONDS_PER_UNIT = {
    unit: seconds for seconds, units in _UNITS_BY_SECONDS.items() for unit in units
}
# A date without separators, with an optional time: 20240331, 20240331140500 or 20240331T140500Z.
_COMPACT_TIMESTAMP = re.compile(
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[ T_-]?([0-2]\d)([0-5]\d)([0-5]\d)?Z?)?"
)
_SERIAL_DATE_RANGE = (32_874, 73_051)  # the years 1990 to 2100, as a spreadsheet counts days
_MAX_EPOCH_SECONDS = 1e11  # a later time since 1970 is probably in a smaller unit
_HALF_DAY_SECONDS = 43_200
_HOURS_PER_HALF_DAY = 12
_TIMESTAMP = re.compile(
    r"(?P<date>.*?)[ ,T]*"
    r"(?:(?P<hour>\d\d?)(?P<minutes>(?::\d\d){1,2}(?:[.,]\d+)?)"
    r"\s*(?P<half>[AP]M)?\s*(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
_MAX_TIMESTAMP_LENGTH = 64
# For dates whose punctuation has been replaced by spaces.
_DATE_FORMATS = (
    "%Y %m %d",
    *(
        f"{day_and_month} {year}"
        for year in ("%Y", "%y")
        for day_and_month in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d")
    ),
)
_EXPECTED_TIME = "is not a time like 12.5 or 2024-03-31 14:05:00"


@dataclass(frozen=True)
class TimeAxis:
    """The [row] times: round indices, or seconds if `has_timestamps`."""

    times: FloatArray
    has_timestamps: bool
    columns: list[Column]  # those that describe time, whether or not they were parsed
    has_ambiguous_unit: bool = False


def parse_time_axis(columns: Sequence[Column]) -> TimeAxis | None:
    """Parse the column of rounds, or else those of time and date. Return None without any."""
    clock = find_column(columns, CLOCK_HEADINGS)
    date = find_column(columns, DATE_HEADINGS)
    # Beside a time, "slot offset" or "step size" is another quantity.
    rounds = (find_label_column if clock or date else find_column)(columns, ROUND_HEADINGS)
    time_columns = [column for column in (rounds, clock, date) if column]
    if rounds:
        return TimeAxis(_parse_rounds(rounds), False, time_columns)
    if not time_columns:
        return None
    clock = clock and _expand_compact_timestamps(clock)
    date = date and _expand_compact_timestamps(date)
    column = clock or date
    assert column is not None
    if is_single_number(column.cells[0]) and "/" not in column.cells[0]:
        if clock and date and len(set(date.cells)) > 1:
            raise clock.build_error(0, "is not a time of day like 14:05:00, which the dates need")
        return _parse_elapsed_times(column, time_columns)
    if clock and date:
        cells = [f"{day} {hour}" for day, hour in zip(date.cells, clock.cells, strict=True)]
        column = replace(clock, cells=cells)
    return TimeAxis(_parse_timestamps(column), True, time_columns)


def _expand_compact_timestamps(column: Column) -> Column:
    """Insert separators if the heading has no unit and every cell is a date like 20240331."""
    if not _SECONDS_PER_UNIT.keys().isdisjoint(set(column.words) - DATE_HEADINGS):
        return column
    cells = []
    for cell in column.cells:
        match = _COMPACT_TIMESTAMP.fullmatch(cell)
        if match is None:
            return column
        year, month, day, *time_fields = match.groups()
        cells.append(f"{year}-{month}-{day} {':'.join(filter(None, time_fields))}".strip())
    return replace(column, cells=cells)


def _parse_elapsed_times(column: Column, time_columns: list[Column]) -> TimeAxis:
    numbers = _parse_numbers(column)
    for word in column.words:
        if word in _SECONDS_PER_UNIT:
            return TimeAxis(numbers * _SECONDS_PER_UNIT[word], True, time_columns)
    is_serial_date = (
        _SERIAL_DATE_RANGE[0] <= numbers.min() <= numbers.max() <= _SERIAL_DATE_RANGE[1]
    )
    has_unknown_unit = re.search(r"[(\[](?!UTC|GMT)", column.heading, re.IGNORECASE)
    is_small_unit = numbers.min() > _MAX_EPOCH_SECONDS
    has_ambiguous_unit = bool(is_serial_date or has_unknown_unit or is_small_unit)
    return TimeAxis(numbers, True, time_columns, has_ambiguous_unit)


def _parse_numbers(column: Column) -> FloatArray:
    if "" in column.cells:
        raise column.build_error(column.cells.index(""), "is not a round or a time")
    return parse_localized_payoffs(column.cells, column.locate, column.separator)


def _parse_rounds(column: Column) -> FloatArray:
    rounds = _parse_numbers(column)
    is_invalid = (rounds < 0) | (rounds != np.floor(rounds))
    if is_invalid.any():
        raise column.build_error(int(is_invalid.argmax()), "is not a round: 0, 1, 2, ...")
    return rounds


def _parse_timestamps(column: Column) -> FloatArray:
    """Return seconds since 1970. A time without a zone counts as UTC."""
    first_rows = {cell: row for row, cell in reversed(list(enumerate(column.cells)))}
    distinct = column.select_rows(sorted(first_rows.values()))
    date_texts = []
    times_of_day = []
    for index, cell in enumerate(distinct.cells):
        try:
            date_text, time_of_day = _split_timestamp(cell)
        except ValueError:
            raise distinct.build_error(index, _EXPECTED_TIME) from None
        date_texts.append(date_text)
        times_of_day.append(time_of_day)
    dates = _parse_dates(date_texts, distinct) if any(date_texts) else {"": datetime(1970, 1, 1)}
    seconds_by_cell = {
        cell: datetime.combine(dates[date_text], time_of_day, time_of_day.tzinfo or UTC).timestamp()
        for cell, date_text, time_of_day in zip(
            distinct.cells, date_texts, times_of_day, strict=True
        )
    }
    seconds = np.array([seconds_by_cell[cell] for cell in column.cells])
    is_after_midnight = np.diff(seconds) < -_HALF_DAY_SECONDS
    if "" in dates and is_after_midnight.any():
        row = int(is_after_midnight.argmax()) + 1
        raise column.build_error(row, "may be on the next day: add the dates")
    return seconds


def _split_timestamp(cell: str) -> tuple[str, time]:
    """Return the date's words, separated by spaces, and the time of day. Raise ValueError."""
    match = _TIMESTAMP.fullmatch(cell.upper()) if 0 < len(cell) <= _MAX_TIMESTAMP_LENGTH else None
    if match is None:
        raise ValueError(cell)
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % _HOURS_PER_HALF_DAY + (_HOURS_PER_HALF_DAY if match["half"] == "PM" else 0)
    zone = re.sub("UTC|GMT", "Z", match["zone"] or "")
    time_of_day = time.fromisoformat(f"{hour:02}{match['minutes'] or ':00'}{zone}")
    return " ".join(re.findall(r"\w+", match["date"])), time_of_day


def _parse_dates(date_texts: list[str], column: Column) -> dict[str, datetime]:
    """Parse [row] dates in the one format that fits all of them."""
    candidates: dict[str, dict[str, datetime]] = {pattern: {} for pattern in _DATE_FORMATS}
    for text in dict.fromkeys(date_texts):
        for pattern, dates in candidates.items():
            with suppress(ValueError):
                dates[text] = datetime.strptime(text, pattern)
        candidates = {pattern: dates for pattern, dates in candidates.items() if text in dates}
        if not candidates:
            raise column.build_error(date_texts.index(text), _EXPECTED_TIME)
    dates, *alternatives = candidates.values()
    first_text = date_texts[0]
    for text in dates:  # only the intervals between dates matter
        interval = dates[text] - dates[first_text]
        if any(other[text] - other[first_text] != interval for other in alternatives):
            raise _build_ambiguity_error(column, date_texts.index(text))
    return dates


def _build_ambiguity_error(column: Column, row: int) -> GameError:
    return column.build_error(row, "may have the day or the month first: write dates as 2024-03-31")
