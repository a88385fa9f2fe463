"""Runs a user's learner: a plain Python class, with one instance per replica or one for all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Protocol, Self, get_args

from numpy.typing import ArrayLike

from ftql_agent.learners.base import Learner, ResolvedLearner
from ftql_agent.learners.vectorized_adapter import VectorizedAdapter, build_vectorized_steps
from ftql_agent.policy import Policy, PolicyContext, PolicyState, update_cumulative_weights
from ftql_compiler.program import Step, bind_callback, bind_kernel
from ftql_protocol.config import Feedback, PlayerConfig
from ftql_protocol.errors import InputError, LearnerError
from ftql_protocol.framing import PROBABILITY_SUM_TOLERANCE
from ftql_protocol.random_streams import Purpose
from ftql_protocol.user_classes import (
    USER_ERRORS,
    ReplicaGroup,
    create_generators,
    describe_user_error,
    get_signature,
    group_replicas,
    select_named_arguments,
    split_replicas,
)

_INJECTED_PARAMETERS = ("actions", "replicas", "rng", "low", "high", "init")


class UserLearner(Protocol):
    """What a user implements for one replica. docs/extending.md describes the constructor.

    The class attribute `feedback` selects the type of `payoff`: a number for "bandit" (the
    default), or an array for "vector" and "mixed".
    """

    def strategy(self) -> ArrayLike:
        """Return the probability of each action in the next round."""

    def update(self, action: int, payoff: Any) -> None:
        """Learn from a round whose feedback arrived."""


@dataclass(frozen=True)
class PythonLearner(Learner):
    """The descriptor of a user's class."""

    factory: Callable[..., Any]

    @classmethod
    def from_class(cls, name: str, factory: Any) -> Self:
        """Wrap the class `factory` under `name`, or raise InputError if it is not a learner."""
        if not all(callable(getattr(factory, method, None)) for method in ("strategy", "update")):
            raise InputError(f"{name} needs the methods strategy() and update(action, payoff)")
        feedback = getattr(factory, "feedback", "bandit")
        if feedback not in get_args(Feedback):
            raise InputError(f"{name}.feedback must be bandit, vector or mixed, not {feedback!r}")
        # Vector and mixed feedback have the same shape, so a class for one accepts the other.
        feedbacks: list[Any] = ["bandit"] if feedback == "bandit" else [feedback, "vector", "mixed"]
        return cls(name, factory, feedbacks=tuple(dict.fromkeys(feedbacks)))

    @property
    def is_vectorized(self) -> bool:
        """Whether one instance serves all replicas."""
        return bool(getattr(self.factory, "vectorized", False))

    def accepts_parameter(self, key: str) -> bool:
        parameters = [*get_signature(self.factory).parameters.values()]
        if self._takes_action_count_first():
            parameters = parameters[1:]
        return key not in _INJECTED_PARAMETERS and any(
            parameter.name == key or parameter.kind is parameter.VAR_KEYWORD
            for parameter in parameters
        )

    def resolve(self, params: Mapping[str, Any], feedback: Feedback | None) -> ResolvedLearner:
        if feedback and feedback not in self.feedbacks:
            raise InputError(
                f"{self.name} is written for {self.feedbacks[0]} feedback, not {feedback}",
                parameter="feedback",
            )
        return super().resolve(params, feedback)

    def validate(self, config: PlayerConfig) -> None:
        injected_names = self._select_injected(dict.fromkeys(_INJECTED_PARAMETERS))
        if config.learner.has_init and "init" not in injected_names:
            raise InputError(f"to start from `init`, {self.name} needs a parameter named init")
        positional = [config.action_count] if self._takes_action_count_first() else []
        try:
            get_signature(self.factory).bind(*positional, **config.learner.params | injected_names)
        except TypeError as error:
            raise InputError(
                f"cannot construct {self.name}: {error}; its constructor receives the number of"
                " actions, and then `learner_params` as keywords"
            ) from None

    def build_policy(self, context: PolicyContext) -> Policy:
        config = context.config
        self.validate(config)
        schedule = context.build_schedule()
        state = context.build_state(PolicyState, schedule)
        with _wrap_learner_error(self.name, "during initialization"):
            update_steps = self._build_update_steps(config, state)
        return Policy(state=state, schedule=schedule, update_steps=update_steps)

    def _build_update_steps(self, config: PlayerConfig, state: PolicyState) -> list[Step]:
        if self.is_vectorized:
            groups = group_replicas(config, state.layout)
            instances = self._create_instances(config, state, groups)
            adapters = [
                VectorizedAdapter(instance, group, config, state)
                for instance, group in zip(instances, groups, strict=True)
            ]
            return build_vectorized_steps(adapters, state)
        instances = self._create_instances(config, state, split_replicas(state.layout))
        adapter = _PerReplicaAdapter(instances, config, state)
        return [
            bind_callback(adapter.update_block, state.layout),
            bind_kernel(update_cumulative_weights, state),
        ]

    def _create_instances(
        self, config: PlayerConfig, state: PolicyState, groups: Sequence[ReplicaGroup]
    ) -> list[Any]:
        positional = [config.action_count] if self._takes_action_count_first() else []
        shared_arguments = self._select_injected(
            {
                "actions": config.action_count,
                "replicas": groups[0].replica_count,
                "rng": None,
                "low": config.quantizer.low,
                "high": config.quantizer.high,
                "init": None,
            }
        )
        instances = []
        generators = create_generators(config, Purpose.LEARNER, groups)
        for group in groups:
            # Instances must not share a mutable value.
            arguments = deepcopy(config.learner.params) | shared_arguments
            if "rng" in arguments:
                arguments["rng"] = next(generators)
            if config.learner.has_init:
                strategies = group.read_rows(state.weights, 0, config.action_count)
                is_array = self.is_vectorized
                arguments["init"] = strategies if is_array else tuple(strategies[0].tolist())
            instances.append(self.factory(*positional, **arguments))
        return instances

    def _select_injected(self, values: Mapping[str, Any]) -> dict[str, Any]:
        arguments = select_named_arguments(self.factory, values)
        if self._takes_action_count_first():
            arguments.pop("actions", None)
        return arguments

    def _takes_action_count_first(self) -> bool:
        """Return whether the constructor's first argument is the number of actions."""
        parameters = get_signature(self.factory).parameters
        first = next(iter(parameters.values()), None)
        if first is None or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
            return False
        if "actions" in parameters:
            return first.name == "actions"
        return first.name not in _INJECTED_PARAMETERS


