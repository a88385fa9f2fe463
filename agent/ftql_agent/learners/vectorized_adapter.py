"""Runs a user's learner that sets `vectorized = True`: one instance for all replicas."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ftql_agent.policy import PolicyState, accumulate_weights
from ftql_compiler.primitives import any_lane, where
from ftql_compiler.program import Step, bind_kernel
from ftql_compiler.state import BoolArray, FloatArray
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import LearnerError
from ftql_protocol.framing import PROBABILITY_SUM_TOLERANCE
from ftql_protocol.user_classes import (
    USER_ERRORS,
    ReplicaGroup,
    bind_group_callbacks,
    convert_result,
    describe_user_error,
)


class VectorizedLearner(Protocol):
    """What a user implements. The first axis of every array is the replica."""

    def strategy(self) -> ArrayLike:
        """Return the probabilities for the next round, with the shape (replicas, actions)."""

    def update(self, action: NDArray[np.intp], payoff: FloatArray, received: BoolArray) -> None:
        """Learn from one round. `payoff` is 0 where `received` is false."""


class VectorizedAdapter:
    """Connects one instance to its replicas in a PolicyState, and reads its first strategy."""

    def __init__(
        self,
        instance: VectorizedLearner,
        group: ReplicaGroup,
        config: PlayerConfig,
        state: PolicyState,
    ) -> None:
        self._instance = instance
        self._group = group
        self._config = config
        self._state = state
        self._last_round = 0
        self._read_strategy()
        if problem := self._find_invalid_strategy():
            raise ValueError(problem)

    def update_frame(self, start_round: int, round_count: int) -> None:
        """Pass a frame's payoffs to the instance, and read its next strategy."""
        try:
            for offset in range(round_count):
                self._last_round = start_round + offset + 1
                self._update_round(offset)
            self._read_strategy()
        except USER_ERRORS as error:
            raise self._build_error(describe_user_error(error)) from error

    def find_error(self) -> LearnerError | None:
        """Return the error for a strategy that is not a distribution, if there is one."""
        problem = self._find_invalid_strategy()
        return self._build_error(problem) if problem else None

    def _update_round(self, offset: int) -> None:
        group = self._group
        state = self._state
        received = group.read_row(state.received, offset, np.bool_)
        if self._config.feedback == "bandit":
            payoffs = group.read_row(state.payoffs, offset)
        else:
            action_count = self._config.action_count
            payoffs = group.read_rows(state.payoffs, offset * action_count, action_count)
        payoffs[~received] = 0.0
        self._instance.update(group.read_row(state.actions, offset, np.intp), payoffs, received)

    def _read_strategy(self) -> None:
        shape = (self._group.replica_count, self._config.action_count)
        strategy = convert_result("strategy", self._instance.strategy(), shape)
        self._group.write_rows(self._state.weights, 0, strategy)

    def _find_invalid_strategy(self) -> str | None:
        strategy = self._group.read_rows(self._state.weights, 0, self._config.action_count)
        with np.errstate(invalid="ignore", over="ignore"):
            sum_errors = abs(strategy.cumsum(axis=1)[:, -1] - 1)  # in the kernel's order
        is_valid = (strategy >= 0).all(axis=1) & (sum_errors < PROBABILITY_SUM_TOLERANCE)
        if is_valid.all():
            return None
        row = is_valid.argmin()
        return (
            f"strategy() must return probabilities that sum to 1 in each row, but the row of"
            f" replica {self._group.first_replica + row} is {strategy[row].tolist()!r:.80}"
        )

    def _build_error(self, cause: str) -> LearnerError:
        name = self._config.learner.name
        return LearnerError(f"{name} raised in round {self._last_round:,}: {cause}")


def _accumulate_and_validate(state: PolicyState, start_round: int, round_count: int) -> int:
    """Return 1 if a strategy is not a distribution. NumPy's reductions would cost far more."""
    accumulate_weights(state)
    invalid_count = where(abs(state.total_weight - 1.0) < PROBABILITY_SUM_TOLERANCE, 0.0, 1.0)
    for action in range(state.action_count):
        invalid_count += where(state.weights[action] < 0.0, 1.0, 0.0)
    if any_lane(invalid_count > 0.0):
        return 1
    return 0


def build_vectorized_steps(adapters: Sequence[VectorizedAdapter], state: PolicyState) -> list[Step]:
    """Return the update steps for the `adapters` of a player's replica groups."""

    def get_error() -> Any:
        return next(error for adapter in adapters if (error := adapter.find_error()))

    return [
        bind_group_callbacks([adapter.update_frame for adapter in adapters], state.layout),
        bind_kernel(_accumulate_and_validate, state, get_error),
    ]
