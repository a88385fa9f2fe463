"""The interface of every game: names, payoff bounds and payoff queries."""

import hashlib
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ftql_compiler.state import FloatArray, IntArray
from ftql_games.display import format_game_html
from ftql_games.errors import GameError, PayoffError
from ftql_games.kernel import PayoffKernel, Query

MAX_PLAYERS = 10_000
MAX_ACTIONS = 65_536
MAX_PAYOFF = 1e100  # squares and sums of payoffs stay finite
FINGERPRINT_LENGTH = 32

_LANES_PER_CALL = 64  # keeps a kernel's working set in the CPU cache


class Game(ABC):
    """A finite game in normal form. Player and action indices start at 0.

    Args:
        actions: Each player's action count.
        title: The name that summaries and reports show.
        player_names: A name per player. The default is "player 0", "player 1", etc.
        action_names: Names indexed [player][action]. The default is the action's index.
    """

    #: Whether expected payoffs are exact. If not, they are sampled and have no kernel.
    exact_expectation = True
    #: Whether the kernels are machine code. If not, they call back into Python.
    is_compiled = True
    #: Whether payoffs can be queried. If not, they come only from playing a user's environment.
    has_known_payoffs = True
    #: Whether an inactive player has no effect on the others. If not, its last action stands.
    #: Either there is a sparse kernel, or the sampling kernels accept the action -1.
    accepts_inactive_players = False
    #: Each channel's capacity if the actions are shared channels, otherwise None.
    capacities: FloatArray | None = None
    #: Whether transmissions on one channel collide, and pay 0.
    collisions = False

    def __init__(
        self,
        actions: Sequence[int],
        title: str = "",
        player_names: Sequence[str] | None = None,
        action_names: Sequence[Sequence[str]] | None = None,
    ) -> None:
        if not 1 <= len(actions) <= MAX_PLAYERS:
            raise GameError(f"a game has 1 to {MAX_PLAYERS:,} players, not {len(actions):,}")
        if not all(1 <= count <= MAX_ACTIONS for count in actions):
            raise GameError(f"each player needs 1 to {MAX_ACTIONS:,} actions")
        self.actions = tuple(int(count) for count in actions)
        self.title = title
        if not player_names:
            player_names = [f"player {player}" for player in range(self.player_count)]
        if not action_names:
            names_by_count = {count: tuple(map(str, range(count))) for count in set(self.actions)}
            action_names = [names_by_count[count] for count in self.actions]
        self.player_names = tuple(player_names)
        self.action_names = tuple(tuple(names) for names in action_names)
        if len(self.player_names) != self.player_count:
            raise GameError(
                f"there are {len(self.player_names)} player names for {self.player_count} players"
            )
        name_counts = tuple(len(names) for names in self.action_names)
        if name_counts != self.actions:
            raise GameError(
                f"the action names have the shape {name_counts}, but the payoffs {self.actions}"
            )

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(title={self.title!r}, player_count={self.player_count},"
            f" actions={reprlib.repr(self.actions)})"
        )

    def _repr_html_(self) -> str:
        return format_game_html(self.title, self.player_names, self.action_names, self.get_table())

    @property
    def player_count(self) -> int:
        return len(self.actions)

    @cached_property
    def offsets(self) -> IntArray:
        """Player i's stacked rows are offsets[i]:offsets[i + 1]."""
        return np.cumsum([0, *self.actions], dtype=np.int64)

    @property
    def total_action_count(self) -> int:
        """The number of stacked rows: the sum of all players' action counts."""
        return int(self.offsets[-1])

    @abstractmethod
    def get_bounds(self) -> FloatArray:
        """Return each player's minimum and maximum payoff, with shape (player_count, 2)."""

    @abstractmethod
    def get_kernel(self, query: Query) -> PayoffKernel:
        """Return the C function that evaluates `query`."""

    def get_sampling_kernel(self, query: Query) -> PayoffKernel:
        """Return the kernel that play uses. In a random game, `get_kernel` gives its means."""
        return self.get_kernel(query)

    def get_sparse_kernel(self, query: Query) -> PayoffKernel | None:
        """Return a sampling kernel whose work is proportional to the active players, if any.

        Its input rows are their count, then the index and the action of each. It writes only
        their output rows.
        """
        return None

    def get_table(self) -> FloatArray | None:
        """Return the stored payoffs, of shape (player_count, *actions), or None without a table."""
        return None

    def get_kernel_error(self) -> Exception:
        """Return the cause of the last nonzero status from a kernel."""
        return PayoffError(f"{self.title or 'the game'} could not compute a payoff")

    def compute_fingerprint(self) -> str:
        """Compute a checksum of the payoffs. Journals and sweeps store it."""
        kernel = self.get_kernel(Query.PAYOFFS)
        checksum = hashlib.sha256(self.offsets.data)
        checksum.update(kernel.int_parameters.data)
        checksum.update(kernel.float_parameters.data)
        return checksum.hexdigest()[:FINGERPRINT_LENGTH]

    def compute_payoffs(self, profiles: ArrayLike) -> FloatArray:
        """Compute each player's payoff.

        Args:
            profiles: Action indices, with shape (player_count, n).

        Returns:
            Payoffs, with shape (player_count, n).
        """
        inputs = self._validate_profiles(profiles)
        return self._run_query(Query.PAYOFFS, inputs, self.player_count)

    def compute_deviations(self, profiles: ArrayLike) -> FloatArray:
        """Compute the payoff of every action against the other players' actions.

        Args:
            profiles: Action indices, with shape (player_count, n).

        Returns:
            Stacked payoffs, with shape (total_action_count, n).
        """
        inputs = self._validate_profiles(profiles)
        return self._run_query(Query.DEVIATIONS, inputs, self.total_action_count)

    def compute_expected_payoffs(self, strategies: ArrayLike) -> FloatArray:
        """Compute the expected payoff of every action against the other players' strategies.

        Args:
            strategies: Stacked probabilities, with shape (total_action_count, n).

        Returns:
            Stacked expected payoffs, with the same shape.
        """
        inputs = np.asarray(strategies, dtype=np.float64)
        if inputs.ndim != 2 or len(inputs) != self.total_action_count:
            raise GameError(f"strategies need the shape ({self.total_action_count}, n)")
        return self._run_query(Query.EXPECTED, inputs, self.total_action_count)

    def _parse_bounds(self, bounds: ArrayLike) -> FloatArray:
        """Return a user's (low, high), for all players or for each, with shape (players, 2)."""
        error = GameError(
            f"{self.title}: bounds must be a finite minimum and maximum payoff,"
            " for all players or per player"
        )
        try:
            array = np.array(bounds, dtype=np.float64, ndmin=2)
        except TypeError, ValueError:
            raise error from None
        if array.shape not in {(1, 2), (self.player_count, 2)}:
            raise error
        if not (np.abs(array).max() <= MAX_PAYOFF and (array[:, 0] <= array[:, 1]).all()):
            raise error
        return np.broadcast_to(array, (self.player_count, 2)).copy()

    def _validate_profiles(self, profiles: ArrayLike) -> FloatArray:
        actions = np.asarray(profiles, dtype=np.float64)
        if actions.ndim != 2 or len(actions) != self.player_count:
            raise GameError(f"profiles need the shape ({self.player_count}, n)")
        if not ((actions >= 0) & (actions < np.array(self.actions)[:, None])).all():
            raise GameError("a profile has an action index that is out of range")
        return actions

    def _run_query(self, query: Query, inputs: FloatArray, output_row_count: int) -> FloatArray:
        kernel = self.get_kernel(query)
        column_count = inputs.shape[1]
        outputs = np.empty((output_row_count, column_count))
        scratch = np.empty((kernel.scratch_row_count, min(_LANES_PER_CALL, column_count)))
        for start in range(0, column_count, _LANES_PER_CALL):
            columns = slice(start, start + _LANES_PER_CALL)
            block_inputs = np.ascontiguousarray(inputs[:, columns])
            lane_count = block_inputs.shape[1]
            block_outputs = np.empty((output_row_count, lane_count))
            parameters = (kernel.int_parameters, kernel.float_parameters)
            arrays = (*parameters, block_inputs, block_outputs, scratch)
            if kernel.function(*arrays, lane_count):
                raise self.get_kernel_error()
            outputs[:, columns] = block_outputs
        return outputs
