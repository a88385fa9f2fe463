"""Gambit's .nfg. The first player's action varies fastest, and a profile's payoffs are adjacent."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from math import prod

import numpy as np

from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import format_float, parse_payoffs
from ftql_games.formats.scanner import Scanner, split_tokens
from ftql_games.payoff_structure import PayoffStructure, reject_structure
from ftql_games.table import TableGame

_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
# The second alternative matches everything after the last outcome, so that no text is skipped.
_OUTCOME = re.compile(rf'\s*+\{{\s*+{_STRING}([^{{}}"]*+)\}}|(.+)', re.DOTALL)


def read_nfg(text: str, structure: PayoffStructure | None) -> TableGame:
    reject_structure(structure)
    scanner = Scanner(text)
    scanner.expect(r"(?i:NFG\s+1\s+[RD])\b", "NFG 1 R")
    title = _unquote(scanner.expect(_STRING, "a title in quotes"))
    if len(title.splitlines()) > 1 or title.endswith(("\r", "\n")):
        # Generators such as GAMUT put their parameters on the following lines.
        title = " ".join(re.split(r"[\r\n]", title.strip())[0].split())
    player_names = _read_names(scanner, "players")
    if not player_names:
        raise scanner.build_error("the game has no players")
    player_count = len(player_names)
    scanner.expect(r"\{", "{ before the strategies")
    action_names = None
    if scanner.accept(r"(?=\{)") is None:
        actions = [scanner.read_count("a number of strategies") for _ in player_names]
    else:
        action_names = [_read_names(scanner, "strategies") for _ in player_names]
        actions = list(map(len, action_names))
    scanner.expect(r"\}", f"}} after the strategies of {player_count} players")
    if not all(actions):
        raise scanner.build_error(f"player {actions.index(0)} has no strategies")
    scanner.check_table_size(actions)
    scanner.accept(_STRING)  # a comment
    if scanner.accept(r"\{"):
        outcomes = _read_outcomes(scanner, player_count)
        payoffs = _read_outcome_references(scanner, outcomes, prod(actions))
    else:
        payoffs = scanner.read_remaining_numbers(player_count * prod(actions), "payoffs")
    table = payoffs.reshape(*actions[::-1], player_count).T
    return TableGame(table, title, player_names, action_names or build_default_names(actions))


def format_nfg(game: TableGame) -> str:
    """Format the payoff version. Numbered actions become counts, which OpenSpiel requires."""
    names = [list(player_actions) for player_actions in game.action_names]
    if names in (build_default_names(game.actions, start) for start in (0, 1)):
        strategies = " ".join(map(str, game.actions))
    else:
        strategies = " ".join(map(_format_names, names))
    players = _format_names(game.player_names)
    header = f"NFG 1 R {_quote(game.title)}\n{players} {{ {strategies} }}\n\n"
    rows = game.table.T.reshape(-1, game.player_count).tolist()
    return header + "".join(" ".join(map(format_float, row)) + "\n" for row in rows)


def build_default_names(actions: Sequence[int], start: int = 1) -> list[list[str]]:
    """Number each player's actions. Gambit and GAMUT start at 1."""
    return [list(map(str, range(start, start + count))) for count in actions]


def _read_names(scanner: Scanner, description: str) -> list[str]:
    scanner.expect(r"\{", f"{{ before the names of the {description}")
    names = []
    while string := scanner.accept(_STRING):
        names.append(_unquote(string))
    scanner.expect(r"\}", "a name in quotes or }")
    return names


def _read_outcomes(scanner: Scanner, player_count: int) -> FloatArray:
    """Return payoffs with shape (outcome_count + 1, player_count). Row 0 is the null outcome."""
    start = scanner.position
    # re.split returns three items per match: the preceding text and the two groups.
    parts = _OUTCOME.split(scanner.text[start:])
    remainder = (parts[-2] or "") if len(parts) > 1 else ""
    payoff_texts = parts[1:-3:3] if remainder else parts[1::3]
    scanner.position = len(scanner.text) - len(remainder)
    scanner.expect(r"\}", 'an outcome like { "name" 3, 2 } or }')

    def locate_outcome(outcome: int) -> str:
        match = next(islice(_OUTCOME.finditer(scanner.text, start), outcome, None))
        return scanner.locate(match.start(1))

    # One split of all outcomes is fast. A misaligned sentinel reveals a wrong payoff count.
    tokens = split_tokens(" } ".join([*payoff_texts, ""]))
    sentinels = slice(player_count, None, player_count + 1)
    if tokens[sentinels] != ["}"] * len(payoff_texts):
        for outcome, payoff_text in enumerate(payoff_texts):
            if (count := len(split_tokens(payoff_text))) != player_count:
                raise GameError(
                    f"{locate_outcome(outcome)}: expected {player_count} payoffs, found {count}"
                )
    del tokens[sentinels]
    payoffs = parse_payoffs(tokens, lambda index: locate_outcome(index // player_count))
    return np.concatenate([np.zeros(player_count), payoffs]).reshape(-1, player_count)


def _read_outcome_references(
    scanner: Scanner, outcomes: FloatArray, profile_count: int
) -> FloatArray:
    """Read an outcome number per profile, and return the rows of `outcomes` that they select."""
    numbers = scanner.read_remaining_numbers(profile_count, "outcome numbers")
    is_valid = (numbers >= 0) & (numbers < len(outcomes)) & (numbers % 1 == 0)
    if not is_valid.all():
        index = int(is_valid.argmin())
        raise GameError(
            f"{scanner.locate_token(index)}: there is no outcome {numbers[index]:g};"
            f" the file lists {len(outcomes) - 1:,}"
        )
    return outcomes[numbers.astype(np.int64)]


def _unquote(string: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", string[1:-1])


def _quote(name: str) -> str:
    # A backslash is doubled only where it would be parsed as an escape.
    return '"' + re.sub(r'"|\\(?=["\\]|\Z)', r"\\\g<0>", name) + '"'


def _format_names(names: Iterable[str]) -> str:
    return f"{{ {' '.join(map(_quote, names))} }}"
