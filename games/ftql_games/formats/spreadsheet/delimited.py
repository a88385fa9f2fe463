"""Split delimited text, such as CSV and TSV, into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ftql_games.errors import GameError
from ftql_games.formats.spreadsheet.cells import is_label, is_tuple
from ftql_games.formats.spreadsheet.grid import Grid, build_grid, trim_row

_SEPARATORS = "\t;,| "  # the earlier one wins a tie, since commas also occur inside cells
_SAMPLE_ROW_COUNT = 50
_COMMENT_LINE = re.compile(r"^#[ \t].*", re.MULTILINE)  # as numpy.savetxt writes


def read_delimited_grid(text: str, expects_pairs: bool) -> Grid:
    """Parse `text`. If `expects_pairs`, prefer a separator that leaves two payoffs per cell."""
    if declaration := re.match(r'("?)sep=([^\w\r\n"])\1(?=[\r\n])', text, re.IGNORECASE):
        separator = declaration[2]
        text = text[declaration.end() :]
    else:
        separator = _detect_separator(_COMMENT_LINE.sub("", text) or text, expects_pairs)
    rows = _iter_rows(_COMMENT_LINE.sub("", text) if separator == " " else text, separator)
    return build_grid(rows, separator)


def _detect_separator(text: str, expects_pairs: bool) -> str:
    """Select the separator that gives the most rows of one length, then the most rows of pairs."""
    scores = {}
    for separator in filter(text.__contains__, _SEPARATORS):
        row_counts: Counter[int] = Counter()  # by length
        pair_row_count = 0
        with suppress(GameError):
            for row in islice(filter(None, _iter_rows(text, separator)), _SAMPLE_ROW_COUNT):
                row_counts[len(row)] += len(row) > 1
                are_pairs = [is_tuple(cell) and cell[-1] not in ",;|" for cell in row]
                pair_row_count += sum(are_pairs) > 1 and all(are_pairs[1:])
        # Spaces also occur in titles and labels, so they compete only as separators of pairs.
        if row_counts.total() and (separator != " " or pair_row_count):
            prefers_pairs = expects_pairs or separator == " "
            scores[separator] = (max(row_counts.values()), pair_row_count if prefers_pairs else 0)
    return max(scores, key=scores.__getitem__, default="," if "," in text else " ")


def _iter_rows(text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            has_brackets = re.search(r"[(\[]", "".join(row))
            yield trim_row(_merge_split_tuples(row, separator) if has_brackets else row)
    except csv.Error as error:
        raise GameError(f"line {reader.line_num}: a cell is badly quoted ({error})") from None


def _merge_split_tuples(cells: list[str], separator: str) -> list[str]:
    """Rejoin unquoted tuples like (3, 2) or [3, 2, 1], which the separator has split."""
    merged: list[str] = []
    start = None  # the index in `merged` of an unclosed bracket
    for cell in cells:
        if cell.startswith(("(", "[")):
            start = len(merged)
        merged.append(cell)
        if start is not None and cell.rstrip().endswith((")", "]")):
            if not is_label(text := separator.join(merged[start:])):
                merged[start:] = [text]
            start = None
    return merged
