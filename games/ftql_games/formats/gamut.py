"""GAMUT's default output: # comments, then a line like `[1 2] : [ 0.0 5.0 ]` per profile."""

import re
from itertools import product

from ftql_games.errors import GameError
from ftql_games.formats.nfg import build_default_names
from ftql_games.formats.number_parsing import parse_payoffs, truncate_repr
from ftql_games.payoff_structure import PayoffStructure, reject_structure
from ftql_games.table import TableGame, check_table_size

_ACTION_COUNTS = re.compile(r"\s*#\s*Actions:((?:\s+[1-9]\d{0,8})+)\s*")
_PROFILE = re.compile(r"\s*\[((?:\s*+[1-9]\d{0,8}+\b)++)\s*\]\s*:\s*\[([^\]]*)\]\s*")


def read_gamut(text: str, structure: PayoffStructure | None) -> TableGame:
    reject_structure(structure)
    actions: list[int] = []
    line_numbers: dict[tuple[int, ...], int] = {}  # by profile, whose actions start at 1
    tokens: dict[tuple[int, ...], list[str]] = {}
    for line_number, line in enumerate(text.splitlines(), 1):
        if not tokens and (match := _ACTION_COUNTS.fullmatch(line)):
            actions = list(map(int, match[1].split()))
            check_table_size(actions)
        elif line.strip() and not line.lstrip().startswith("#"):
            profile, payoff_tokens = _parse_line(line, actions, line_number)
            if line_numbers.setdefault(profile, line_number) != line_number:
                raise GameError(
                    f"line {line_number} repeats line {line_numbers[profile]}'s profile"
                )
            tokens[profile] = payoff_tokens
    if not tokens:
        raise GameError("the file has no payoffs")
    profiles = []
    for profile in product(*(range(1, count + 1) for count in actions)):
        if profile not in tokens:
            raise GameError(f"no line has the profile {list(profile)}")
        profiles.append(profile)
    payoffs = parse_payoffs(
        [token for profile in profiles for token in tokens[profile]],
        lambda index: f"line {line_numbers[profiles[index // len(actions)]]}",
    )
    table = payoffs.reshape(-1, len(actions)).T.reshape(len(actions), *actions)
    return TableGame(table, action_names=build_default_names(actions))


def _parse_line(
    line: str, actions: list[int], line_number: int
) -> tuple[tuple[int, ...], list[str]]:
    """Return the profile and the payoff tokens."""
    if not actions:
        raise GameError(f"line {line_number}: expected a line like '# Actions: 2 2' above it")
    if match := _PROFILE.fullmatch(line):
        profile = tuple(map(int, match[1].split()))
        tokens = match[2].split()
        if len(profile) == len(tokens) == len(actions) and all(
            action <= count for action, count in zip(profile, actions, strict=True)
        ):
            return profile, tokens
    raise GameError(
        f"line {line_number}: expected [actions] : [payoffs] for the action counts {actions},"
        f" found {truncate_repr(line)}"
    )
