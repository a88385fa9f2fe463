"""The game that devices face on average when each of them transmits only with some probability."""

import numpy as np
from numpy.typing import ArrayLike

from ftql_compiler.state import FloatArray, IntArray
from ftql_games.errors import GameError
from ftql_games.game import Game
from ftql_games.kernel import PayoffKernel, Query
from ftql_games.wireless.channels import ChannelGame


class ActivityGame(Game):
    """A device's payoff is that of one of its transmissions, averaged over who else transmits.

    Its players are the devices whose activity is above 0. It is for analysis, and has no kernel.

    Args:
        game: The game in which every device transmits.
        activities: [device], the probability that it transmits in a round.

    Attributes:
        devices: [player], its index in `game`.
    """

    def __init__(self, game: ChannelGame, activities: FloatArray) -> None:
        self.devices: IntArray = np.flatnonzero(activities)
        self._channel_count = len(game.capacities)
        self._row_activities = activities[self.devices].repeat(self._channel_count)[:, np.newaxis]
        self._game = ChannelGame(
            len(self.devices), game.capacities, game.gains[self.devices], game.collisions
        )
        super().__init__(self._game.actions, game.title)

    def get_bounds(self) -> FloatArray:
        return self._game.get_bounds()

    def get_kernel(self, query: Query) -> PayoffKernel:
        raise GameError("the mean game of devices that sleep cannot be played")

    def compute_expected_payoffs(self, strategies: ArrayLike) -> FloatArray:
        # A channel's load depends only on each device's probability of transmitting on it.
        return self._game.compute_expected_payoffs(np.asarray(strategies) * self._row_activities)

    def compute_deviations(self, profiles: ArrayLike) -> FloatArray:
        if (self._row_activities == 1).all():
            return self._game.compute_deviations(profiles)
        actions = self._validate_profiles(profiles)
        is_played = actions[:, np.newaxis] == np.arange(self._channel_count)[:, np.newaxis]
        return self.compute_expected_payoffs(is_played.reshape(self.total_action_count, -1))

    def compute_payoffs(self, profiles: ArrayLike) -> FloatArray:
        played_rows = self.offsets[:-1, np.newaxis] + np.asarray(profiles, np.int64)
        return np.take_along_axis(self.compute_deviations(profiles), played_rows, axis=0)
