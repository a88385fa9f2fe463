"""Detect a grid's layout: a matrix, or one row per profile."""

from ftql_games.errors import GameError
from ftql_games.formats.spreadsheet.cells import is_label, is_tuple
from ftql_games.formats.spreadsheet.grid import Grid
from ftql_games.formats.spreadsheet.headings import (
    is_full_product,
    is_payoff_heading,
    is_total_heading,
)
from ftql_games.formats.spreadsheet.matrix import normalize_layout, read_matrix
from ftql_games.formats.spreadsheet.profiles import read_profiles
from ftql_games.payoff_structure import PayoffStructure
from ftql_games.table import TableGame


def read_spreadsheet(
    grid: Grid, structure: PayoffStructure | None, has_header: bool | None
) -> TableGame:
    """Convert `grid` to a game. `has_header` overrides the detection of a matrix's labels."""
    if structure == "pair-per-cell":  # the default for spreadsheets
        structure = None
    grid = normalize_layout(grid)
    grid.check_row_lengths(allow_shorter=True)
    if len(grid.rows) == 1 and is_label(grid.rows[0][-1]):
        raise GameError(f"row {grid.row_numbers[0]}: there are no payoffs below these labels")
    if _has_row_per_profile(grid, structure):
        return read_profiles(grid, structure)
    return read_matrix(grid, structure, has_header)


def _has_row_per_profile(grid: Grid, structure: PayoffStructure | None) -> bool:
    header, last_row = grid.rows[0], grid.rows[-1]
    payoff_column_count = sum(map(is_payoff_heading, header))
    has_pairs = all(map(is_tuple, last_row[1:]))
    if payoff_column_count > 1:
        has_action_columns = payoff_column_count * 2 <= len(header) - header.count("")
        # Without action columns, "High reward" and "Low reward" may be a matrix's labels.
        is_explicit = is_label(header[0]) and (
            "payoff" in header[-1].lower() or any(map(is_label, last_row[1:2]))
        )
        return (has_action_columns or is_explicit) and not has_pairs
    if not is_label(header[0]):
        return False
    # A matrix has one column of labels, in which each label occurs once.
    if len(header) > 2 and all(map(is_label, grid.get_column(1, start=1) or header[1:2])):
        return True
    first_column = grid.get_column(0, start=1)
    if payoff_column_count and not has_pairs:
        has_duplicates = len(set(first_column)) < len(first_column)
        return has_duplicates or (len(header) == 2 and structure is None)
    distinct_pairs = set(zip(first_column, grid.get_column(1, start=1), strict=True))
    if has_pairs or len(header) < 3 or not is_full_product(list(distinct_pairs)):
        return False
    if structure or sum(not is_total_heading(heading) for heading in header) % 2:
        raise GameError(
            f"row {grid.row_numbers[0]}: this may be a matrix or one row per profile; label the"
            ' rows of a matrix, or put "payoff" in the heading of each column of payoffs'
        )
    return True
