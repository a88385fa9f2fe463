"""Games whose payoffs come from a Python function."""

import ctypes
import hashlib
import reprlib
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ftql_compiler.native import NativeFunction, wrap_python_function
from ftql_compiler.state import FloatArray, IntArray
from ftql_games.errors import GameError, PayoffError
from ftql_games.game import FINGERPRINT_LENGTH, MAX_PAYOFF, Game
from ftql_games.kernel import PayoffKernel, Query
from ftql_games.table import MAX_TABLE_PLAYERS
from ftql_games.tabulate import tabulate_game

type Profile = tuple[int, ...]
type PayoffFunction = Callable[[Profile], ArrayLike]

MAX_TABULATED_PROFILES = 100_000
SAMPLED_PROFILE_COUNT = 2_000  # for the bounds and the fingerprint
EXPECTATION_SAMPLE_COUNT = 256
MIN_PROBE_COUNT = 64  # repeated calls that test whether the function is deterministic

_PROBE_TOLERANCE = 1e-12  # relative; a parallel sum may round differently on each call
_MAX_FORMATTED_ACTIONS = 50


def from_function(
    function: PayoffFunction,
    actions: Sequence[int],
    bounds: ArrayLike | None = None,
    title: str = "",
    player_names: Sequence[str] | None = None,
    action_names: Sequence[Sequence[str]] | None = None,
) -> Game:
    """Build the game of a deterministic payoff function.

    A game of up to MAX_TABULATED_PROFILES profiles is tabulated immediately. A larger one calls
    the function during play.

    Args:
        function: Maps a tuple with an action index per player to a payoff per player.
        actions: Each player's action count.
        bounds: The minimum and maximum payoff of a game that is not tabulated, with shape (2,) or
            (player_count, 2). The default is the range over sampled profiles.
        title, player_names, action_names: As in `Game`.

    Raises:
        GameError: Two calls with one profile returned different payoffs.
    """
    game = FunctionGame(function, actions, bounds, title, player_names, action_names)
    profile_count = prod(game.actions)
    if game.player_count > MAX_TABLE_PLAYERS or profile_count > MAX_TABULATED_PROFILES:
        profiles = game.sample_profiles(MIN_PROBE_COUNT)
        _check_deterministic(game, profiles, game.compute_payoffs(profiles))
        return game
    table_game = tabulate_game(game)
    indices = np.random.default_rng(0).permutation(profile_count)[:SAMPLED_PROFILE_COUNT]
    indices = np.resize(indices, max(len(indices), MIN_PROBE_COUNT))
    profiles = np.array(np.unravel_index(indices, game.actions))
    _check_deterministic(game, profiles, table_game.table[:, *profiles])
    return table_game


def _check_deterministic(game: Game, profiles: IntArray, first_payoffs: FloatArray) -> None:
    """Evaluate `profiles` again, in reverse order, and compare with `first_payoffs`."""
    second_payoffs = game.compute_payoffs(profiles[:, ::-1])[:, ::-1]
    tolerances = _PROBE_TOLERANCE * np.abs(first_payoffs).max(axis=0)
    mismatches = np.argwhere(np.abs(second_payoffs - first_payoffs) > tolerances)
    if len(mismatches):
        player, column = mismatches[0]
        raise GameError(
            f"{game.title} is random or keeps state: at profile"
            f" {_format_profile(tuple(profiles[:, column].tolist()))} it paid player {player}"
            f" {first_payoffs[player, column]}, then {second_payoffs[player, column]}; return the"
            " mean payoffs and add randomness with `noise`, or use an environment class"
        )


