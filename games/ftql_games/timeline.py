"""Games whose payoffs change at given rounds."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ftql_compiler.state import FloatArray, IntArray
from ftql_games.game import FINGERPRINT_LENGTH, Game
from ftql_games.kernel import PayoffKernel, Query
from ftql_games.wireless.channels import ChannelGame

type KernelGetter = Callable[[Game], PayoffKernel]


@dataclass(frozen=True)
class ArrayChanges:
    """An array that changes over time, stored as its initial values and a list of assignments.

    From round `rounds[i]` on, the item at `indices[i]` is `values[i]`. `rounds` is sorted.
    """

    initial_values: FloatArray | IntArray
    rounds: IntArray
    indices: IntArray
    values: FloatArray | IntArray


class GameTimeline:
    """A sequence of games with the same players and actions. Each is in force for one segment.

    Args:
        start_rounds: The 0-based round in which each segment starts; increasing from 0.
        games: The game of each segment.
    """

    def __init__(self, start_rounds: Sequence[int] | IntArray, games: Sequence[Game]) -> None:
        self.start_rounds: IntArray = np.array(start_rounds, dtype=np.int64)
        self._games = games

    @property
    def is_constant(self) -> bool:
        """Whether one game is in force throughout."""
        return len(self.start_rounds) == 1

    @property
    def event_rounds(self) -> list[int]:
        """The rounds in which an event changes a parameter."""
        return [int(start_round) for start_round in self.start_rounds[1:]]

    @property
    def has_collisions(self) -> bool:
        """Whether transmissions on one channel collide, in every segment."""
        return all(game.collisions for game in self._games)

    @property
    def has_jammed_channels(self) -> bool:
        """Whether a device can earn 0 without a collision."""
        return any(
            isinstance(game, ChannelGame) and not game.solo_payoffs.all() for game in self._games
        )

    @cached_property
    def final_game(self) -> Game:
        """The game in force in the last round, to which equilibrium measures refer."""
        return self.get_game(len(self.start_rounds) - 1)

    def get_game(self, segment_index: int) -> Game:
        """Return the game in force from round `start_rounds[segment_index]`."""
        return self._games[segment_index]

    def iter_games(self) -> Iterator[Game]:
        """Yield the game of each segment."""
        return iter(self._games)

    def get_bounds(self) -> FloatArray:
        """Return each player's minimum and maximum payoff in any segment, as `Game.get_bounds`."""
        bounds = np.array([game.get_bounds() for game in self._games])
        return np.stack([bounds[..., 0].min(axis=0), bounds[..., 1].max(axis=0)], axis=1)

    def compute_parameter_changes(self, get_kernel: KernelGetter) -> tuple[ArrayChanges, ...]:
        """Return the changes to a kernel's `int_parameters`, and those to its floats."""
        kernels = [get_kernel(game) for game in self._games]
        return (
            self._compute_array_changes([kernel.int_parameters for kernel in kernels]),
            self._compute_array_changes([kernel.float_parameters for kernel in kernels]),
        )

    def count_parameters(self) -> int:
        """Return the maximum number of kernel parameters in any segment."""
        kernels = (game.get_kernel(Query.PAYOFFS) for game in self._games)
        return max(kernel.int_parameters.size + kernel.float_parameters.size for kernel in kernels)

    def count_scratch_rows(self, get_kernel: KernelGetter) -> int:
        """Return the maximum `scratch_row_count` of a kernel in any segment."""
        return max(get_kernel(game).scratch_row_count for game in self._games)

    def compute_fingerprint(self) -> str:
        """Compute a checksum of the payoffs in every round. It is the game's if that is fixed."""
        if self.is_constant:
            return self.final_game.compute_fingerprint()
        checksum = hashlib.sha256(self.final_game.offsets.data)
        for changes in self.compute_parameter_changes(lambda game: game.get_kernel(Query.PAYOFFS)):
            for array in vars(changes).values():
                checksum.update(array.tobytes())
        return checksum.hexdigest()[:FINGERPRINT_LENGTH]

    def _compute_array_changes(self, arrays: Sequence[FloatArray | IntArray]) -> ArrayChanges:
        size = max(array.size for array in arrays)
        padded = np.array([np.pad(array.ravel(), (0, size - array.size)) for array in arrays])
        previous_segments, indices = np.nonzero(padded[1:] != padded[:-1])
        segments = previous_segments + 1
        return ArrayChanges(
            padded[0], self.start_rounds[segments], indices, padded[segments, indices]
        )
