"""Convert any small game to a table."""

from math import prod

import numpy as np

from ftql_games.game import Game
from ftql_games.table import TableGame, check_table_size

_PROFILES_PER_CHUNK = 65_536


def tabulate_game(game: Game) -> TableGame:
    """Return `game` as a table. Raise GameError if the table would be too large."""
    if isinstance(game, TableGame):
        return game
    check_table_size(game.actions)
    profile_count = prod(game.actions)
    payoffs = np.empty((game.player_count, profile_count))
    for start in range(0, profile_count, _PROFILES_PER_CHUNK):
        end = min(start + _PROFILES_PER_CHUNK, profile_count)
        profiles = np.unravel_index(np.arange(start, end), game.actions)
        payoffs[:, start:end] = game.compute_payoffs(profiles)
    table = payoffs.reshape(game.player_count, *game.actions)
    return TableGame(table, game.title, game.player_names, game.action_names)
