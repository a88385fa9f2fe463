"""Convert payoffs to and from text."""

import re
import reprlib
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.game import MAX_PAYOFF

#: Maps the index of a token to its location in the file, for error messages.
type Locator = Callable[[int], str]

MINUS_SIGNS = "−–—‐‑‒－"
#: The date to which a spreadsheet converts a fraction such as 1/2.
DATE_PATTERN = (
    r"\d\d?[-. ]+(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])|\d{4}-\d\d-\d\d"
)
_TO_HYPHEN = str.maketrans(dict.fromkeys(MINUS_SIGNS, "-"))

truncate_repr = reprlib.repr


def parse_number(token: str) -> float:
    """Parse a decimal, a fraction or a mixed fraction. Return NaN for other text."""
    if "_" in token:  # float() would accept 1_0 as 10
        return np.nan
    numerator, slash, denominator = token.translate(_TO_HYPHEN).partition("/")
    try:
        if slash and (mixed := re.fullmatch(r"(-?)(\d+) +(\d+)", numerator)):
            numerator = f"{mixed[1]}{int(mixed[2]) * int(denominator) + int(mixed[3])}"
        return int(numerator) / int(denominator) if slash else float(numerator)
    except ValueError, ArithmeticError:
        return np.nan


def parse_payoffs(tokens: Sequence[str], locate: Locator) -> FloatArray:
    """Parse a payoff from each token, or raise GameError at the first invalid one."""
    values = None
    if "_" not in "".join(tokens):
        with suppress(ValueError):  # the fast path
            values = np.fromiter(map(float, tokens), np.float64, len(tokens))
    if values is None:
        values = np.fromiter(map(parse_number, tokens), np.float64, len(tokens))
    if (is_valid := np.abs(values) <= MAX_PAYOFF).all():
        return values
    index = int(is_valid.argmin())
    if not tokens[index]:
        raise GameError(f"{locate(index)}: a payoff is missing")
    if not np.isnan(values[index]):
        cause = f"exceeds the limit of {MAX_PAYOFF:g} for a payoff"
    elif re.fullmatch(DATE_PATTERN, tokens[index], re.IGNORECASE):
        cause = "is a date; type a fraction as =1/2, or format its cell as text"
    else:
        cause = "is not a number like -1234.5 or 1/3"
    raise GameError(f"{locate(index)}: {truncate_repr(tokens[index])} {cause}")


def format_float(value: float) -> str:
    """Return the shortest text that parses to the same bits."""
    return repr(value).removesuffix(".0")
