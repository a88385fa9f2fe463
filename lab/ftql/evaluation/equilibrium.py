"""Distance from equilibrium, with each role facing the mean strategies of the other roles.

Arrays here are *stacked*: their last axis has the first role's actions, then the second's, etc.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from ftql.evaluation.result import BoolArray, FloatArray
from ftql_games.game import Game
from ftql_games.measures import CONVERGED_PROBABILITY, RELATIVE_TIE_TOLERANCE, is_nash

MAX_ESTIMATE_SAMPLE_COUNT = 256  # profiles behind expected payoffs that a game cannot compute

_MAX_SAMPLE_COUNT = 64  # profiles behind a relative gain
_MIN_SAMPLE_COUNT = 2
_MAX_SAMPLED_VALUES = 1_000_000  # replicas × profiles × actions
_CHUNK_VALUES = 1_000_000  # replicas × actions in one query
_SUPPORT_THRESHOLD = 0.01  # an action is in the support from this fraction of the modal probability
_BEST_RESPONSE_PROBABILITY = 0.99


@lru_cache(maxsize=1)
def _draw_quantiles(sample_count: int, role_count: int) -> FloatArray:
    """Return a seeded Latin hypercube, as [sample, role]. Callers must not modify it."""
    generator = np.random.default_rng(0)
    strata = (np.arange(sample_count) + generator.random((role_count, 1))) / sample_count
    quantiles: FloatArray = generator.permuted(strata, axis=1).T
    return quantiles


class EquilibriumEvaluator:
    """Evaluates the players' strategies against a game.

    Args:
        game: The game, whose players are the roles.
        population: The number of players in each role.
        estimate_sample_count: The profiles to sample if the game has no exact expectation.

    Attributes:
        players: The indices of the players that are in the game.
    """

    def __init__(
        self,
        game: Game,
        population: int = 1,
        estimate_sample_count: int = MAX_ESTIMATE_SAMPLE_COUNT,
    ) -> None:
        self.game = game
        self.population = population
        self.players: Sequence[int] = range(game.player_count * population)
        self.estimate_sample_count = estimate_sample_count
        self._action_counts = np.array(game.actions)

    def stack_by_role(self, by_player: Sequence[FloatArray]) -> FloatArray:
        """Average [player][..., action] over each role's members, and stack the roles."""
        if self.population > 1:
            by_player = [
                np.mean(by_player[start : start + self.population], axis=0)
                for start in range(0, len(by_player), self.population)
            ]
        return np.concatenate(by_player, axis=-1)

    def average_by_role(self, values: FloatArray) -> FloatArray:
        """Map [player, replica] to the members' means, as [replica, role]."""
        means: FloatArray = values.reshape(self.game.player_count, self.population, -1).mean(axis=1)
        return means.T

    def sum_by_role(self, stacked: FloatArray) -> FloatArray:
        """Sum over each role's actions, which leaves [..., role]."""
        return np.add.reduceat(stacked, self.game.offsets[:-1], axis=-1)

    def max_by_role(self, stacked: FloatArray) -> FloatArray:
        """Take the maximum over each role's actions, which leaves [..., role]."""
        return np.maximum.reduceat(stacked, self.game.offsets[:-1], axis=-1)

    def repeat_by_action(self, by_role: FloatArray) -> FloatArray:
        """Repeat [..., role] for each of the role's actions, which gives a stacked array."""
        return by_role.repeat(self._action_counts, axis=-1)

    def compute_payoff_vectors(self, probabilities: FloatArray) -> FloatArray:
        """Map stacked [replica, action] probabilities to each action's expected payoff."""
        vectors = np.empty_like(probabilities)
        is_exact = self.game.exact_expectation
        chunk_size = max(1, _CHUNK_VALUES // probabilities.shape[1]) if is_exact else 1
        for start in range(0, len(probabilities), chunk_size):
            chunk = slice(start, start + chunk_size)
            if is_exact:
                vectors[chunk] = self.game.compute_expected_payoffs(probabilities[chunk].T).T
            else:
                samples = self.sample_payoff_vectors(
                    probabilities[chunk], self.estimate_sample_count
                )
                vectors[chunk] = samples.mean(axis=0)
        return vectors

    def sample_payoff_vectors(self, probabilities: FloatArray, sample_count: int) -> FloatArray:
        """Return stacked [sample, replica, action] payoffs against profiles drawn from play.

        The draws are a seeded Latin hypercube, so a replica's result does not depend on the others,
        and each role's drawn actions match its probabilities to within one draw.
        """
        replica_count, row_count = probabilities.shape
        role_count = self.game.player_count
        # Each role's probabilities sum to 1, so role r's distribution spans r to r + 1.
        targets = np.arange(role_count) + _draw_quantiles(sample_count, role_count)
        rows = [np.searchsorted(cumulative, targets) for cumulative in probabilities.cumsum(axis=1)]
        profiles = (np.stack(rows, axis=1) - self.game.offsets[:-1]).reshape(-1, role_count)
        profiles = profiles.clip(0, self._action_counts - 1)
        payoffs = self.game.compute_deviations(profiles.T)
        return payoffs.T.reshape(sample_count, replica_count, row_count)

    def compute_nash_conv_history(self, snapshots: Sequence[FloatArray]) -> FloatArray:
        """Map [player][replica, snapshot, action] to NashConv as [replica, snapshot]."""
        stacked = self.stack_by_role(snapshots)
        profile = MixedProfile(self, stacked.reshape(-1, stacked.shape[-1]))
        return profile.nash_conv.reshape(stacked.shape[:2])

    def find_pure_equilibria(self, probabilities: FloatArray) -> BoolArray:
        """Return [replica]: whether the roles are concentrated on a pure Nash equilibrium."""
        is_concentrated = self.max_by_role(probabilities) >= CONVERGED_PROBABILITY
        is_equilibrium: BoolArray = is_concentrated.all(axis=1)
        if is_equilibrium.any():
            modal_rows = (probabilities[is_equilibrium] >= CONVERGED_PROBABILITY).nonzero()[1]
            profiles = modal_rows.reshape(-1, self.game.player_count) - self.game.offsets[:-1]
            is_equilibrium[is_equilibrium.nonzero()] = is_nash(self.game, profiles.T)
        return is_equilibrium

    def find_stable(
        self, by_player: Sequence[FloatArray], is_pure_equilibrium: BoolArray
    ) -> BoolArray:
        """Return [replica]: whether each member of a pure equilibrium's roles is concentrated."""
        stable = is_pure_equilibrium.copy()
        if self.population > 1:
            for strategy in by_player:
                stable &= strategy.max(axis=1) >= CONVERGED_PROBABILITY
        return stable


class MixedProfile:
    """A mixed strategy for each replica and role. Each measure is computed on first access.

    Args:
        evaluator: Holds the game.
        probabilities: Stacked [replica, action].
    """

    def __init__(self, evaluator: EquilibriumEvaluator, probabilities: FloatArray) -> None:
        self.evaluator = evaluator
        self.probabilities = probabilities

    def take_replicas(self, replicas: slice | BoolArray) -> MixedProfile:
        """Return the selected replicas, which share this profile's expected payoffs."""
        subset = MixedProfile(self.evaluator, self.probabilities[replicas])
        subset.payoff_vectors = self.payoff_vectors[replicas]
        return subset

    @cached_property
    def payoff_vectors(self) -> FloatArray:
        """Stacked [replica, action]: each action's expected payoff."""
        return self.evaluator.compute_payoff_vectors(self.probabilities)

    @cached_property
    def best_payoffs(self) -> FloatArray:
        """[replica, role]: the expected payoff of a best response."""
        return self.evaluator.max_by_role(self.payoff_vectors)

    @cached_property
    def gains(self) -> FloatArray:
        """[replica, role]: what a best response would add."""
        shortfalls = self.evaluator.repeat_by_action(self.best_payoffs) - self.payoff_vectors
        return self.evaluator.sum_by_role(self.probabilities * shortfalls)

    @property
    def nash_conv(self) -> FloatArray:
        """[replica]: the sum of the roles' gains."""
        total: FloatArray = self.gains.sum(axis=1)
        return total

    @cached_property
    def is_best_response(self) -> BoolArray:
        """Stacked [replica, action]: whether the action is best, to within rounding error."""
        thresholds = self.best_payoffs - RELATIVE_TIE_TOLERANCE * abs(self.best_payoffs)
        return self.payoff_vectors >= self.evaluator.repeat_by_action(thresholds)

    @cached_property
    def sampled_payoffs(self) -> FloatArray:
        """Stacked [sample, replica, action]: payoffs against profiles drawn from this one."""
        sample_count = min(
            max(_MAX_SAMPLED_VALUES // self.probabilities.size, _MIN_SAMPLE_COUNT),
            _MAX_SAMPLE_COUNT,
            self.evaluator.estimate_sample_count,
        )
        return self.evaluator.sample_payoff_vectors(self.probabilities, sample_count)

    @cached_property
    def hindsight_gains(self) -> FloatArray:
        """[replica, role]: what a role would gain if it saw the others' actions before acting.

        It chooses among its support and its best responses. So this payoff scale ignores unused
        actions, and any payoff term that the role's own action does not affect.
        """
        evaluator = self.evaluator
        modal_probabilities = evaluator.repeat_by_action(evaluator.max_by_role(self.probabilities))
        in_support = self.probabilities >= _SUPPORT_THRESHOLD * modal_probabilities
        candidates = np.where(in_support | self.is_best_response, self.sampled_payoffs, -np.inf)
        mean_payoffs = evaluator.sum_by_role(self.probabilities * self.sampled_payoffs.mean(axis=0))
        gains: FloatArray = evaluator.max_by_role(candidates).mean(axis=0) - mean_payoffs
        return gains

    @cached_property
    def plays_best_response(self) -> BoolArray:
        """[replica, role]: whether nearly all its probability is on best responses."""
        weights = self.evaluator.sum_by_role(self.probabilities * self.is_best_response)
        return weights >= _BEST_RESPONSE_PROBABILITY

    @cached_property
    def relative_gains(self) -> FloatArray:
        """[replica, role]: the gain as a fraction of the hindsight gain, from 0 to 1.

        It is 0 for a role that `plays_best_response`, where both gains vanish together.
        """
        scales = np.maximum(self.hindsight_gains, self.gains)
        has_gain = ~self.plays_best_response & (scales > 0)
        ratios: FloatArray = np.divide(self.gains, scales, np.zeros_like(scales), where=has_gain)
        return ratios
