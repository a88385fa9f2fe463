"""The scale of a game's payoffs, which a few huge penalties do not inflate."""

import numpy as np

from ftql_games.game import Game
from ftql_games.table import TableGame

_PENALTY_GAP_RATIO = 10  # of the gap above a penalty, to the range of the payoffs above that gap


def compute_payoff_scale(game: Game) -> float:
    """Return the largest range of a player's payoffs, without the penalties of a table.

    Penalties are a minority of a player's distinct payoffs that lie below the rest by more than
    ten times the rest's range.
    """
    if not isinstance(game, TableGame):
        return float(np.ptp(game.get_bounds(), axis=1).max())
    scales = []
    for payoffs in game.table:
        descending = np.unique(payoffs)[::-1]
        depths = descending[0] - descending
        majority_depths = depths[len(depths) // 2 :]
        precedes_penalty = np.diff(majority_depths) > _PENALTY_GAP_RATIO * majority_depths[:-1]
        scales.append(majority_depths[:-1][precedes_penalty].min(initial=depths[-1]))
    return float(max(scales))
