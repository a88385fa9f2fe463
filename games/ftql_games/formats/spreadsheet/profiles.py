"""A sheet with one row per profile: an action column and a payoff column per player."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from itertools import product
from math import isnan, prod

from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import parse_number, truncate_repr
from ftql_games.formats.spreadsheet import cells, headings
from ftql_games.formats.spreadsheet.grid import Grid
from ftql_games.formats.spreadsheet.locale_numbers import parse_localized_payoffs
from ftql_games.payoff_structure import PayoffStructure, expand_matrix, reject_structure
from ftql_games.table import TableGame, check_table_size

_COST_HEADING = re.compile(r"\b(costs?|loss|losses|pays|years)\b", re.IGNORECASE)
# Distinguishes actions whose names are empty or repeated, or would be read in another order.
_ACTION_TAG = re.compile(r" ?\[action \d+\]\Z")


def read_profiles(grid: Grid, structure: PayoffStructure | None) -> TableGame:
    header = grid.rows[0]
    action_columns, payoff_columns = headings.classify_columns(grid, structure is not None)
    player_count = len(action_columns)
    check_table_size([1] * player_count)
    start_row = int(all(cells.is_label(header[column]) for column in payoff_columns))
    for column in payoff_columns:
        if _COST_HEADING.search(header[column]) and not headings.is_payoff_heading(header[column]):
            raise GameError(
                f"{grid.locate(0, column)}: {truncate_repr(header[column])} seems to be a cost, but"
                ' players maximize; put "payoff" in the heading, and negate each cost'
            )
    row_count = len(grid.rows) - start_row
    body = [cell for column in payoff_columns for cell in grid.get_column(column, start_row)]

    def locate(index: int) -> str:
        return grid.locate(start_row + index % row_count, payoff_columns[index // row_count])

    may_have_tuples = len(payoff_columns) < player_count and structure is None
    if may_have_tuples and (divider := cells.find_divider(body)):
        payoffs = cells.parse_tuples(body, divider, player_count, locate, grid.separator)
    else:
        payoffs = parse_localized_payoffs(body, locate, grid.separator)
        payoffs = payoffs.reshape(len(payoff_columns), row_count)
    labels, row_order = _index_profiles(grid, start_row, action_columns)
    table = payoffs[:, row_order].reshape(len(payoffs), *map(len, labels))
    names = [cells.parse_label(header[column]) for column in action_columns] if start_row else []
    if len(payoffs) == player_count:
        reject_structure(structure)
    else:
        heading = header[payoff_columns[0]]
        table = expand_matrix(table[0], structure, labels)
        if start_row and structure != "common" and headings.refers_to_second_player(heading, names):
            table = table[::-1]
    return TableGame(
        table,
        player_names=[headings.ACTION_SUFFIX.sub("", name) for name in names],
        action_names=[[_ACTION_TAG.sub("", label) for label in actions] for actions in labels],
    )


def format_profiles(game: TableGame, separator: str) -> str:
    file = io.StringIO()
    # Every name is quoted, so that none can be mistaken for a separator.
    writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    columns = product(("action", "payoff"), game.player_names)
    writer.writerow(cells.escape_formula(f"{name} {role}") for role, name in columns)
    profiles = product(*map(_format_labels, game.action_names))
    rows = game.table.reshape(game.player_count, -1).T.tolist()
    writer.writerows([*profile, *payoffs] for profile, payoffs in zip(profiles, rows, strict=True))
    return file.getvalue()


def _format_labels(names: Sequence[str]) -> list[str]:
    if (
        not all(names)
        or _order_actions(names) != list(names)
        or any(map(_ACTION_TAG.search, names))
    ):
        prefixes = (f"{name} " if name else "" for name in names)
        names = [f"{prefix}[action {index}]" for index, prefix in enumerate(prefixes)]
    return list(map(cells.escape_formula, names))


def _order_actions(labels: Sequence[str]) -> list[str]:
    """Return the distinct labels: ascending if all are numbers, else by first occurrence."""
    actions = list(dict.fromkeys(labels))
    is_numeric = not any(isnan(parse_number(label)) for label in actions)
    return sorted(actions, key=parse_number) if is_numeric else actions


def _index_profiles(
    grid: Grid, start_row: int, action_columns: list[int]
) -> tuple[list[list[str]], list[int]]:
    """Return each player's actions, and the body row of each profile in table order."""
    columns = []
    for column in action_columns:
        texts = grid.get_column(column, start_row)
        if column != action_columns[-1]:  # a merged cell is saved in its first row only
            for row in range(1, len(texts)):
                texts[row] = texts[row] or texts[row - 1]
        if "" in texts:
            raise GameError(
                f"{grid.locate(start_row + texts.index(''), column)}: an action is missing"
            )
        names = {text: cells.parse_label(text) for text in set(texts)}
        columns.append([names[text] for text in texts])
    if prod(len(set(column)) for column in columns) > len(columns[0]):
        columns = list(map(_unify_spellings, columns))
    rows: dict[tuple[str, ...], int] = {}
    for row, profile in enumerate(zip(*columns, strict=True)):
        if (first_row := rows.setdefault(profile, row)) != row:
            raise GameError(
                f"row {grid.row_numbers[start_row + row]} repeats the profile"
                f" {truncate_repr(profile)}"
                f" of row {grid.row_numbers[start_row + first_row]}"
            )
    labels = list(map(_order_actions, columns))
    try:
        return labels, [rows[profile] for profile in product(*labels)]
    except KeyError as error:
        raise GameError(
            f"no row has the profile {truncate_repr(error.args[0])};"
            f" the actions are {truncate_repr(labels)}"
        ) from None


def _unify_spellings(labels: list[str]) -> list[str]:
    """Merge labels that differ only in letter case, width, whitespace or invisible characters."""
    spellings: dict[str, str] = {}
    names = ("".join(filter(str.isprintable, " ".join(label.split()))) for label in labels)
    return [
        spellings.setdefault(unicodedata.normalize("NFKC", name).casefold(), name) for name in names
    ]
