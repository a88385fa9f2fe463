"""A tokenizer for .nfg and .gam files, whose errors name the line."""

import re
from collections.abc import Sequence
from itertools import islice

from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import parse_payoffs, truncate_repr
from ftql_games.table import check_table_size

_WHITESPACE = re.compile(r"\s*")
_TOKEN = re.compile(r"[^\s,]+")
_LOOKAHEAD_LENGTH = 20


def split_tokens(text: str) -> list[str]:
    return text.replace(",", " ").split()


class Scanner:
    """A cursor over `text`. A `description` argument names the expected item in errors."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    def locate(self, position: int | None = None) -> str:
        """Format the line of `position`, by default the current one."""
        prefix = self.text[: self.position if position is None else position]
        line_break_count = prefix.count("\n") or prefix.count("\r")
        return f"line {line_break_count + 1}"

    def locate_token(self, index: int) -> str:
        """Format the line of one of the remaining tokens."""
        starts = (token.start() for token in _TOKEN.finditer(self.text, self.position))
        return self.locate(next(islice(starts, index, None), None))

    def build_error(self, cause: str) -> GameError:
        return GameError(f"{self.locate()}: {cause}")

    def accept(self, pattern: str) -> str | None:
        """Skip whitespace, then consume and return a match of `pattern`, if there is one."""
        if whitespace := _WHITESPACE.match(self.text, self.position):
            self.position = whitespace.end()
        if match := re.compile(pattern, re.DOTALL).match(self.text, self.position):
            self.position = match.end()
            return match[0]
        return None

    def expect(self, pattern: str, description: str) -> str:
        """Like `accept`, but raise GameError if there is no match."""
        if (token := self.accept(pattern)) is not None:
            return token
        lookahead = self.text[self.position : self.position + _LOOKAHEAD_LENGTH].split()
        actual = truncate_repr(lookahead[0]) if lookahead else "the end of the file"
        raise self.build_error(f"expected {description}, found {actual}")

    def read_count(self, description: str) -> int:
        return int(self.expect(r"[1-9][0-9]{0,29}(?![^\s}])", description))

    def check_table_size(self, actions: Sequence[int]) -> None:
        try:
            check_table_size(actions)
        except GameError as error:
            raise self.build_error(str(error)) from None

    def read_remaining_numbers(self, count: int, description: str) -> FloatArray:
        """Parse the rest of the file as exactly `count` numbers."""
        tokens = split_tokens(self.text[self.position :])
        values = parse_payoffs(tokens[:count], self.locate_token)
        if len(tokens) != count:
            location = self.locate_token(min(count, max(len(tokens) - 1, 0)))
            raise GameError(f"{location}: expected {count:,} {description}, found {len(tokens):,}")
        return values
