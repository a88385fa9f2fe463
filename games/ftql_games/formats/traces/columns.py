"""The columns of a trace's table: finding them by heading, and parsing their cells."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ftql_compiler.state import FloatArray, IntArray
from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import truncate_repr
from ftql_games.formats.spreadsheet.grid import Grid
from ftql_games.formats.spreadsheet.locale_numbers import parse_localized_payoffs

_MISSING_MARKS = frozenset(["", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"])
# Words after the first that leave a heading's meaning unchanged, as in "Channel No." or "Node ID".
_LABEL_QUALIFIERS = frozenset(
    ["id", "no", "nr", "num", "number", "index", "idx", "name", "eui", "mac", "addr", "address"]
).union(["device", "node", "hz", "khz", "mhz", "ghz"])
_FLAG_VALUES = {"true": "1", "false": "0"}
_CHANNEL_NOUN = "channel"


@dataclass(frozen=True)
class Column:
    """A heading and the stripped cells below it, with their 1-based positions in the file."""

    heading: str
    cells: list[str]
    line_numbers: list[int]
    column_number: int
    separator: str

    @classmethod
    def from_grid(cls, grid: Grid, index: int) -> Self:
        """Extract the column `index` of a grid whose first row is the header."""
        heading, *cells = map(str.strip, grid.get_column(index))
        return cls(heading, cells, grid.row_numbers[1:], grid.column_numbers[index], grid.separator)

    @property
    def words(self) -> list[str]:
        """The words of the heading, in lower case: "Time (ms)" and "timeMs" give time and ms."""
        spaced_heading = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.heading)
        return re.findall(r"[^\W_]+", spaced_heading.lower())

    def locate(self, index: int) -> str:
        """Describe the position of `cells[index]`."""
        return f"line {self.line_numbers[index]}, column {self.column_number}"

    def build_error(self, index: int, cause: str) -> GameError:
        """Return an error that quotes `cells[index]` before `cause`."""
        text = truncate_repr(self.cells[index]) if self.cells[index] else "an empty cell"
        return GameError(f"{self.locate(index)}: {text} {cause}")

    def select_rows(self, indices: Sequence[int]) -> Self:
        """Return a column with only the cells at `indices`."""
        cells = [self.cells[index] for index in indices]
        line_numbers = [self.line_numbers[index] for index in indices]
        return type(self)(self.heading, cells, line_numbers, self.column_number, self.separator)


def find_column(columns: Sequence[Column], names: Collection[str]) -> Column | None:
    """Return the only column whose heading starts with one of `names`, and has no digits."""
    matches = [
        column
        for column in columns
        if column.words and column.words[0] in names and not re.search(r"\d", column.heading)
    ]
    if len(matches) > 1:  # "channel" is preferred to "channel quality"
        matches = [column for column in matches if len(column.words) == 1] or matches
    if len(matches) > 1:
        first, second, *_ = (truncate_repr(column.heading) for column in matches)
        raise GameError(f"the columns {first} and {second} have the same role: remove one")
    return matches[0] if matches else None


def find_label_column(columns: Sequence[Column], names: Collection[str]) -> Column | None:
    """Return the column that identifies one of `names`: "link ID", but not "link quality"."""
    return find_column(
        [column for column in columns if _LABEL_QUALIFIERS.issuperset(column.words[1:])], names
    )


def parse_values(columns: Sequence[Column]) -> FloatArray:
    """Parse channel values as [row, column], with NaN for a missing measurement.

    TRUE and FALSE are 1 and 0, and the values below a heading with "%" are percentages.
    """
    row_count = len(columns[0].cells)
    cells = [cell for column in columns for cell in column.cells]
    indices = [index for index, cell in enumerate(cells) if cell.lower() not in _MISSING_MARKS]

    def locate(position: int) -> str:
        column_index, row = divmod(indices[position], row_count)
        return columns[column_index].locate(row)

    values = np.full(len(cells), np.nan)
    present_cells = [_FLAG_VALUES.get(cells[index].lower(), cells[index]) for index in indices]
    values[indices] = parse_localized_payoffs(present_cells, locate, columns[0].separator)
    if (values < 0).any():
        column_index, row = divmod(int((values < 0).argmax()), row_count)
        raise columns[column_index].build_error(
            row, "is negative; expected a value such as a delivery ratio or a rate, not dB"
        )
    table = values.reshape(len(columns), row_count)
    is_percentage = np.array(["%" in column.heading for column in columns])
    if (table[is_percentage] > 1).any():  # otherwise fractions, as a workbook stores percentages
        table[is_percentage] /= 100
    return table.T


def parse_labels(column: Column, noun: str) -> tuple[list[str], IntArray]:
    """Return the names of the distinct devices or channels in natural order, and [row] indices.

    Letter case is ignored, and a label that is a number is named "`noun` NUMBER".
    """
    if "" in column.cells:
        raise column.build_error(column.cells.index(""), f"is not the name of a {noun}")
    names_by_cell = {cell: format_label(cell, noun) for cell in dict.fromkeys(column.cells)}
    names_by_key = {name.casefold(): name for name in reversed(names_by_cell.values())}
    keys = sorted(names_by_key, key=lambda key: _get_natural_key(key, noun))
    indices_by_key = {key: index for index, key in enumerate(keys)}
    indices = [indices_by_key[names_by_cell[cell].casefold()] for cell in column.cells]
    return [names_by_key[key] for key in keys], np.array(indices, dtype=np.int64)


def format_label(text: str, noun: str) -> str:
    """Name a device or channel. "7", "07" and "7.0" all become "`noun` 7".

    A channel may be a frequency, so "868.1", "868,1" and "868.100" are one channel.
    """
    number = re.fullmatch(r"(\d{1,18})(?:[.,]0*)?", text)
    if number:
        return f"{noun} {int(number[1])}"
    frequency = re.fullmatch(r"(\d+)[.,](\d+)", text) if noun == _CHANNEL_NOUN else None
    return f"{noun} {frequency[1]}.{frequency[2].rstrip('0')}" if frequency else text


def _get_natural_key(text: str, noun: str) -> list[tuple[int, str]]:
    """Order numbers by value: "ch2" precedes "ch10", and channel 868.25 precedes 868.3."""
    parts = re.split(r"(?<![.\d])(\d+)" if noun == _CHANNEL_NOUN else r"(\d+)", text)
    return [(len(part) if part.isdecimal() else 0, part) for part in parts]
