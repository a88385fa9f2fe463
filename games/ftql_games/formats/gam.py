"""GameTracer's .gam: the player count, the action counts, then a block of payoffs per player."""

from math import prod

from ftql_games.formats.scanner import Scanner
from ftql_games.payoff_structure import PayoffStructure, reject_structure
from ftql_games.table import TableGame


def read_gam(text: str, structure: PayoffStructure | None) -> TableGame:
    reject_structure(structure)
    scanner = Scanner(text)
    player_count = scanner.read_count("the number of players")
    actions = [scanner.read_count("a number of actions") for _ in range(player_count)]
    scanner.check_table_size(actions)
    payoffs = scanner.read_remaining_numbers(player_count * prod(actions), "payoffs")
    # Within a block, the first player's action varies fastest.
    return TableGame(payoffs.reshape(player_count, -1).reshape(player_count, *actions, order="F"))
