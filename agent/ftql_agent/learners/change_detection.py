"""The default rule: FTQL on standardized payoffs, restarted by change detection.

Scores Y are importance-weighted sums of (payoff − baseline) / deviation, with implicit exploration.
The choice map is the q-exponential X ∝ (1 − γY/8)^−8, whose polynomial tail replaces explicit
exploration. A CUSUM test restarts learning when payoffs fall. If payoffs are acknowledgements, an
upper confidence bound is added to the scores, as the hint of optimistic FTRL.

Only arithmetic and square roots are used, so a device needs no exp or log. SPEC.md fixes the
arithmetic, docs/default-learner.md gives the reasons, and benchmarks/tuning.py finds the constants.
"""

import math
from typing import NamedTuple

import numpy as np

from ftql_agent.choice_maps import ScoreState, build_score_state, find_max_score
from ftql_agent.policy import Policy, PolicyContext, accumulate_weights, bind_kernels
from ftql_compiler.math import clip, maximum, minimum, to_lanes
from ftql_compiler.primitives import Lanes, Mask, any_lane, as_word, inline, sqrt, unlikely, where
from ftql_compiler.state import FloatArray, Rows
from ftql_protocol.quantizers.registry import get_quantizer

_TAIL_EXPONENT = 8.0  # three squarings in the choice map
_CLOCK_SCALE = 64.0  # in rounds: schedules are powers of 1 + n/this
_MIN_DEVIATION = 1e-12  # as a fraction of the payoff range
_MIN_VARIANCE = 1e-300
_MODAL_THRESHOLD = 0.6  # the probability above which an action is the modal action
_BINARY_TOLERANCE = 1e-9  # as a fraction of the payoff range
_NO_ACTION = -1.0
_MIN_SCORE = -1e140  # the initial score of an action whose initial probability is 0


class Constants(NamedTuple):
    """The tuned constants. n counts the payoffs received, and root is (1 + n/64)^¼."""

    step_size: float = 0.1  # γ = this / (root × √(1 + switch_damping × switches))
    switch_damping: float = 8.0
    switch_warmup: float = 500.0  # a switch after this many payoffs counts as half of one
    implicit_exploration: float = 0.22  # in step sizes
    max_score_gap: float = 10.0  # γ × (the top score − any score) ≤ this × √root × actions^⅛
    baseline_gain: float = 0.055
    variance_memory: float = 8.0  # the variance covers about the last n/this payoffs
    max_advantage: float = 20.0  # in deviations
    warmup_count: float = 16.0  # advantages are clipped only once n exceeds this
    window_variance: float = 0.65  # a mean of c payoffs stands for 1 + this × (c − 1) variances,
    window_exploration: float = 0.08  # and adds this × (c − 1) to implicit_exploration
    window_step_size: float = 0.4  # with windows, these two replace step_size
    window_implicit_exploration: float = 0.14  # and implicit_exploration
    reference_memory: float = 1.5  # as variance_memory, for the CUSUM's reference payoff
    cusum_drift: float = 0.13  # these three are in deviations
    cusum_max_increment: float = 8.0
    cusum_threshold: float = 55.0
    cusum_min_deviation: float = 0.004  # as a fraction of the payoff range
    restart_sample_count: float = 16.0  # a restart limits n to this,
    restart_trial_count: float = 5.0  # and each action's trials to this
    restart_score_factor: float = 0.15
    hint_score_weight: float = 4.0  # with a hint, the choice map takes this × γY
    hint_weight: float = 55.0  # plus this × the upper confidence bound
    hint_initial_rate: float = 0.9
    hint_rate_gain: float = 0.55  # a success rate moves by this / the action's trials
    hint_confidence: float = 1.3
    hint_count_offset: float = 0.3
    hint_min_variance: float = 0.02


CONSTANTS = Constants()


class ChangeDetectionState(ScoreState):
    """`inverse_temperature` is γ. The `float` fields are those of `Constants`."""

    sample_counts: Rows  # by action, if feedback summarizes windows: the payoffs behind each mean
    low: Lanes
    span: Lanes
    min_variance: Lanes
    gap_factor: float  # the eighth root of action_count
    total_count: Lanes  # the payoffs received
    sample_count: Lanes  # n: the same, but reduced by each restart
    baseline: Lanes
    variance: Lanes
    reference_payoff: Lanes
    cusum: Lanes
    modal_action: Lanes
    switch_count: Lanes
    uses_hint: int  # whether the quantizer can deliver acknowledgements exactly
    is_binary: Lanes  # 1 while every payoff has been an end of the range
    success_rates: Rows  # by action, for the hint
    trial_counts: Rows  # by action, for the hint

    step_size: float
    switch_damping: float
    switch_warmup: float
    implicit_exploration: float
    max_score_gap: float
    baseline_gain: float
    variance_memory: float
    max_advantage: float
    warmup_count: float
    window_variance: float
    window_exploration: float
    window_step_size: float
    window_implicit_exploration: float
    reference_memory: float
    cusum_drift: float
    cusum_max_increment: float
    cusum_threshold: float
    cusum_min_deviation: float
    restart_sample_count: float
    restart_score_factor: float
    restart_trial_count: float
    hint_score_weight: float
    hint_weight: float
    hint_initial_rate: float
    hint_rate_gain: float
    hint_confidence: float
    hint_count_offset: float
    hint_min_variance: float


