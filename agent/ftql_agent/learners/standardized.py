"""FTQL on standardized payoffs: centred on a baseline and divided by their deviation.

Scores are unweighted sums, and the step size is the choice map's inverse temperature. A smaller
step therefore also softens what was learned earlier, which keeps regret low where play cycles.
docs/learners.md describes the rule, and docs/default-learner.md the reasons for its mechanisms.
"""

from ftql_agent.choice_maps import (
    ScoreState,
    build_regularized_policy,
    build_score_state,
    find_max_score,
)
from ftql_agent.policy import Policy, PolicyContext
from ftql_agent.sampling import compute_sampling_probability
from ftql_agent.schedules import NO_EXPLORATION, compute_log_round, compute_power_law
from ftql_compiler.math import maximum, minimum
from ftql_compiler.primitives import Lanes, inline, slice_rows, sqrt, unlikely, where
from ftql_protocol.config import Exploration, Feedback, Rate, Regularizer

STEP_UPDATE_INTERVAL = 64  # in rounds; a power of two
_BASELINE_GAIN = 0.028
_VARIANCE_WINDOW = 0.1  # the variance covers about this most recent fraction of the rounds
_MIN_DEVIATION = 1e-12  # as a fraction of the payoff range
_MIN_VARIANCE = 1e-300
_IMPLICIT_EXPLORATION = 1.0  # a payoff one deviation off moves the log-odds by at most 1/this
_MODAL_THRESHOLD = 0.6  # the probability above which an action is the modal action
_SWITCH_DAMPING = 1.8  # after k changes of the modal action, γ is divided by √(1 + this × k)
_MAX_LOG_ODDS_EXPONENT = 1.5  # in round n, the odds between two actions are at most n^this

_BANDIT_RATE_SCALE = 0.46
_FULL_INFORMATION_RATE_SCALE = 1.5
_RATE_POWER = 0.33
_BANDIT_EXPLORATION = (0.32, 0.3)
# The score gap at which each choice map abandons an action, relative to the entropy's.
_REGULARIZER_SCALES = {"euclidean": 0.2, "entropy": 1.0, "tsallis": 4.0}


class StandardizedState(ScoreState):
    rate_scale: float
    rate_power: float
    regularizer_scale: float
    sample_count: Lanes
    baseline: Lanes
    variance: Lanes
    min_variance: Lanes
    modal_action: Lanes  # counted from 1; 0 until there is one
    modal_action_count: Lanes  # the number of times that modal_action has changed


@inline
def _update_deviation(state: StandardizedState, squared_error: Lanes, fraction: Lanes) -> Lanes:
    """Add a sample that is `fraction` of all samples, and return the standard deviation."""
    gain = minimum(fraction * (1 / _VARIANCE_WINDOW), 1.0)
    state.variance += gain * (squared_error - state.variance)
    return sqrt(state.variance + state.min_variance)


def update_standardized_bandit(
    state: StandardizedState, start_round: int, round_count: int
) -> None:
    """Yₐ += (û − baseline) / deviation / (X̂ₐ + implicit exploration), for the played action."""
    for offset in range(round_count):
        action = state.actions[offset]
        received = state.received[offset]
        previous_count = state.sample_count
        state.sample_count = previous_count + received
        fraction = received / maximum(state.sample_count, 1.0)
        advantage = received * (state.payoffs[offset] - state.baseline)
        probability = compute_sampling_probability(state, action)
        implicit_exploration = (
            _IMPLICIT_EXPLORATION * state.inverse_temperature / state.regularizer_scale
        )
        divisor = probability + implicit_exploration
        # Implicit exploration discounts a rare action's advantage. The baseline must discount it
        # equally, or it would lie below the modal action's payoff and reinforce that action.
        state.baseline += maximum(fraction, _BASELINE_GAIN * probability / divisor) * advantage
        advantage = where(previous_count > 0.0, advantage, 0.0)
        deviation = _update_deviation(state, advantage * advantage, fraction)
        state.scores[action] += advantage / (deviation * divisor)


