"""Locate the table in a sheet, without its title, notes, and empty rows and columns."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import truncate_repr
from ftql_games.formats.spreadsheet.cells import is_label

_NOTES_HEADING = re.compile(r"notes?|comments?|remarks?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """Rows of cells without trailing empty ones, and their 1-based numbers in the file."""

    rows: list[list[str]]
    row_numbers: list[int]
    column_numbers: list[int]
    separator: str
    caption: str  # the last text in the row above the table, if it is above the payoffs

    def locate(self, row: int, column: int) -> str:
        return f"row {self.row_numbers[row]}, column {self.column_numbers[column]}"

    def get_column(self, index: int, start: int = 0) -> list[str]:
        return [row[index] if index < len(row) else "" for row in self.rows[start:]]

    def check_row_lengths(self, allow_shorter: bool) -> None:
        expected_length = len(self.rows[0])
        for number, row in zip(self.row_numbers, self.rows, strict=True):
            is_longer = len(row) > expected_length
            if is_longer or (len(row) < expected_length and not allow_shorter):
                needs_quotes = is_longer and self.separator == ","
                raise GameError(
                    f"row {number} has {len(row)} {'cell' if len(row) == 1 else 'cells'},"
                    f" but row {self.row_numbers[0]} has {expected_length}"
                    + ("; a cell with a comma needs quotes" if needs_quotes else "")
                )


def build_grid(
    all_rows: Iterable[list[str]], separator: str, origin: tuple[int, int] = (0, 0)
) -> Grid:
    """Build a grid from consecutive rows, whose first cell has the 0-based position `origin`."""
    rows = {number: row for number, row in enumerate(map(trim_row, all_rows), origin[0] + 1) if row}
    if not rows:
        raise GameError("the file has no cells")
    for number in _find_footnotes(rows):
        del rows[number]
    last_row = rows[max(rows)]
    if len(last_row) == 1 and is_label(last_row[0]) and max(map(len, rows.values())) > 1:
        advice = "put an empty row above it" if max(rows) - 1 in rows else "remove it"
        text = truncate_repr(last_row[0])
        raise GameError(f"row {max(rows)}: {text} has no payoffs; add them, or {advice}")
    row_numbers = list(rows)[_count_title_rows(rows) :]
    table = _drop_side_notes([rows[number] for number in row_numbers])
    columns = sorted({index for row in table for index, cell in enumerate(row) if cell})
    row_above = rows.get(row_numbers[0] - 1, [])
    caption = row_above[-1] if len(row_above) > columns[0] + 1 else ""
    if len(columns) <= columns[-1]:
        table = [
            [row[index] for index in columns[: bisect_left(columns, len(row))]] for row in table
        ]
    return Grid(
        table, row_numbers, [origin[1] + 1 + index for index in columns], separator, caption
    )


def trim_row(row: list[str]) -> list[str]:
    """Empty the cells that hold only whitespace, and drop trailing empty cells."""
    cells = ["" if cell.isspace() else cell for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _count_title_rows(rows: dict[int, list[str]]) -> int:
    """Count the rows above the table: single texts, and short notes before a gap or the header."""
    last_row = rows[max(rows)]
    width = len(last_row) - last_row.count("")
    title_row_count = 0
    for count, (number, row) in enumerate(rows.items(), 1):
        cells = list(filter(None, row))
        next_row = rows.get(number + 1, [])
        if len(cells) > 1 and len(set(cells)) == 1 and not any(row[:1] + next_row[:1]):
            cells = cells[:1]  # a player's name, repeated above each label
        elif width == 2 and len(row) == len(last_row):
            break  # the label of a single column of payoffs
        if not is_label(cells[0]) or len(cells) >= width:
            break
        if len(cells) > 1 and (len(row) >= len(last_row) or not all(map(_is_note, cells))):
            break
        is_single_text = len(cells) == 1 and title_row_count == count - 1
        if is_single_text or all(map(is_label, filter(None, next_row))):
            title_row_count = count
    return title_row_count


def _find_footnotes(rows: dict[int, list[str]]) -> list[int]:
    """Find the trailing rows of text that an empty row separates from a contiguous table."""
    numbers = list(rows)
    start = len(numbers)
    for index in range(len(numbers) - 1, 1, -1):
        first, *others = filter(None, rows[numbers[index]])
        if not (is_label(first) and all(map(_is_note, others)) and (not others or " " in first)):
            break
        if numbers[index] - 1 > numbers[index - 1] == numbers[index - 2] + 1:
            start = index
    return numbers[start:]


def _drop_side_notes(rows: list[list[str]]) -> list[list[str]]:
    """Drop text to the right of the table: without a heading, after a gap, or under "Notes"."""
    header = rows[0]
    width = len(header)
    follows_gap = header[-2:-1] == [""] and any(len(row) < width for row in rows)
    if follows_gap or _NOTES_HEADING.fullmatch(header[-1].strip()):
        width = len(trim_row(header[:-1]))
    notes = [cell for row in rows[1:] for cell in row[width:] if cell]
    if width > 1 and all(is_label(cell) and not cell[0].isdigit() for cell in notes):
        trimmed_rows = [trim_row(row[:width]) if len(row) > width else row for row in rows]
        return trimmed_rows if all(trimmed_rows) else rows
    return rows


def _is_note(cell: str) -> bool:
    return is_label(cell) or bool(re.match(r"\d+[-./]\d+[-./]\d", cell))  # a date is no payoff
