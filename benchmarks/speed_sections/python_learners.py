"""A user's vectorized learner, against the same rule per replica and in a bare NumPy loop."""

from functools import partial

import numpy as np
from tables import format_lower_bound, print_table

import ftql
from speed_sections.measurement import build_timer, measure_best_times, pin_to_one_core

_REPLICA_COUNT = 500
_ROUND_COUNT = 3000
_PER_REPLICA_ROUND_COUNT = 60
_STEP_SIZE = 0.1
_PER_REPLICA_TARGET = 30
_BARE_LOOP_TARGET = 1


class Hedge:
    """Exponential weights on importance-weighted losses, for one replica."""

    def __init__(self, actions: int, low: float, high: float) -> None:
        self.losses = np.zeros(actions)
        self.high = high
        self.span = high - low

    def strategy(self) -> np.ndarray:
        weights = np.exp(_STEP_SIZE * (self.losses.min() - self.losses))
        self.probabilities = weights / weights.sum()
        return self.probabilities

    def update(self, action: int, payoff: float) -> None:
        loss = (self.high - payoff) / self.span
        self.losses[action] += loss / (self.probabilities[action] + _STEP_SIZE)


class VectorizedHedge:
    """The rule of `Hedge`, for all replicas."""

    vectorized = True

    def __init__(self, replicas: int, actions: int, low: float, high: float) -> None:
        self.losses = np.zeros((replicas, actions))
        self.replica_indices = np.arange(replicas)
        self.high = high
        self.span = high - low

    def strategy(self) -> np.ndarray:
        weights = np.exp(_STEP_SIZE * (self.losses.min(axis=1, keepdims=True) - self.losses))
        self.probabilities = weights / weights.sum(axis=1, keepdims=True)
        return self.probabilities

    def update(self, action: np.ndarray, payoff: np.ndarray, received: np.ndarray) -> None:
        loss = received * (self.high - payoff) / self.span
        played = (self.replica_indices, action)
        self.losses[played] += loss / (self.probabilities[played] + _STEP_SIZE)


def _run_bare_loop(table: np.ndarray) -> None:
    """Play a two-player game with payoffs in [−1, 1], rounded to one bit, without ftql."""
    rng = np.random.default_rng(0)
    learners = [VectorizedHedge(_REPLICA_COUNT, count, -1, 1) for count in table.shape[1:]]
    received = np.ones(_REPLICA_COUNT, dtype=bool)
    for _ in range(_ROUND_COUNT):
        actions = []
        for learner in learners:
            thresholds = learner.strategy().cumsum(axis=1)[:, :-1]
            actions.append((thresholds <= rng.random((_REPLICA_COUNT, 1))).sum(axis=1))
        for learner, action, payoffs in zip(learners, actions, table, strict=True):
            learner.update(action, np.where(payoffs[*actions] >= 0, 1.0, -1.0), received)


@pin_to_one_core()
def print_vectorized_learner(title: str) -> None:
    game = ftql.load_game("rock-paper-scissors")
    simulate = partial(ftql.simulate, game, replicas=_REPLICA_COUNT, quantizer="nearest")
    per_replica_job = partial(simulate, learner=Hedge, rounds=_PER_REPLICA_ROUND_COUNT)
    vectorized_time, per_replica_time, bare_time = measure_best_times(
        build_timer(partial(simulate, learner=VectorizedHedge, rounds=_ROUND_COUNT), _ROUND_COUNT),
        build_timer(per_replica_job, _PER_REPLICA_ROUND_COUNT),
        build_timer(partial(_run_bare_loop, game.table), _ROUND_COUNT),
    )
    rows = []
    for label, peer_time, target in (
        ("A class for one replica", per_replica_time, _PER_REPLICA_TARGET),
        ("A bare NumPy loop", bare_time, _BARE_LOOP_TARGET),
    ):
        ratio = peer_time / vectorized_time
        microseconds = [f"{1e6 * time:,.0f}" for time in (peer_time, vectorized_time)]
        rows.append([label, *microseconds, f"{ratio:.2f}", format_lower_bound(ratio, target)])
    time_labels = ["Peer, µs a round", "Vectorized class, µs a round"]
    print_table(title, ["Peer", *time_labels, "Speed against the peer", "Target"], rows)
