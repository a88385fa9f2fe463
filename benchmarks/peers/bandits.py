"""Selfish bandit learners on Bernoulli channels with collisions, in NumPy and in float64 JAX.

Both libraries run the same source, vectorized over the devices and the replicas.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
lazy import jax

from peers.arrays import Array, Backend, JaxBackend, NumpyBackend

_EPSILON = 1e-9  # keeps logarithms finite
_NEWTON_ITERATION_COUNT = 2  # from the third-order starting point
_TIE_BREAKING_NOISE = 1e-9


class Experiment(NamedTuple):
    """`learner_class` is a named tuple of arrays, with the methods of `Thompson`."""

    learner_class: Any
    channel_means: Sequence[float]
    device_count: int
    replica_count: int
    round_count: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.channel_means), self.device_count, self.replica_count


class Thompson(NamedTuple):
    successes: Array
    failures: Array

    @classmethod
    def create(cls, shape: tuple[int, int, int]) -> Self:
        return cls(np.zeros(shape), np.zeros(shape))

    def select_actions(self, backend: Backend, round_number: Array) -> Array:
        return backend.draw_beta(1 + self.successes, 1 + self.failures).argmax(axis=0)

    def update(self, backend: Backend, action: Array, reward: Array) -> Self:
        return self._replace(
            successes=backend.scatter_add(self.successes, action, reward),
            failures=backend.scatter_add(self.failures, action, 1 - reward),
        )


class KlUcb(Thompson):
    """Has the counts of `Thompson`. Solves for x = −ln(1 − q) by Newton's method."""

    def select_actions(self, backend: Backend, round_number: Array) -> Array:
        xp = backend.xp
        successes = self.successes
        failures = xp.maximum(self.failures, 1)  # the result for 0 is replaced below
        mean = successes / (successes + failures)
        bound = xp.log(round_number) + _EPSILON
        x_at_mean = xp.log((successes + failures) / failures)
        constant = successes * xp.log(xp.maximum(mean, _EPSILON)) - failures * x_at_mean - bound
        bound_per_failure = bound / failures
        x = x_at_mean + xp.sqrt(2 * mean * bound_per_failure) + (2 - mean) / 3 * bound_per_failure
        for _ in range(_NEWTON_ITERATION_COUNT):
            complement = xp.exp(-x)
            q = 1 - complement
            excess = constant - successes * xp.log(q) + failures * x
            x = x - excess * q / (failures * q - successes * complement)
        # Actions that never failed tie, as do untried actions above them.
        x = xp.where(self.failures == 0, xp.where(successes == 0, 2.0, 1.0) / _EPSILON, x)
        return (x * (1 + _TIE_BREAKING_NOISE * backend.draw_uniform(x.shape))).argmax(axis=0)


def _play_round(
    backend: Backend, channel_means: Array, learner: Any, round_number: Array
) -> tuple[Any, Array]:
    """Return the updated learner and the round's mean reward."""
    action = learner.select_actions(backend, round_number)
    is_alone = (action[:, None] == action).sum(axis=0, dtype=np.int16) == 1
    is_delivered = backend.draw_uniform(action.shape) < backend.xp.asarray(channel_means)[action]
    reward = (is_alone & is_delivered).astype(float)
    return learner.update(backend, action, reward), reward.mean()


def build_numpy_job(experiment: Experiment) -> Callable[[], float]:
    """Return a function that plays `experiment` and returns the mean reward."""

    def play_rounds() -> float:
        backend = NumpyBackend(experiment.shape[1:])
        learner = experiment.learner_class.create(experiment.shape)
        reward_sum = 0.0
        for round_number in range(1, experiment.round_count + 1):
            learner, reward = _play_round(backend, experiment.channel_means, learner, round_number)
            reward_sum += reward
        return reward_sum / experiment.round_count

    return play_rounds


def build_jax_job(experiment: Experiment) -> Callable[[], float]:
    """As `build_numpy_job`. The function's first call compiles."""
    jax.config.update("jax_enable_x64", True)

    def advance_learner(learner: Any, inputs: tuple[Array, Array]) -> tuple[Any, Array]:
        round_number, key = inputs
        return _play_round(JaxBackend(key), experiment.channel_means, learner, round_number)

    @jax.jit
    def play_rounds(learner: Any, key: Array) -> Array:
        round_numbers = np.arange(1.0, experiment.round_count + 1)
        inputs = round_numbers, jax.random.split(key, experiment.round_count)
        return jax.lax.scan(advance_learner, learner, inputs)[1].mean()

    initial_learner = experiment.learner_class.create(experiment.shape)
    return lambda: float(play_rounds(initial_learner, jax.random.key(0)))
