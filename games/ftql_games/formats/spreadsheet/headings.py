"""Assign the columns of a sheet with one row per profile to players, from their headings."""

import re
from collections.abc import Sequence
from math import prod

from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import truncate_repr
from ftql_games.formats.spreadsheet.cells import is_label, parse_label
from ftql_games.formats.spreadsheet.grid import Grid

ACTION_SUFFIX = re.compile(r"[ _](action|strategy)\Z", re.IGNORECASE)
_PAYOFF = r"(?<![a-z])(?:pay-?offs?|utility|utilities|rewards?|profits?)(?![a-z])|^u(?=_?\d+$)"
_STOPWORD = r"(?<![a-z])(?:action|strategy|choice|player|of|for|to)(?![a-z])|['’]s\b|^[asp](?=_?\d)"
_TOTAL_WORDS = frozenset({"total", "sum", "joint", "social", "welfare"})


def is_payoff_heading(heading: str) -> bool:
    return bool(re.search(_PAYOFF, heading.strip().lower())) and not ACTION_SUFFIX.search(heading)


def is_total_heading(heading: str) -> bool:
    return not _TOTAL_WORDS.isdisjoint(_split_words(heading))


def is_full_product(rows: Sequence[tuple[str, ...]]) -> bool:
    """Test whether `rows` has each combination of two or more values per column exactly once."""
    counts = [len(set(column)) for column in zip(*rows, strict=True)]
    return min(counts, default=0) > 1 and len(set(rows)) == len(rows) == prod(counts)


def classify_columns(grid: Grid, has_single_payoff: bool) -> tuple[list[int], list[int]]:
    """Return the indices of the action columns and the payoff columns, in player order."""
    header = grid.rows[0]
    columns = [column for column, heading in enumerate(header) if heading]
    payoffs = [column for column in columns if is_payoff_heading(header[column])]
    if not payoffs:
        if (
            len(columns) > 3
            and is_total_heading(header[columns[-1]])
            and not is_total_heading(header[columns[-2]])
        ):
            columns.pop()
        is_halved = len(columns) % 2 == 0 and not has_single_payoff
        payoffs = columns[len(columns) // 2 :] if is_halved else columns[-1:]
    actions = sorted(set(columns) - set(payoffs))
    owners = {column: _extract_owner(header[column]) for column in columns}
    total_owners = _TOTAL_WORDS - {owners[column] for column in actions}
    payoffs = [column for column in payoffs if owners[column] not in total_owners] or payoffs
    payoffs_by_owner = {owners[column]: column for column in payoffs}
    matched_actions = [column for column in actions if owners[column] in payoffs_by_owner]
    matched_payoffs = [payoffs_by_owner[owners[column]] for column in matched_actions]
    if len(payoffs) > 1 and sorted(matched_payoffs) == payoffs:
        return matched_actions, matched_payoffs
    actions = _drop_extra_columns(grid, actions, payoffs)
    if actions and len(payoffs) in (1, len(actions)):
        return actions, _sort_by_player(header, actions, payoffs)
    action_headings, payoff_headings = (
        truncate_repr([header[column] for column in group]) for group in (actions, payoffs)
    )
    raise GameError(
        f"row {grid.row_numbers[0]}: the action columns {action_headings} do not match the payoff"
        f" columns {payoff_headings}; use headings like Ann, Bob, Ann payoff, Bob payoff"
    )


def refers_to_second_player(heading: str, action_headings: list[str]) -> bool:
    """Test whether the `heading` of the only payoff column refers to the second player."""
    first_owner, second_owner = map(_extract_owner, action_headings)
    if _extract_owner(heading) == second_owner != first_owner:
        return True
    first_words, second_words = _find_unique_words(action_headings)
    if second_words & _split_words(heading) and not first_words & _split_words(heading):
        choices = " or ".join(truncate_repr(f"{name} payoff") for name in action_headings)
        raise GameError(f"{truncate_repr(heading)} may be either player's payoff; use {choices}")
    return False


def _drop_extra_columns(grid: Grid, actions: list[int], payoffs: list[int]) -> list[int]:
    """Drop notes, row numbers and derived columns. Dropping actions would repeat profiles."""
    min_count = max(len(payoffs), 2)
    if len(leading := [column for column in actions if column < payoffs[-1]]) >= min_count:
        actions = leading
    if len(actions) > min_count and len(set(grid.get_column(actions[0]))) == len(grid.rows) > 4:
        actions = actions[1:]
    if len(actions) > len(payoffs) > 1:
        # Keep the leading columns if no other adjacent ones could be the actions.
        columns = [grid.get_column(column, start=1) for column in actions]
        is_leading, *alternatives = (
            is_full_product(list(zip(*columns[start : start + len(payoffs)], strict=True)))
            for start in range(len(actions) - len(payoffs) + 1)
        )
        if is_leading and not any(alternatives):
            return actions[: len(payoffs)]
    return actions


def _sort_by_player(header: list[str], actions: list[int], payoffs: list[int]) -> list[int]:
    """Match headings like "Firm B price" and "Firm B profit", or else those like u2 and u1."""
    if not all(is_label(header[column]) for column in payoffs):
        return payoffs
    unique_words = _find_unique_words([header[column] for column in payoffs])
    payoff_words = dict(zip(payoffs, unique_words, strict=True))
    names = _find_unique_words([header[column] for column in actions])
    numberings = ([{str(start + index)} for index in range(len(actions))] for start in (0, 1))
    for players in (names, *numberings):
        matches = [
            [column for column in payoffs if payoff_words[column] & words] for words in players
        ]
        if sorted(matches) == [[column] for column in payoffs]:
            return [column for (column,) in matches]
    return payoffs


def _extract_owner(heading: str) -> str:
    """Return the part that names the player in a heading like "Payoff to player 1" or "u1"."""
    return re.sub(rf"{_PAYOFF}|{_STOPWORD}|[\W_]", "", parse_label(heading).lower())


def _split_words(heading: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return set(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def _find_unique_words(headings: list[str]) -> list[set[str]]:
    """Return, for each heading, the words that no other heading has."""
    word_sets = list(map(_split_words, headings))
    return [
        words.difference(*word_sets[:index], *word_sets[index + 1 :])
        for index, words in enumerate(word_sets)
    ]