@inline
def _restart_where(state: ChangeDetectionState, has_changed: Mask) -> None:
    """Forget most of what was learned, in the lanes where the CUSUM test found a change."""
    restarted_count = minimum(state.sample_count, state.restart_sample_count)
    state.sample_count = where(has_changed, restarted_count, state.sample_count)
    state.cusum = where(has_changed, 0.0, state.cusum)
    state.reference_payoff = where(has_changed, state.baseline, state.reference_payoff)
    score_factor = where(has_changed, state.restart_score_factor, 1.0)
    for action in range(state.action_count):
        state.scores[action] *= score_factor
        if state.uses_hint:
            trial_count = state.trial_counts[action]
            restarted_trial_count = minimum(trial_count, state.restart_trial_count)
            state.trial_counts[action] = where(has_changed, restarted_trial_count, trial_count)


@inline
def _update_cusum(
    state: ChangeDetectionState, payoff: Lanes, deviation: Lanes, weight: Lanes, fraction: Lanes
) -> None:
    """Sum the payoff's shortfall from the reference, and restart if the sum is too large."""
    scale = maximum(deviation, state.cusum_min_deviation * state.span)
    limit = state.cusum_max_increment
    shortfall = clip((state.reference_payoff - payoff) / scale, -limit, limit)
    state.cusum = maximum(state.cusum + weight * (shortfall - state.cusum_drift), 0.0)
    reference_gain = minimum(fraction * state.reference_memory, 1.0)
    state.reference_payoff += reference_gain * (state.baseline - state.reference_payoff)
    has_changed = state.cusum > state.cusum_threshold
    if unlikely(any_lane(has_changed)):
        _restart_where(state, has_changed)


@inline
def _update_success_rate(
    state: ChangeDetectionState, action: Lanes, payoff: Lanes, count: Lanes
) -> None:
    trial_count = state.trial_counts[action] + count
    rate = state.success_rates[action]
    gain = minimum(count * state.hint_rate_gain / maximum(trial_count, 1.0), 1.0)
    success = (payoff - state.low) / state.span
    is_intermediate = (count > 0.0) & (abs(success * (1.0 - success)) > _BINARY_TOLERANCE)
    state.is_binary = where(is_intermediate, 0.0, state.is_binary)
    state.success_rates[action] = rate + gain * (clip(success, 0.0, 1.0) - rate)
    state.trial_counts[action] = trial_count


@inline
def _learn_payoff(state: ChangeDetectionState, action: Lanes, payoff: Lanes, count: Lanes) -> None:
    """Learn from the mean of `count` payoffs of `action`. A count of 0 changes nothing."""
    is_received = count > 0.0
    is_first = is_received & (state.sample_count == 0.0)
    baseline = where(is_first, payoff, state.baseline)
    state.reference_payoff = where(is_first, payoff, state.reference_payoff)
    state.total_count += count
    state.sample_count += count
    fraction = count / maximum(state.sample_count, 1.0)
    extra_count = maximum(count - 1.0, 0.0)

    advantage = where(is_received, payoff - baseline, 0.0)
    limit = state.max_advantage * sqrt(state.variance + state.min_variance)
    is_warm = state.sample_count > state.warmup_count
    advantage = where(is_warm, clip(advantage, -limit, limit), advantage)
    variance_gain = minimum(fraction * state.variance_memory, 1.0)
    squared_error = advantage * advantage * (1.0 + state.window_variance * extra_count)
    state.variance += variance_gain * (squared_error - state.variance)
    deviation = sqrt(state.variance + state.min_variance)

    step_size = state.inverse_temperature
    probability = state.weights[action] / state.total_weight
    divisor = probability + state.implicit_exploration * step_size
    window_divisor = divisor + state.window_exploration * step_size * extra_count
    state.scores[action] += count * advantage / (deviation * window_divisor)
    # Implicit exploration discounts a rare action's advantage. The baseline must discount it
    # equally, or it would lie below the modal action's payoff and reinforce that action.
    weight = count * probability / divisor
    baseline_gain = minimum(maximum(fraction, state.baseline_gain * weight), 1.0)
    state.baseline = baseline + baseline_gain * advantage

    if state.uses_hint:
        _update_success_rate(state, action, payoff, count)
    _update_cusum(state, payoff, deviation, weight, fraction)
    is_modal = is_received & (probability > _MODAL_THRESHOLD)
    has_switched = is_modal & (action != state.modal_action) & (state.modal_action != _NO_ACTION)
    # Early switches are the search for an equilibrium. Late ones show that play cycles.
    switch_weight = state.total_count / (state.total_count + state.switch_warmup)
    state.switch_count += where(has_switched, switch_weight, 0.0)
    state.modal_action = where(is_modal, action, state.modal_action)