class _PerReplicaAdapter:
    """Connects one instance per replica to a PolicyState, and reads their first strategies."""

    def __init__(
        self, instances: Sequence[UserLearner], config: PlayerConfig, state: PolicyState
    ) -> None:
        self._instances = instances
        self._config = config
        self._state = state
        self._lane_count = state.layout.lane_count
        for replica in range(config.replica_count):
            self._read_strategy(*divmod(replica, self._lane_count))

    def update_block(self, block: int, start_round: int, round_count: int) -> None:
        """Pass a frame's payoffs to the instances of `block`, and read their next strategies."""
        state = self._state
        actions = state.actions.array[block].T.tolist()
        received = state.received.array[block].T.tolist()
        payoffs: Any = state.payoffs.array[block].T
        if self._config.feedback == "bandit":
            payoffs = payoffs.tolist()
        else:
            payoffs = payoffs.copy().reshape(self._lane_count, -1, self._config.action_count)
        first_replica = block * self._lane_count
        instances = self._instances[first_replica : first_replica + self._lane_count]
        with _wrap_learner_error(self._config.learner.name, f"in round {start_round + 1:,}"):
            for lane, instance in enumerate(instances):
                for offset in range(round_count):
                    if received[lane][offset]:
                        instance.update(int(actions[lane][offset]), payoffs[lane][offset])
                self._read_strategy(block, lane)

    def _read_strategy(self, block: int, lane: int) -> None:
        strategy = self._instances[block * self._lane_count + lane].strategy()
        probabilities = _validate_strategy(strategy, self._config.action_count)
        self._state.weights.array[block, :, lane] = probabilities


@contextmanager
def _wrap_learner_error(name: str, phase: str) -> Iterator[None]:
    try:
        yield
    except USER_ERRORS as error:
        raise LearnerError(f"{name} raised {phase}: {describe_user_error(error)}") from error


def _validate_strategy(strategy: Any, action_count: int) -> Any:
    """Return `strategy` as a list of probabilities. At this size, lists are faster than NumPy."""
    probabilities = strategy.tolist() if hasattr(strategy, "tolist") else strategy
    with suppress(TypeError, ValueError):
        if (
            isinstance(probabilities, list | tuple)
            and len(probabilities) == action_count
            and min(probabilities) >= 0
            and abs(sum(probabilities) - 1) < PROBABILITY_SUM_TOLERANCE
        ):
            return probabilities
    shape = getattr(strategy, "shape", (action_count,))
    actual = f"{strategy!r:.80}" if shape == (action_count,) else f"shape {shape}"
    raise ValueError(
        f"strategy() must return {action_count} probabilities that sum to 1, with shape"
        f" {(action_count,)}, not {actual}"
    )
