"""Tables of text, independent of how they are displayed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

type Column = tuple[str, Sequence[str]]  # a title and its values


@dataclass(frozen=True)
class Table:
    """Rows of text. Without a `header`, each row is a label and a value.

    Attributes:
        note: A line displayed below the table, such as the number of omitted rows.
    """

    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    note: str = ""

    @classmethod
    def from_columns(cls, columns: Sequence[Column], note: str = "") -> Self:
        """Build a table from (title, values) pairs whose values have equal lengths."""
        header = [title for title, _ in columns]
        rows = [list(row) for row in zip(*(values for _, values in columns), strict=True)]
        return cls(rows, header, note)


# A terminal summary: paragraphs and tables, printed with blank lines between them.
type Summary = list[str | Table]


def format_omitted_rows(total_count: int, listed_count: int) -> str:
    """Return the note for a table that lists `listed_count` of `total_count` rows, if any."""
    return f"and {total_count - listed_count:,} more" if total_count > listed_count else ""
