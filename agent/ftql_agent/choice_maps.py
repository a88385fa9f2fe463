"""Choice maps: kernels that compute the strategy X = Q(inverse_temperature × Y) from scores Y."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from ftql_agent.policy import Policy, PolicyContext, PolicyState, accumulate_weights, bind_kernels
from ftql_agent.schedules import Schedule
from ftql_compiler.math import exp, maximum
from ftql_compiler.primitives import Lanes, any_lane, inline, sqrt, unlikely, where
from ftql_compiler.program import Kernel
from ftql_compiler.state import FloatArray, MutableInt, Rows, Scratch
from ftql_protocol.config import Regularizer

RegularizerParameter = Annotated[Regularizer, "the choice map"]
_MIN_SCORE = -1e140  # the score of an action whose initial probability is 0
_MIN_TOTAL_WEIGHT = 1e-50  # outside these bounds, the incremental softmax shifts its scores
_MAX_TOTAL_WEIGHT = 1e50
_MAX_NEWTON_ITERATIONS = 1000
_NEWTON_TOLERANCE = 1e-12


class ScoreState(PolicyState):
    """The state of a learner whose strategy is a function of one score per action."""

    step_sizes: Scratch  # the Schedule's
    scores: Rows
    inverse_temperature: Lanes
    normalizer: Lanes  # the Tsallis map's last λ, from which its next search starts
    weights_are_stale: MutableInt  # makes the incremental softmax recompute every weight


@inline
def find_max_score(state: ScoreState) -> Lanes:
    """Return the largest score."""
    scores = state.scores
    # Two dependency chains, because each comparison must wait for the previous one.
    even_max = odd_max = scores[state.action_count - 1]
    for action in range(0, state.action_count - 1, 2):
        even_max = maximum(scores[action], even_max)
        odd_max = maximum(scores[action + 1], odd_max)
    return maximum(even_max, odd_max)


@inline
def shift_scores(state: ScoreState, amount: Lanes) -> None:
    """Subtract `amount` from every score, which keeps them finite and does not change X."""
    scores = state.scores
    for action in range(state.action_count):
        scores[action] -= amount


@inline
def _exponentiate_scores(state: ScoreState) -> None:
    scores = state.scores
    weights = state.weights
    inverse_temperature = state.inverse_temperature
    for action in range(state.action_count):
        weights[action] = exp(inverse_temperature * scores[action])
    accumulate_weights(state)


def apply_softmax(state: ScoreState, start_round: int, round_count: int) -> None:
    """The entropic regularizer: X ∝ exp(Y)."""
    shift_scores(state, find_max_score(state))
    _exponentiate_scores(state)


def apply_incremental_softmax(state: ScoreState, start_round: int, round_count: int) -> None:
    """Softmax after an update of the played actions' scores only: one exponential per round."""
    is_incremental = 0 < round_count < state.action_count
    if is_incremental:
        for offset in range(round_count):
            action = state.actions[offset]
            state.weights[action] = exp(state.inverse_temperature * state.scores[action])
        accumulate_weights(state)
    if not is_incremental or unlikely(state.weights_are_stale):
        state.weights_are_stale = 0
        _exponentiate_scores(state)
    needs_shift = (state.total_weight < _MIN_TOTAL_WEIGHT) | (
        state.total_weight > _MAX_TOTAL_WEIGHT
    )
    if unlikely(any_lane(needs_shift)):
        shift_scores(state, where(needs_shift, find_max_score(state), 0.0))
        _exponentiate_scores(state)


def apply_projection(state: ScoreState, start_round: int, round_count: int) -> None:
    """The Euclidean regularizer: X = (Y − τ)⁺, with τ found by Michelot's algorithm."""
    shift_scores(state, find_max_score(state))
    scaled_scores = state.weights  # computed in place
    for action in range(state.action_count):
        scaled_scores[action] = state.inverse_temperature * state.scores[action]
    threshold = -1.0
    for _ in range(state.action_count):
        excess = -1.0
        support_size = 0.0
        for action in range(state.action_count):
            is_in_support = scaled_scores[action] > threshold
            excess += where(is_in_support, scaled_scores[action], 0.0)
            support_size += where(is_in_support, 1.0, 0.0)
        if not any_lane(excess / support_size > threshold):
            break
        threshold = maximum(excess / support_size, threshold)
    for action in range(state.action_count):
        state.weights[action] = maximum(scaled_scores[action] - threshold, 0.0)
    accumulate_weights(state)