def update_standardized_vector(
    state: StandardizedState, start_round: int, round_count: int
) -> None:
    """Y += (V − V₀) / deviation, where the deviation is that of V's entries."""
    scores = state.scores
    action_count = state.action_count
    for offset in range(round_count):
        payoffs = slice_rows(state.payoffs, offset * action_count, action_count)
        received = state.received[offset]
        origin = payoffs[0]
        total = 0.0
        sum_of_squares = 0.0
        for action in range(action_count):
            difference = payoffs[action] - origin
            total += difference
            sum_of_squares += difference * difference
        state.sample_count += received
        variance = maximum(sum_of_squares - total * total / action_count, 0.0) / action_count
        fraction = received / maximum(state.sample_count, 1.0)
        gain = received / _update_deviation(state, variance, fraction)
        for action in range(action_count):
            scores[action] += gain * (payoffs[action] - origin)


def update_step_size(state: StandardizedState, start_round: int, round_count: int) -> None:
    """Once per interval, damp the step by the modal action's changes, and bound the score gaps."""
    end_round = start_round + round_count
    starts_interval = start_round // STEP_UPDATE_INTERVAL != end_round // STEP_UPDATE_INTERVAL
    if not unlikely(not round_count or starts_interval):
        return
    modal_action = state.modal_action
    for action in range(state.action_count):
        is_modal = state.weights[action] > _MODAL_THRESHOLD * state.total_weight
        modal_action = where(is_modal, action + 1.0, modal_action)
    state.modal_action_count += where(modal_action != state.modal_action, 1.0, 0.0)
    state.modal_action = modal_action
    log_round = compute_log_round(end_round | (STEP_UPDATE_INTERVAL - 1))  # the interval's last
    step_size = compute_power_law(state.rate_scale, state.rate_power, log_round)
    switch_count = maximum(state.modal_action_count - 1.0, 0.0)
    state.inverse_temperature = step_size / sqrt(1.0 + _SWITCH_DAMPING * switch_count)
    max_score = find_max_score(state)
    min_score = (
        -_MAX_LOG_ODDS_EXPONENT * log_round * state.regularizer_scale / state.inverse_temperature
    )
    for action in range(state.action_count):
        state.scores[action] = maximum(state.scores[action] - max_score, min_score)
    state.weights_are_stale = 1


def get_default_schedules(regularizer: Regularizer, feedback: Feedback) -> tuple[Rate, Exploration]:
    """Return the default step size and exploration."""
    is_bandit = feedback == "bandit"
    rate_scale = _BANDIT_RATE_SCALE if is_bandit else _FULL_INFORMATION_RATE_SCALE
    rate = (round(rate_scale * _REGULARIZER_SCALES[regularizer], 6), _RATE_POWER)
    return rate, _BANDIT_EXPLORATION if is_bandit else NO_EXPLORATION


def build_policy(
    context: PolicyContext, regularizer: Regularizer, rate: Rate, explore: Exploration
) -> Policy:
    """Build the standardized rule with the step size `rate` and the exploration `explore`."""
    is_bandit = context.config.feedback == "bandit"
    rate_scale, rate_power = rate
    schedule = context.build_schedule(rate, explore)
    state = build_score_state(
        context,
        StandardizedState,
        schedule,
        inverse_temperature=rate_scale / STEP_UPDATE_INTERVAL**rate_power,
        rate_scale=rate_scale,
        rate_power=rate_power,
        regularizer_scale=_REGULARIZER_SCALES[regularizer],
        min_variance=max((_MIN_DEVIATION * context.config.quantizer.span) ** 2, _MIN_VARIANCE),
    )
    update = update_standardized_bandit if is_bandit else update_standardized_vector
    return build_regularized_policy(
        context,
        state,
        schedule,
        [update, update_step_size],
        regularizer,
        updates_played_only=is_bandit,
    )
