"""Numbers as a spreadsheet shows them: with a locale's marks, a unit, or a best response's star."""

import re
import unicodedata
from collections.abc import Sequence
from math import isnan

from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import (
    MINUS_SIGNS,
    Locator,
    parse_number,
    parse_payoffs,
    truncate_repr,
)

UNITS = "$€£¥₹%"
FRACTIONS = "¼-¾⅐-⅞"
_TO_ASCII = str.maketrans(
    "\xa0\u202f\u2009’" + MINUS_SIGNS, "   '" + "-" * len(MINUS_SIGNS), "\u200e\u200f"
)
_UNIT = re.compile(rf"^([-+]?)[{UNITS}] *| *[{UNITS}]$")
_ACCOUNTING_NEGATIVE = re.compile(rf"^(?:[{UNITS}] *)?\(([^-+()]+)\)(?: *[{UNITS}])?$")
_GROUP_SEPARATORS = {".": ", '", ",": ". '"}  # by decimal mark
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}([{separators}])\d{{3}}(?:\1\d{{3}})*|\d*)(?:[{mark}]\d*)?"
        r"(?:[eE][-+]?\d+)?"
    )
    for mark, separators in _GROUP_SEPARATORS.items()
}
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


def is_single_number(cell: str) -> bool:
    """Test whether some locale reads a cell as one number."""
    token = _normalize_number(cell)
    return bool(_find_valid_marks(token)) or not isnan(parse_number(token))


def parse_localized_payoffs(cells: Sequence[str], locate: Locator, separator: str) -> FloatArray:
    """Parse one number per cell, all with the same decimal mark and unit."""
    cells = [cell.strip() for cell in cells]
    text = "".join(cells)
    if not re.search(r"[^-+.\deE]", text):  # the fast path, for large tables
        if "." in text and all(_AMBIGUOUS.fullmatch(cell) for cell in cells if "." in cell):
            _detect_decimal_mark(cells, text, locate, separator)
        return parse_payoffs(cells, locate)
    tokens = list(map(_normalize_number, cells))
    mark = _detect_decimal_mark(tokens, text, locate, separator)
    to_plain = str.maketrans(mark, ".", _GROUP_SEPARATORS[mark])
    for index, token in enumerate(tokens):
        plain = token.translate(to_plain) if _NUMBER_PATTERNS[mark].fullmatch(token) else token
        tokens[index] = cells[index] if isnan(parse_number(plain)) else plain  # errors quote cells
    values = parse_payoffs(tokens, locate)
    first_indices: dict[str, int] = {}  # by unit
    for index in values.nonzero()[0].tolist():
        first_indices.setdefault("".join(filter(UNITS.__contains__, cells[index])), index)
    if len(first_indices) > 1:
        first, second, *_ = first_indices.values()
        raise GameError(
            f"{locate(second)}: {truncate_repr(cells[second])} and {truncate_repr(cells[first])}"
            f" ({locate(first)}) have different units; use the same one for all payoffs, or none"
        )
    return values / 100 if "%" in first_indices else values


def _normalize_number(cell: str) -> str:
    """Remove the unit and the star, and convert signs, spaces and fractions to ASCII."""
    text = cell.translate(_TO_ASCII).strip().rstrip("* ")
    text = _UNIT.sub(r"\1", _ACCOUNTING_NEGATIVE.sub(r"-\1", text))
    text = re.sub(f"[{FRACTIONS}]", lambda part: " " + unicodedata.normalize("NFKC", part[0]), text)
    return re.sub(r"^([-+]?) +", r"\1", text.replace("⁄", "/"))


def _find_valid_marks(token: str) -> list[str]:
    return [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(token)]


def _detect_decimal_mark(tokens: list[str], text: str, locate: Locator, separator: str) -> str:
    """Return the decimal mark, or raise GameError if a token like 1,500 remains ambiguous."""
    # By mark: the index of the first token that requires it, and of the first ambiguous one.
    certain: dict[str, int] = {}
    ambiguous: dict[str, int] = {}
    for index, token in enumerate(tokens):
        if match := _AMBIGUOUS.fullmatch(token):
            ambiguous.setdefault(match[1], index)
        elif len(marks := _find_valid_marks(token)) == 1:
            certain.setdefault(marks[0], index)

    def is_thousands_separator(mark: str) -> bool:
        """Decimals rarely end in 0, and a token like 1,500.5 or 1,500,000 is conclusive."""
        marked_tokens = (token for token in tokens if mark in token)
        return any(
            token.endswith("0") or not _AMBIGUOUS.fullmatch(token) for token in marked_tokens
        )

    if len(certain) == 1 and all(
        mark in certain or is_thousands_separator(mark) for mark in ambiguous
    ):
        return next(iter(certain))
    if len(indices := ambiguous | certain) > 1:
        comma, point = indices[","], indices["."]
        raise GameError(
            f"{locate(comma)}: {truncate_repr(tokens[comma])} has a comma, but"
            f" {truncate_repr(tokens[point])} ({locate(point)}) has a point; use one decimal mark"
            " and no thousands separators"
        )
    # A sheet that shows three decimals also shows them for integers.
    has_integers = any(token.lstrip("-+").isdigit() for token in tokens)
    for mark, index in ambiguous.items():
        is_grouping = has_integers and is_thousands_separator(mark)
        if mark == ".":
            is_decimal_point = separator != ";" and not is_grouping
        else:
            is_decimal_point = separator == "," and (is_grouping or "$" in text or "£" in text)
        if not is_decimal_point:
            raise GameError(
                f"{locate(index)}: {truncate_repr(tokens[index])} may have a decimal"
                f" {'point' if mark == '.' else 'comma'} or a thousands separator; remove the"
                " separator, or show one more decimal"
            )
    return "."
