"""Thompson sampling: play the action with the largest sample from Beta(1 + S, 1 + F).

S and F are the action's successes and failures. A beta sample is X/(X + Y) for gamma samples X
and Y, which come from Marsaglia and Tsang's rejection method (ACM TOMS 26(3), 2000).
"""

import math

from ftql_agent.learners.bandit_statistics import (
    BanditParameters,
    BanditState,
    build_bandit_state,
    get_outcome_counts,
    record_round,
    record_window,
)
from ftql_agent.policy import Policy, PolicyContext, bind_kernels
from ftql_agent.sampling import sample_actions
from ftql_compiler.math import log, maximum, minimum, sin
from ftql_compiler.primitives import Lanes, Words, any_lane, floor, inline, sqrt, where
from ftql_protocol.random_streams import draw_symmetric_uniform, draw_uniform

_MAX_ATTEMPTS = 32  # an attempt is rejected with probability below 0.05
_DRAWS_PER_ATTEMPT = 3
_HALF_MANTISSA_SCALE = 2.0**26  # splits a 52-bit uniform sample into two
_MIN_LOG_ARGUMENT = 1e-100


@inline
def _draw_gaussian_pair(stream_key: Words, position: int) -> tuple[Lanes, Lanes]:
    """Return two independent standard normal samples, by Box–Muller from two stream positions."""
    radius = sqrt(-2.0 * log(1.0 - draw_uniform(stream_key, position)))
    half_turns = draw_symmetric_uniform(stream_key, position + 1)
    sine = sin(math.pi * (abs(half_turns) - 0.5))
    cosine = sqrt(maximum(1.0 - sine * sine, 0.0))
    return radius * sine, radius * where(half_turns < 0.0, -cosine, cosine)


@inline
def _propose_gamma(shape: Lanes, gaussian: Lanes, uniform: Lanes) -> Lanes:
    """Return a sample from Gamma(shape), where shape ≥ 1, or 0 if the proposal is rejected."""
    scale = shape - 1 / 3
    deviation = gaussian / sqrt(9.0 * scale)
    root = 1.0 + deviation
    cube = root * root * root
    square = deviation * deviation
    # The acceptance probability is at least 1 − 0.75 × scale × deviation⁴ / min(root, 1).
    is_accepted = 0.75 * scale * square * square < (1.0 - uniform) * minimum(root, 1.0)
    sample = where(is_accepted, scale * cube, 0.0)
    if any_lane(sample == 0.0):
        log_cube = log(maximum(cube, _MIN_LOG_ARGUMENT))
        log_acceptance = 0.5 * gaussian * gaussian + scale * (1.0 - cube + log_cube)
        passes_test = log(maximum(uniform, _MIN_LOG_ARGUMENT)) < log_acceptance
        sample = where(passes_test, maximum(scale * cube, 0.0), sample)
    return sample


@inline
def _draw_beta_odds(stream_key: Words, sample_index: int, alpha: Lanes, beta: Lanes) -> Lanes:
    """Return B/(1 − B) for a sample B from Beta(alpha, beta)."""
    numerator = 0.0
    denominator = 0.0
    for attempt in range(_MAX_ATTEMPTS):
        position = (sample_index * _MAX_ATTEMPTS + attempt) * _DRAWS_PER_ATTEMPT
        first_gaussian, second_gaussian = _draw_gaussian_pair(stream_key, position)
        first_uniform = draw_uniform(stream_key, position + 2)
        scaled_uniform = first_uniform * _HALF_MANTISSA_SCALE
        second_uniform = scaled_uniform - floor(scaled_uniform)
        first_gamma = _propose_gamma(alpha, first_gaussian, first_uniform)
        second_gamma = _propose_gamma(beta, second_gaussian, second_uniform)
        numerator = where(numerator > 0.0, numerator, first_gamma)
        denominator = where(denominator > 0.0, denominator, second_gamma)
        if not any_lane(minimum(numerator, denominator) == 0.0):
            break
    return numerator / denominator


def sample_posterior_actions(state: BanditState, start_round: int, round_count: int) -> None:
    """Draw new posterior samples for each round of the frame, and play the largest."""
    if start_round == 0:
        # Without data the largest sample is uniform, so this differs only if `init` is set.
        sample_actions(state, start_round, round_count)
        return
    for offset in range(round_count):
        best_action = 0.0
        best_odds = 0.0
        for action in range(state.action_count):
            successes, failures = get_outcome_counts(state, action)
            sample_index = (start_round + offset) * state.action_count + action
            odds = _draw_beta_odds(state.stream_key, sample_index, 1.0 + successes, 1.0 + failures)
            best_action = where(odds > best_odds, float(action), best_action)
            best_odds = maximum(odds, best_odds)
        state.actions[offset] = best_action


def write_frame_frequencies(state: BanditState, start_round: int, round_count: int) -> None:
    """Send the frame's action frequencies, an unbiased estimate of the sampling distribution."""
    for action in range(state.action_count):
        state.uplink_strategy[action] = 0.0
    for offset in range(round_count):
        state.uplink_strategy[state.actions[offset]] += 1.0
    for action in range(state.action_count):
        state.uplink_strategy[action] /= round_count


def update_posteriors(state: BanditState, start_round: int, round_count: int) -> None:
    """Add each round's reward to the played action's counts."""
    for offset in range(round_count):
        record_round(state, start_round, offset)


class Thompson(BanditParameters, frozen=True, kw_only=True):
    """Thompson sampling, with a uniform prior on each action's mean reward."""

    def build_policy(self, context: PolicyContext) -> Policy:
        schedule = context.build_schedule()
        state = build_bandit_state(context, BanditState, schedule, self.discount)
        return Policy(
            state=state,
            schedule=schedule,
            update_steps=bind_kernels(
                [record_window if context.sample_counts else update_posteriors], state
            ),
            action_kernel=sample_posterior_actions,
            uplink_kernel=write_frame_frequencies,
            reported_weights=state.recent_play,
        )
