"""The data of static/players.js, which shows the players in the dashboard and in a replay."""

from collections.abc import Sequence
from importlib.resources import files

import msgspec
import numpy as np

from ftql.evaluation.result import FloatArray, GameInfo

STATIC_DIRECTORY = files("ftql.reports") / "static"
MAX_DISPLAYED_PLAYERS = 2000
_MAX_DETAILED_PLAYERS = 60  # each of more players is a square, in its main action's color
_MAX_DISPLAYED_ACTIONS = 8
_SHARE_DECIMALS = 3

#: One player's (action index, share) pairs, with the largest share first.
type ActionShares = list[tuple[int, float]]


class PlayerList(msgspec.Struct, frozen=True):
    """The names of the displayed players and of their actions.

    Attributes:
        player_count: All players, including those that are not displayed.
        action_sets: The distinct lists of action names.
        action_set_indices: [displayed player], an index into `action_sets`.
        is_detailed: Whether each player has room for its name and several actions.
    """

    player_count: int
    player_names: list[str]
    action_sets: list[tuple[str, ...]]
    action_set_indices: list[int]
    is_detailed: bool


def build_player_list(game: GameInfo) -> PlayerList:
    """List the first MAX_DISPLAYED_PLAYERS players of `game`."""
    index_by_action_set: dict[tuple[str, ...], int] = {}
    action_set_indices = [
        index_by_action_set.setdefault(tuple(names), len(index_by_action_set))
        for names in game.action_names[:MAX_DISPLAYED_PLAYERS]
    ]
    return PlayerList(
        player_count=len(game.player_names),
        player_names=game.player_names[:MAX_DISPLAYED_PLAYERS],
        action_sets=list(index_by_action_set),
        action_set_indices=action_set_indices,
        is_detailed=len(game.player_names) <= _MAX_DETAILED_PLAYERS,
    )


def select_action_shares(weights: Sequence[FloatArray]) -> list[ActionShares]:
    """Return each displayed player's main actions.

    Args:
        weights: [player][action], counts or probabilities. A player with only zeros gets no pairs.
    """
    max_action_count = _MAX_DISPLAYED_ACTIONS if len(weights) <= _MAX_DETAILED_PLAYERS else 1
    selections = []
    for player_weights in weights[:MAX_DISPLAYED_PLAYERS]:
        total = float(player_weights.sum())
        actions = np.argsort(-player_weights, kind="stable")[:max_action_count]
        pairs = zip(actions.tolist(), player_weights[actions].tolist(), strict=True)
        selections.append(
            [(action, round(weight / total, _SHARE_DECIMALS)) for action, weight in pairs if weight]
        )
    return selections
