"""The description of a user's environment: a game whose payoffs are known only by playing it."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.game import FINGERPRINT_LENGTH, Game
from ftql_games.kernel import PayoffKernel, Query


class UserEnvironment(Protocol):
    """The methods of a user's environment. docs/environments.md describes them."""

    def reset(self, rng: np.random.Generator) -> object: ...

    def step(self, round_index: int, actions: tuple[int, ...]) -> ArrayLike: ...


# Takes the replica's index, and the arguments that a constructor may name.
type InstanceFactory = Callable[[int, dict[str, Any]], UserEnvironment]


class UserEnvironmentGame(Game):
    """The players, actions and payoff bounds of a user's environment. It answers no query.

    Args:
        create_instance: Returns the environment of one replica.
        actions: Each player's action count.
        title: The name of the user's class or function.
        bounds: The minimum and maximum reward, which broadcast to (player_count, 2).
        has_assumed_bounds: Whether `bounds` is a default, which the user did not declare.
        is_replayable: Whether the same seed and actions give the same rewards again.
        player_names: A name per player.
    """

    has_known_payoffs = False
    exact_expectation = False
    is_compiled = False

    def __init__(
        self,
        create_instance: InstanceFactory,
        actions: Sequence[int],
        *,
        title: str,
        bounds: ArrayLike,
        has_assumed_bounds: bool,
        is_replayable: bool,
        player_names: Sequence[str] | None,
    ) -> None:
        super().__init__(actions, title, player_names)
        self.create_instance = create_instance
        self.has_assumed_bounds = has_assumed_bounds
        self.is_replayable = is_replayable
        self._bounds = self._parse_bounds(bounds)

    def get_bounds(self) -> FloatArray:
        return self._bounds

    def get_kernel(self, query: Query) -> PayoffKernel:
        raise GameError(f"{self.title} is an environment: it can be played, but not analyzed")

    def compute_fingerprint(self) -> str:
        checksum = hashlib.sha256(self.offsets.tobytes() + self._bounds.tobytes())
        checksum.update(self.title.encode())
        return checksum.hexdigest()[:FINGERPRINT_LENGTH]