class FunctionGame(Game):
    """A game whose kernels call back into Python. `from_function` documents the arguments."""

    exact_expectation = False
    is_compiled = False

    def __init__(
        self,
        function: PayoffFunction,
        actions: Sequence[int],
        bounds: ArrayLike | None = None,
        title: str = "",
        player_names: Sequence[str] | None = None,
        action_names: Sequence[Sequence[str]] | None = None,
    ) -> None:
        title = title or str(getattr(function, "__name__", "the payoff function"))
        super().__init__(actions, title, player_names, action_names)
        self.function = function
        self._bounds = None if bounds is None else self._parse_bounds(bounds)
        # A callback must outlive every use of its address.
        self._callbacks: dict[Query, NativeFunction] = {}
        self._error: BaseException | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_callbacks": {}, "_error": None}

    def get_bounds(self) -> FloatArray:
        if self._bounds is not None:
            return self._bounds.copy()
        payoffs = self._sampled_payoffs
        return np.stack([payoffs.min(axis=1), payoffs.max(axis=1)], axis=1)

    def compute_fingerprint(self) -> str:
        checksum = hashlib.sha256(self.offsets.tobytes() + self._sampled_payoffs.tobytes())
        return checksum.hexdigest()[:FINGERPRINT_LENGTH]

    def get_kernel(self, query: Query) -> PayoffKernel:
        if query is Query.EXPECTED:
            raise GameError(
                f"{self.title} has over {MAX_TABULATED_PROFILES:,} profiles, too many for exact"
                " expected payoffs; use `feedback=bandit` or `feedback=vector`"
            )
        callback = wrap_python_function(partial(self._run_callback, query))
        return PayoffKernel(self._callbacks.setdefault(query, callback), self.offsets, np.empty(0))

    def get_kernel_error(self) -> Exception:
        if isinstance(self._error, Exception):
            return self._error
        # Only an interrupt can stop a callback before it records its error.
        raise self._error or KeyboardInterrupt

    def sample_profiles(self, count: int) -> IntArray:
        """Draw seeded profiles with shape (player_count, count).

        The columns range from independent actions to one common action, since extreme payoffs
        tend to occur when all players choose the same action.
        """
        rng = np.random.default_rng(0)
        action_counts = np.array(self.actions)[:, None]
        independent_actions = rng.integers(action_counts, size=(self.player_count, count))
        common_actions = rng.integers(action_counts.max(), size=count) % action_counts
        # The ramp exceeds [0, 1], so that a seventh of the columns are of each pure kind.
        use_common_action = rng.random(independent_actions.shape) < np.linspace(-0.2, 1.2, count)
        return np.where(use_common_action, common_actions, independent_actions)

    @cached_property
    def _sampled_payoffs(self) -> FloatArray:
        return self.compute_payoffs(self.sample_profiles(SAMPLED_PROFILE_COUNT))

    def _run_query(self, query: Query, inputs: FloatArray, output_row_count: int) -> FloatArray:
        if query is Query.EXPECTED:
            return self._estimate_expected_payoffs(inputs)
        return super()._run_query(query, inputs, output_row_count)

    def _estimate_expected_payoffs(self, strategies: FloatArray) -> FloatArray:
        """Average over a seeded Latin hypercube sample, which is the same for every column."""
        strata = (np.arange(EXPECTATION_SAMPLE_COUNT) + 0.5) / EXPECTATION_SAMPLE_COUNT
        rng = np.random.default_rng(0)
        uniform_samples = rng.permuted(np.tile(strata, (self.player_count, 1)), axis=1)
        estimates = np.empty_like(strategies)
        for column, stacked_strategy in enumerate(strategies.T):
            player_strategies = np.split(stacked_strategy, self.offsets[1:-1])
            sampled_actions = [
                np.searchsorted(strategy.cumsum()[:-1], samples)
                for strategy, samples in zip(player_strategies, uniform_samples, strict=True)
            ]
            profiles, counts = np.unique(sampled_actions, axis=1, return_counts=True)
            weights = counts / EXPECTATION_SAMPLE_COUNT
            estimates[:, column] = self.compute_deviations(profiles) @ weights
        return estimates

    def _run_callback(self, query: Query, *arguments: int) -> int:
        """Implement the calling convention of `ftql_games.kernel` in Python."""
        try:
            _, _, input_address, output_address, _, lane_count = arguments
            is_payoff_query = query is Query.PAYOFFS
            row_count = self.player_count if is_payoff_query else self.total_action_count
            evaluate = self._evaluate_profile if is_payoff_query else self._evaluate_deviations
            inputs = _view_matrix(input_address, self.player_count, lane_count)
            outputs = _view_matrix(output_address, row_count, lane_count)
            for lane, profile in enumerate(inputs.T.astype(np.int64).tolist()):
                outputs[:, lane] = evaluate(tuple(profile))
        except BaseException as error:  # an exception cannot propagate through the C caller
            self._error = error
            return 1
        return 0

    def _evaluate_deviations(self, profile: Profile) -> FloatArray:
        payoffs = np.repeat(self._evaluate_profile(profile), self.actions)
        for player, played_action in enumerate(profile):
            for action in range(self.actions[player]):
                if action != played_action:
                    deviation = (*profile[:player], action, *profile[player + 1 :])
                    payoff = self._evaluate_profile(deviation)[player]
                    payoffs[self.offsets[player] + action] = payoff
        return payoffs

    def _evaluate_profile(self, profile: Profile) -> FloatArray:
        try:
            result = self.function(profile)
        except (Exception, SystemExit) as error:
            raise self._build_error(profile, f"raised {type(error).__name__}: {error}") from error
        try:
            payoffs = np.array(result, ndmin=1).astype(np.float64, casting="same_kind")
            if payoffs.shape == (self.player_count,) and np.abs(payoffs).max() <= MAX_PAYOFF:
                return payoffs
        except TypeError, ValueError:
            pass
        expected = f"{self.player_count} finite numbers, one per player"
        raise self._build_error(profile, f"returned {reprlib.repr(result)}, not {expected}")

    def _build_error(self, profile: Profile, cause: str) -> PayoffError:
        return PayoffError(f"at profile {_format_profile(profile)}, {self.title} {cause}")


def _format_profile(profile: Profile) -> str:
    return reprlib.Repr(maxtuple=_MAX_FORMATTED_ACTIONS).repr(profile)


def _view_matrix(address: int, row_count: int, lane_count: int) -> FloatArray:
    buffer = (ctypes.c_double * (row_count * lane_count)).from_address(address)
    return np.ctypeslib.as_array(buffer).reshape(row_count, lane_count)
