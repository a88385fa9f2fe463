"""Which players are absent in a round."""

from collections.abc import Sequence

import numpy as np

from ftql_compiler.state import IntArray
from ftql_protocol.config import PlayerConfig


class AbsenceTable:
    """All absences of `player_configs`, in arrays for lookups in many rounds."""

    def __init__(self, player_configs: Sequence[PlayerConfig]) -> None:
        rows = [
            (config.player, start_round, end_round)
            for config in player_configs
            for start_round, end_round in config.absences
        ]
        self._columns = np.array(rows, np.int64).reshape(-1, 3).T

    def find_absent_players(self, round_index: int) -> IntArray:
        """Return the players that are absent in the round `round_index`, in ascending order."""
        players, start_rounds, end_rounds = self._columns
        is_absent = (start_rounds <= round_index) & (round_index < end_rounds)
        absent_players: IntArray = players[is_absent]
        return absent_players
