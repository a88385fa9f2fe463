"""A two-player game as a matrix of cells, with optional row and column labels."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import parse_number, truncate_repr
from ftql_games.formats.spreadsheet import cells
from ftql_games.formats.spreadsheet.cells import is_label, is_tuple, parse_label
from ftql_games.formats.spreadsheet.grid import Grid
from ftql_games.formats.spreadsheet.locale_numbers import (
    UNITS,
    is_single_number,
    parse_localized_payoffs,
)
from ftql_games.payoff_structure import PayoffStructure, expand_matrix, reject_structure
from ftql_games.table import TableGame

_PAIR_HINT = "both players' payoffs go in one cell, like (3, 2)"
_MARGIN_LABEL = re.compile(
    r"(grand )?totals?|sum|summe|gesamt\w*|somme|suma|totale|maxi?min|mini?max|probabilit\w+|prob"
    r"|(row|col\w*)\W*(min|max|total|sum|mean|average)\w*|expected (payoff|value|utility)",
    re.IGNORECASE,
)
# These may also name actions, so they are margins only if the values agree.
_AGGREGATES: dict[str, Callable[..., FloatArray]] = {
    "min": np.min,
    "max": np.max,
    "mean": np.mean,
    "average": np.mean,
}


def normalize_layout(grid: Grid) -> Grid:
    """Rewrite a matrix that has player names, no corner cell, or two cells per pair."""
    header, *body = grid.rows
    if not body or len(header) < 2:
        return grid
    names = list(set(filter(None, grid.get_column(0))))
    if len(names) == 1 and is_label(names[0]) and not header[1] and len(body[0]) > 2:
        # Textbooks put the row player's name left of the labels, and the other's above them.
        header = [f"{names[0]}\\{grid.caption}" if grid.caption else "", *header[2:]]
        body = [row[1:] for row in body]
        grid = replace(grid, rows=[header, *body], column_numbers=grid.column_numbers[1:])
    width = len(body[0])
    labels = header[1::2]
    is_header_short = width == len(header) + 1
    spans_two_cells = header[2::2] == labels or (is_header_short and not any(header[2::2]))
    if not (is_header_short or spans_two_cells):
        return grid
    if any(len(row) != width or any(map(is_label, row[1:])) for row in body):
        return grid
    if is_header_short and all(map(is_label, [*header, *grid.get_column(0)])):
        return replace(grid, rows=[["", *header], *body])  # as R writes a matrix
    has_labels = all(map(is_label, labels)) or not header[0]
    has_pairs = all(is_tuple(cell) for row in body for cell in row[1:])
    if spans_two_cells and has_labels and not has_pairs and width == 2 * len(set(labels)) + 1 > 3:
        body = [[row[0], *map(";".join, zip(row[1::2], row[2::2], strict=True))] for row in body]
        columns = grid.column_numbers[:1] + grid.column_numbers[1::2]
        return replace(grid, rows=[[header[0], *labels], *body], column_numbers=columns)
    return grid


def read_matrix(
    grid: Grid, structure: PayoffStructure | None, has_header: bool | None
) -> TableGame:
    corner, *first_row = grid.rows[0]
    first_column = grid.get_column(0, start=1)
    for label in first_row + first_column:
        if _MARGIN_LABEL.fullmatch(label.strip()):
            raise _build_margin_error(label)
    grid.check_row_lengths(allow_shorter=False)
    divider = _detect_divider(grid, structure)
    if has_header is None:
        _reject_index_header(grid)
        has_header = _are_labels(grid, "row", first_row, first_column, divider)
    start_row = int(has_header)
    start_column = int(_are_labels(grid, "column", first_column, first_row, divider))
    if start_row == len(grid.rows) or start_column == len(grid.rows[0]):
        raise GameError(f"{grid.locate(0, 0)}: there are labels, but no payoffs")
    row_labels = grid.get_column(0, start_row) if start_column else None
    column_labels = grid.rows[0][start_column:] if start_row else None
    names = [
        _parse_names("row", row_labels, grid.row_numbers[start_row:]),
        _parse_names("column", column_labels, grid.column_numbers[start_column:]),
    ]
    table = _parse_table(grid, names, divider, structure)
    for labels, lines in zip(names, (table[0], table[0].T), strict=True):
        aggregate = _AGGREGATES.get(labels[-1].lower().removesuffix("imum"))
        if aggregate and len(lines) > 2 and np.allclose(aggregate(lines[:-1], axis=0), lines[-1]):
            raise _build_margin_error(labels[-1])
    player_names = list(map(parse_label, corner.split("\\" if "\\" in corner else "/")))
    has_player_names = start_row and start_column and len(player_names) == 2
    return TableGame(table, "", player_names if has_player_names else ["row", "column"], names)


def _build_margin_error(label: str) -> GameError:
    return GameError(f"{truncate_repr(label)} labels totals; remove them, or rename the action")


def _reject_index_header(grid: Grid) -> None:
    """Raise GameError if the first row may be the header 0, 1, ... that pandas writes."""
    first_row, *body = grid.rows
    if min(len(first_row), len(body)) < 2 or first_row != list(map(str, range(len(first_row)))):
        return
    has_integers = any(cell.lstrip("-").isdigit() for row in body for cell in row)
    if len(grid.rows) != len(first_row) or not has_integers:
        raise GameError(
            f"row {grid.row_numbers[0]} may be column labels, as pandas writes them, or payoffs;"
            " add `game_params.header=true` for labels or `game_params.header=false` for payoffs"
        )


def _parse_names(axis: str, labels: list[str] | None, numbers: list[int]) -> list[str]:
    """Return the action names along `axis`, whose rows or columns have these `numbers`."""
    if labels is None:
        gaps = [index for index, pair in enumerate(pairwise(numbers), 1) if pair[1] > pair[0] + 1]
        if len(numbers) > 2 and gaps == [len(numbers) / 2]:
            raise GameError(
                f"{axis} {numbers[gaps[0]]} seems to start a second table; {_PAIR_HINT},"
                f" and one table needs no empty {axis}"
            )
        return list(map(str, range(len(numbers))))
    names: dict[str, None] = {}  # an ordered set
    for name, number in zip(map(parse_label, labels), numbers, strict=True):
        if not name or name in names:
            cause = f"repeats the label {truncate_repr(name)}" if name else "has no label"
            raise GameError(
                f"{axis} {number} {cause}; each action has one {axis}, and {_PAIR_HINT}"
            )
        names[name] = None
    return list(names)


def _detect_divider(grid: Grid, structure: PayoffStructure | None) -> str | None:
    """Return the divider between the two payoffs of a cell, or None for one number per cell."""
    corner = grid.rows[0][0]
    start = int(not corner or is_label(corner))  # skip what may be labels
    body = [cell.strip() for row in grid.rows[start:] or grid.rows for cell in row[start:] or row]
    divider = cells.find_divider(body)
    if not divider or not structure or all(map(cells.is_bracketed, body)):
        return divider
    if not all(map(is_single_number, filter(is_tuple, body))):
        return divider
    # `structure` makes 3,2 a decimal, unless a comma in a cell is unlikely to be one.
    is_ambiguous = (divider == " " or grid.separator in ", ") and all(
        re.fullmatch(r"[-−]?\d+[, ]\d+", cell) for cell in body
    )
    if is_ambiguous and cells.find_implausible_pair(body, divider) is None:
        raise GameError(
            f"cells like {truncate_repr(body[0])} may be pairs or single numbers; for pairs, remove"
            f" `game_params.payoffs={structure}`, and for numbers, write them like 1234.5"
        )
    return None


def _are_labels(
    grid: Grid, axis: str, edge: list[str], other_edge: list[str], divider: str | None
) -> bool:
    """Test whether the first row or column holds labels. Both edges exclude the corner cell."""
    corner = grid.rows[0][0]
    if corner and not is_label(corner):
        return False
    if all(map(is_label, edge)) or "\\" in corner:
        return True
    if divider:
        return not any(is_tuple(cell, divider) for cell in edge)
    if not corner:
        return True
    if any(map(is_label, edge)) or corner[0].isdigit():
        return False
    if other_edge and not any(map(is_label, other_edge)):
        return True
    values = [parse_number(cell.strip(UNITS + " ")) for cell in edge]
    if min(len(edge), len(other_edge)) > 1 and (np.diff(values) > 0).all():
        raise GameError(
            f"{grid.locate(0, 0)}: the numbers in this {axis} may be labels or payoffs;"
            " label both rows and columns, and leave the corner cell empty"
        )
    return False


def _parse_table(
    grid: Grid, names: list[list[str]], divider: str | None, structure: PayoffStructure | None
) -> FloatArray:
    """Parse the bottom right cells, with a row and a column for each of `names`."""
    height, width = map(len, names)
    body = [cell for row in grid.rows[-height:] for cell in row[-width:]]

    def locate(index: int) -> str:
        return grid.locate(index // width - height, index % width - width)

    if divider is None:
        try:
            values = parse_localized_payoffs(body, locate, grid.separator)
            return expand_matrix(values.reshape(height, width), structure, names)
        except GameError as error:
            raise error if structure else GameError(f"{error}; {_PAIR_HINT}") from None
    if not body[0] and body[:width] == grid.rows[0]:
        raise GameError(
            f"{locate(0)}: the payoffs are missing; if the first row and column are labels,"
            " put Row\\Column in this corner"
        )
    payoffs = cells.parse_tuples(body, divider, 2, locate, grid.separator)
    reject_structure(structure)
    return payoffs.reshape(2, height, width)
