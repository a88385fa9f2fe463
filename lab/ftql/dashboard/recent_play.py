"""What each player has played recently, from the cumulative counts of its actions."""

import numpy as np

from ftql.evaluation.result import FloatArray, GameInfo
from ftql.reports.player_panel import ActionShares, select_action_shares

_HALF_LIFE_ACTIONS = 10  # a player's earlier play counts half after this many further actions
_HALF_LIFE_ROUNDS = 10  # likewise for the loads
_MIN_PLAYERS_FOR_LOADS = 5  # fewer are clear from their own bars, unless they share channels
_LOAD_DECIMALS = 3


class RecentPlay:
    """Exponentially weighted counts of one replica's actions."""

    def __init__(self, game: GameInfo) -> None:
        self._action_counts = [len(names) for names in game.action_names]
        self._player_offsets = np.cumsum([0, *self._action_counts[:-1]])
        self._has_loads = game.capacities is not None or (
            len(game.action_names) >= _MIN_PLAYERS_FOR_LOADS
            and all(names == game.action_names[0] for names in game.action_names)
        )
        self._completed_rounds = 0
        self._cumulative_counts = np.zeros(sum(self._action_counts))
        self._weights = np.zeros_like(self._cumulative_counts)
        self._load_weights = np.zeros(self._action_counts[0])
        self._round_weight = 0.0

    def update(self, completed_rounds: int, cumulative_counts: FloatArray) -> None:
        """Add the play since the last call. `cumulative_counts` is [all players' actions]."""
        counts = cumulative_counts - self._cumulative_counts
        player_totals = np.add.reduceat(counts, self._player_offsets)
        decay = np.repeat(0.5 ** (player_totals / _HALF_LIFE_ACTIONS), self._action_counts)
        self._weights = decay * self._weights + counts
        if self._has_loads:
            round_count = completed_rounds - self._completed_rounds
            load_decay = 0.5 ** (round_count / _HALF_LIFE_ROUNDS)
            load_counts = counts.reshape(len(self._action_counts), -1).sum(axis=0)
            self._load_weights = load_decay * self._load_weights + load_counts
            self._round_weight = load_decay * self._round_weight + round_count
        self._completed_rounds = completed_rounds
        self._cumulative_counts = cumulative_counts

    def compute_action_shares(self) -> list[ActionShares]:
        """Return each displayed player's main actions."""
        return select_action_shares(np.split(self._weights, self._player_offsets[1:]))

    def compute_loads(self) -> list[float]:
        """Return [action]: its mean number of players. Empty unless players share their actions."""
        if not self._round_weight:
            return []
        return [
            round(load / self._round_weight, _LOAD_DECIMALS) for load in self._load_weights.tolist()
        ]