def apply_tsallis(state: ScoreState, start_round: int, round_count: int) -> None:
    """The Tsallis regularizer: X = 1/(λ − Y)², with λ found by Newton's method."""
    shift_scores(state, find_max_score(state))
    scores = state.scores
    weights = state.weights
    inverse_temperature = state.inverse_temperature
    normalizer = maximum(state.normalizer, 1.0)
    for _ in range(_MAX_NEWTON_ITERATIONS):
        total = 0.0
        slope = 0.0
        for action in range(state.action_count):
            root = 1.0 / (normalizer - inverse_temperature * scores[action])
            weights[action] = root * root
            total += root * root
            slope += root * root * root
        needs_step = abs(total - 1.0) > _NEWTON_TOLERANCE
        if not any_lane(needs_step):
            break
        # A Newton step on total^(−1/2), which is almost linear in λ.
        next_normalizer = maximum(normalizer + total * (sqrt(total) - 1.0) / slope, 1.0)
        normalizer = where(needs_step, next_normalizer, normalizer)
    state.normalizer = normalizer
    accumulate_weights(state)


class ChoiceMap(NamedTuple):
    """A regularizer's choice map.

    Attributes:
        kernel: Computes every weight from the scores.
        bandit_kernel: Does the same after an update of the played actions' scores only.
        gradient: The regularizer's derivative θ′, which maps a strategy to scores that give it.
    """

    kernel: Kernel
    bandit_kernel: Kernel
    gradient: Callable[[FloatArray], FloatArray]


CHOICE_MAPS: dict[Regularizer, ChoiceMap] = {
    "entropy": ChoiceMap(apply_softmax, apply_incremental_softmax, np.log),
    "euclidean": ChoiceMap(apply_projection, apply_projection, np.asarray),
    "tsallis": ChoiceMap(apply_tsallis, apply_tsallis, lambda strategy: -1 / np.sqrt(strategy)),
}


def build_score_state[StateT: ScoreState](
    context: PolicyContext,
    state_class: type[StateT],
    schedule: Schedule,
    *,
    inverse_temperature: float = 1.0,
    **fields: Any,
) -> StateT:
    """Instantiate `state_class` with the prior scores, and with its own `fields`."""
    return context.build_state(
        state_class,
        schedule,
        step_sizes=schedule.step_sizes,
        scores=context.allocate_action_rows(context.config.learner.prior_scores or 0.0),
        inverse_temperature=inverse_temperature,
        **fields,
    )


def build_regularized_policy(
    context: PolicyContext,
    state: ScoreState,
    schedule: Schedule,
    update_kernels: Sequence[Kernel],
    regularizer: Regularizer,
    *,
    updates_played_only: bool = False,
) -> Policy:
    """Return a policy that runs `update_kernels` and then the regularizer's choice map.

    The initial scores are set so that the first strategy is the configured `init`, if any.
    `updates_played_only` declares that an update changes only the played actions' scores, or
    else sets `weights_are_stale`.
    """
    choice_map = CHOICE_MAPS[regularizer]
    if context.config.learner.has_init:
        strategies = state.weights.read()
        with np.errstate(divide="ignore"):
            scores = choice_map.gradient(strategies) / state.read("inverse_temperature")[0]
        state.scores.write(np.maximum(scores, _MIN_SCORE))
    choice_kernel = choice_map.bandit_kernel if updates_played_only else choice_map.kernel
    return Policy(
        state=state,
        schedule=schedule,
        initial_kernel=choice_kernel,
        update_steps=bind_kernels([*update_kernels, choice_kernel], state),
    )
