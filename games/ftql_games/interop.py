"""Convert the game objects of other libraries, which are recognized by their attributes."""

from typing import Any

import numpy as np

from ftql_games.table import TableGame, check_table_size


def convert_library_game(source: Any) -> TableGame | None:
    """Convert a game of Nashpy, QuantEcon, pygambit or OpenSpiel. Return None for other objects."""
    if isinstance(source, type):
        return None
    if hasattr(source, "payoff_matrices"):  # Nashpy: a matrix [row, column] per player
        return TableGame(source.payoff_matrices)
    if hasattr(source, "payoff_profile_array"):  # QuantEcon: the last axis is the players'
        return TableGame(np.moveaxis(source.payoff_profile_array, -1, 0))
    if hasattr(source, "to_arrays") and hasattr(source, "players"):
        return _convert_gambit_game(source)
    if hasattr(source, "row_utilities"):
        return _convert_open_spiel_matrix_game(source)
    if hasattr(source, "player_utilities") and hasattr(source, "action_name"):
        return _convert_open_spiel_tensor_game(source)
    return None


def _convert_gambit_game(source: Any) -> TableGame:
    """Convert a pygambit game. A game tree gives its reduced normal form."""
    if hasattr(source, "get_strategies"):  # from pygambit 17, players and strategies are labels
        player_names = list(source.players)
        action_names = [list(source.get_strategies(player)) for player in player_names]
    else:
        player_names = [player.label for player in source.players]
        action_names = [
            [strategy.label for strategy in player.strategies] for player in source.players
        ]
    check_table_size([len(names) for names in action_names])
    return TableGame(
        np.array(source.to_arrays(), dtype=np.float64),
        title=source.title,
        player_names=_number_empty_labels(player_names),
        action_names=[_number_empty_labels(names) for names in action_names],
    )


def _number_empty_labels(labels: list[str]) -> list[str]:
    return [label or str(number) for number, label in enumerate(labels, 1)]


def _convert_open_spiel_matrix_game(source: Any) -> TableGame:
    return TableGame(
        [source.row_utilities(), source.col_utilities()],
        title=source.get_type().long_name,
        player_names=["row", "column"],
        action_names=[
            [source.row_action_name(row) for row in range(source.num_rows())],
            [source.col_action_name(column) for column in range(source.num_cols())],
        ],
    )


def _convert_open_spiel_tensor_game(source: Any) -> TableGame:
    actions = source.shape()
    return TableGame(
        [source.player_utilities(player) for player in range(len(actions))],
        title=source.get_type().long_name,
        action_names=[
            [source.action_name(player, action) for action in range(action_count)]
            for player, action_count in enumerate(actions)
        ],
    )
