"""The grammar of a cell: a label, a number, or a tuple of numbers.

tuple   = items | "(" items ")" | "[" items "]"
items   = number divider number {divider number}
divider = ";" | "|" | "," | " "    (one per file: the first of these that occurs)
"""

import re
import unicodedata
from collections.abc import Sequence

from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import DATE_PATTERN, MINUS_SIGNS, Locator, truncate_repr
from ftql_games.formats.spreadsheet.locale_numbers import (
    FRACTIONS,
    UNITS,
    is_single_number,
    parse_localized_payoffs,
)
from ftql_games.payoff_structure import MATRIX_STRUCTURE_HINT

# Invalid payoffs match too, so that they are reported instead of being read as labels.
_NUMERIC = re.compile(
    rf"(?:[-{MINUS_SIGNS}+.,;|/()\[\]（），；\s\d{FRACTIONS}\u200e\u200f]|(?<=[\d.])e|(?<=\d)['’]"
    rf"|(?<=.)[*{UNITS}]|[{UNITS}](?=.)|nan|inf(?:inity)?|n/a)++|#[A-Z/0]+[!?]|#N/A|{DATE_PATTERN}",
    re.IGNORECASE,
)
_DIVIDERS = {
    ";": re.compile("[;；]"),
    "|": re.compile(r"\|"),
    ",": re.compile("[,，]"),
    " ": re.compile(rf"(?<=[\d*%{FRACTIONS}]) +(?=[-{MINUS_SIGNS}+]?[$£]?[\d.])"),
}
_BRACKETED = re.compile(r"[(（\[]([^()\[\]]*)[)）\]]")
# Split at its divider, such a cell would hold -0 or a leading zero.
_IMPLAUSIBLE_PAIR = re.compile(rf"^[-{MINUS_SIGNS}]0,\d|\d[, ]0\d")


def escape_formula(cell: str) -> str:
    """Prefix ' to text that a spreadsheet would run as a formula, or that reading would alter."""
    text = cell.lstrip("'")
    needs_escape = text.startswith(("=", "+", "-", "@")) or text != _normalize_cell(text)
    return f"'{cell}" if needs_escape else cell


def parse_label(cell: str) -> str:
    """Return the name in a cell. This inverts `escape_formula`."""
    is_escaped = cell.startswith("'") and escape_formula(cell[1:]) == cell
    return cell[1:] if is_escaped else _normalize_cell(cell)


def is_label(cell: str) -> bool:
    """Test whether a cell can only be a label."""
    return bool(cell) and not _NUMERIC.fullmatch(cell)


def is_tuple(cell: str, dividers: Sequence[str] = tuple(_DIVIDERS)) -> bool:
    """Test whether a cell may be a tuple with one of `dividers`."""
    return any(_DIVIDERS[divider].search(cell) for divider in dividers) and not is_label(cell)


def is_bracketed(cell: str) -> bool:
    return bool(_BRACKETED.fullmatch(cell.strip()))


def find_divider(cells: Sequence[str]) -> str | None:
    """Return the divider of the tuples among `cells`, or None if there are none."""
    text = "\n".join(cells)
    for divider, pattern in _DIVIDERS.items():
        if pattern.search(text) and any(is_tuple(cell, divider) for cell in cells):
            return divider
    return None


def find_implausible_pair(cells: Sequence[str], divider: str) -> int | None:
    """Find a cell that is one number: -0,5 or 2,000, or 0,7 or 1 500 if all cells are similar."""
    cells = [cell.strip() for cell in cells]
    if len(cells) > 2 and all(re.fullmatch(r"0,[1-9]\d*", cell) for cell in cells):
        return 0
    if divider == " " and all(is_single_number(cell) and not is_bracketed(cell) for cell in cells):
        are_hundreds = all(re.fullmatch(r"\D?[1-9]\d\d [1-9]\d\d", cell) for cell in cells)
        return None if are_hundreds else 0
    for index, cell in enumerate(cells):
        if _IMPLAUSIBLE_PAIR.search(cell) and is_single_number(cell):
            return index
    return None


def parse_tuples(
    cells: Sequence[str], divider: str, size: int, locate: Locator, separator: str
) -> FloatArray:
    """Parse cells like `3,2`, `(3,5; 2)` or `1,500, 200` to the shape (size, len(cells))."""
    hint = f"for one number per cell, {MATRIX_STRUCTURE_HINT}"
    if divider in ", " and (index := find_implausible_pair(cells, divider)) is not None:
        raise GameError(
            f"{locate(index)}: {truncate_repr(cells[index])} seems to have a decimal comma or a"
            f" thousands separator; write a pair like (3, 2), or {hint}"
        )
    tokens: list[str] = []
    for index, cell in enumerate(map(str.strip, cells)):
        text = brackets[1] if (brackets := _BRACKETED.fullmatch(cell)) else cell
        items = text.split(divider + " ")
        if len(items) != size:
            items = _DIVIDERS[divider].split(text)
        if len(items) != size:
            cause = f"{truncate_repr(cell)} is not {size} payoffs divided by '{divider}'; {hint}"
            raise GameError(f"{locate(index)}: {cause if cell else 'the payoffs are missing'}")
        tokens += items
    payoffs = parse_localized_payoffs(tokens, lambda index: locate(index // size), separator)
    return payoffs.reshape(-1, size).T


def _normalize_cell(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())