def update_from_rounds(state: ChangeDetectionState, start_round: int, round_count: int) -> None:
    """Learn from each round's payoff."""
    for offset in range(round_count):
        _learn_payoff(state, state.actions[offset], state.payoffs[offset], state.received[offset])


def update_from_window(state: ChangeDetectionState, start_round: int, round_count: int) -> None:
    """Learn from each action's mean payoff in a window."""
    for action in range(state.action_count):
        count = state.sample_counts[action]
        if any_lane(count > 0.0):
            _learn_payoff(state, to_lanes(as_word(action)), state.payoffs[action], count)


@inline
def _add_hint(state: ChangeDetectionState, clock_root: Lanes) -> None:
    """Add each action's upper confidence bound to the exponents in `weights`, and shift them."""
    exponents = state.weights
    confidence = state.hint_confidence * clock_root
    max_exponent = _MIN_SCORE
    for action in range(state.action_count):
        rate = state.success_rates[action]
        variance = rate * (1.0 - rate) + state.hint_min_variance
        trial_count = state.trial_counts[action] + state.hint_count_offset
        upper_bound = rate + sqrt(confidence * variance / trial_count)
        exponent = state.hint_score_weight * exponents[action] + state.hint_weight * upper_bound
        exponent = where(state.is_binary > 0.0, exponent, exponents[action])
        exponents[action] = exponent
        max_exponent = maximum(exponent, max_exponent)
    for action in range(state.action_count):
        exponents[action] -= max_exponent


def apply_q_exponential(state: ChangeDetectionState, start_round: int, round_count: int) -> None:
    """Set γ, bound the score gaps, and compute the weights (1 − γY/8)^−8."""
    scores = state.scores
    weights = state.weights
    clock_root = sqrt(sqrt(1.0 + state.sample_count * (1 / _CLOCK_SCALE)))
    temperature = clock_root * sqrt(1.0 + state.switch_damping * state.switch_count)
    step_size = state.step_size / temperature
    state.inverse_temperature = step_size
    # The bound starts with the first payoff, so that `init` is played as it is.
    max_gap = state.max_score_gap * state.gap_factor * sqrt(clock_root) / step_size
    min_score = where(state.sample_count > 0.0, -max_gap, _MIN_SCORE)
    max_score = find_max_score(state)
    for action in range(state.action_count):
        score = maximum(scores[action] - max_score, min_score)
        scores[action] = score
        weights[action] = step_size * score
    if state.uses_hint and any_lane(state.is_binary > 0.0):
        _add_hint(state, clock_root)
    for action in range(state.action_count):
        weight = 1.0 / (1.0 - weights[action] * (1 / _TAIL_EXPONENT))
        weight *= weight
        weight *= weight
        weights[action] = weight * weight
    accumulate_weights(state)


def build_policy(context: PolicyContext) -> Policy:
    """Build the rule with the current `CONSTANTS`."""
    config = context.config
    quantizer = config.quantizer
    capabilities = get_quantizer(quantizer)
    uses_hint = capabilities.rounds_to_nearest or capabilities.is_lossless or capabilities.is_custom
    hint_row_count = config.action_count if uses_hint else 0
    constants = CONSTANTS
    if context.sample_counts:
        constants = constants._replace(
            step_size=constants.window_step_size,
            implicit_exploration=constants.window_implicit_exploration,
        )
    schedule = context.build_schedule()
    state = build_score_state(
        context,
        ChangeDetectionState,
        schedule,
        sample_counts=context.sample_counts or context.layout.allocate_rows(0),
        gap_factor=math.sqrt(math.sqrt(math.sqrt(config.action_count))),
        low=quantizer.low,
        span=quantizer.span,
        min_variance=max((_MIN_DEVIATION * quantizer.span) ** 2, _MIN_VARIANCE),
        modal_action=_NO_ACTION,
        uses_hint=uses_hint,
        is_binary=1.0,
        success_rates=context.layout.allocate_rows(hint_row_count, constants.hint_initial_rate),
        trial_counts=context.layout.allocate_rows(hint_row_count),
        **constants._asdict(),
    )
    if config.learner.has_init:
        score_weight = constants.step_size * (constants.hint_score_weight if uses_hint else 1.0)
        state.scores.write(_compute_initial_scores(state.weights.read(), score_weight))
    update = update_from_window if context.sample_counts else update_from_rounds
    return Policy(
        state=state,
        schedule=schedule,
        initial_kernel=apply_q_exponential,
        update_steps=bind_kernels([update, apply_q_exponential], state),
    )


def _compute_initial_scores(strategy: FloatArray, score_weight: float) -> FloatArray:
    """Invert the choice map for `strategy`, whose last axis is the action."""
    with np.errstate(divide="ignore"):
        odds = strategy.max(axis=-1, keepdims=True) / strategy
    exponents = _TAIL_EXPONENT * (1.0 - np.sqrt(np.sqrt(np.sqrt(odds))))
    scores: FloatArray = np.maximum(exponents / score_weight, _MIN_SCORE)
    return scores
