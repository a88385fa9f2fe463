"""kl-UCB: play the action with the largest q such that N × kl(S/N, q) ≤ ln t.

The action has S successes and F failures in N samples, and t counts the player's rounds. Untried
actions come first, and ties are broken at random.

Only the largest q is needed. So q is solved for one candidate action, and every other action is
tested against it without a logarithm: its own q is larger if its divergence at the candidate's q
is below ln t. The solver's variable is x = −ln(1 − q), in which the divergence is convex:

    N × kl(S/N, q) = max_log_likelihood − S ln q + F x
"""

from ftql_agent.learners.bandit_statistics import (
    BanditParameters,
    BanditState,
    build_bandit_state,
    get_outcome_counts,
    record_round,
    record_window,
)
from ftql_agent.policy import Policy, PolicyContext, accumulate_weights, bind_kernels
from ftql_compiler.math import exp, log, maximum
from ftql_compiler.primitives import Lanes, any_lane, inline, sqrt, where
from ftql_compiler.state import Rows

# Lower bounds on F. Without failures x is ln t / F, so all actions that never failed tie, and all
# untried actions tie above them.
_MIN_FAILURES = 1e-50
_UNTRIED_FAILURES = 1e-100
_MIN_LOG_ARGUMENT = 1e-200
_MIN_DIVERGENCE_BOUND = 1e-6  # replaces ln 1 = 0
_TIE_TOLERANCE = 1e-6  # as a fraction of ln t
_ROUNDING_TOLERANCE = 1e-14  # the divergence's rounding error, per sample
_MAX_NEWTON_ITERATIONS = 50


class KlUcbState(BanditState):
    round_weight: Lanes  # t: the discounted number of rounds
    max_log_likelihoods: Rows  # by action: S ln(S/N) + F ln(F/N)


@inline
def _get_positive_counts(state: KlUcbState, action: Lanes) -> tuple[Lanes, Lanes]:
    """Return the successes of `action`, and its failures raised to their lower bound."""
    successes, failures = get_outcome_counts(state, action)
    is_tried = state.sample_counts[action] > _MIN_FAILURES
    return successes, maximum(failures, where(is_tried, _MIN_FAILURES, _UNTRIED_FAILURES))


@inline
def _compute_log_likelihood_term(count: Lanes, total: Lanes) -> Lanes:
    return count * log(maximum(count / total, _MIN_LOG_ARGUMENT))


@inline
def _refresh_likelihood(state: KlUcbState, action: Lanes) -> None:
    successes, failures = _get_positive_counts(state, action)
    success_term = _compute_log_likelihood_term(successes, successes + failures)
    failure_term = _compute_log_likelihood_term(failures, successes + failures)
    state.max_log_likelihoods[action] = success_term + failure_term


def update_likelihoods(state: KlUcbState, start_round: int, round_count: int) -> None:
    """Add each round's reward to the played action's counts, and refresh its likelihood."""
    for offset in range(round_count):
        record_round(state, start_round, offset)
        state.round_weight = state.discount * state.round_weight + 1.0
        if state.discount != 1.0:
            for action in range(state.action_count):
                state.max_log_likelihoods[action] *= state.discount
        _refresh_likelihood(state, state.actions[offset])


def update_window_likelihoods(state: KlUcbState, start_round: int, round_count: int) -> None:
    """Add a window's mean rewards to the counts, and refresh every likelihood."""
    record_window(state, start_round, round_count)
    for _ in range(round_count):
        state.round_weight = state.discount * state.round_weight + 1.0
    for action in range(state.action_count):
        _refresh_likelihood(state, action)


@inline
def _solve_upper_bound(
    state: KlUcbState, action: Lanes, divergence_bound: Lanes, tolerance: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Find the upper confidence bound q of `action` by Newton's method.

    Returns:
        x = −ln(1 − q), 1 − q and ln q.
    """
    successes, failures = _get_positive_counts(state, action)
    max_log_likelihood = state.max_log_likelihoods[action]
    sample_count = successes + failures
    mean = successes / sample_count
    # The starting point inverts the divergence's third-order expansion about its minimum.
    bound_per_failure = divergence_bound / failures
    x = log(sample_count / failures) + sqrt(2.0 * mean * bound_per_failure)
    x += (2.0 - mean) * (1 / 3) * bound_per_failure
    complement = 0.0
    log_q = 0.0
    for _ in range(_MAX_NEWTON_ITERATIONS):
        complement = exp(-x)
        q = maximum(1.0 - complement, _MIN_LOG_ARGUMENT)
        log_q = log(q)
        excess = max_log_likelihood - successes * log_q + failures * x - divergence_bound
        needs_step = abs(excess) > 0.5 * tolerance
        if not any_lane(needs_step):
            break
        x = where(needs_step, x - excess * q / (failures * q - successes * complement), x)
    return x, complement, log_q


def select_optimistic_actions(state: KlUcbState, start_round: int, round_count: int) -> None:
    """Give the weight 1 to each action with the largest upper confidence bound, else 0."""
    divergence_bound = maximum(log(state.round_weight), _MIN_DIVERGENCE_BOUND)
    tolerance = _TIE_TOLERANCE * divergence_bound + _ROUNDING_TOLERANCE * state.round_weight
    candidate = state.actions[round_count - 1]
    for _ in range(state.action_count):  # each pass increases the candidate's bound
        x, complement, log_q = _solve_upper_bound(state, candidate, divergence_bound, tolerance)
        next_candidate = candidate
        min_divergence = divergence_bound - tolerance
        for action in range(state.action_count):
            successes, failures = _get_positive_counts(state, action)
            divergence = state.max_log_likelihoods[action] - successes * log_q + failures * x
            mean_exceeds_q = successes * complement > failures * (1.0 - complement)
            divergence = where(mean_exceeds_q, 0.0, divergence)
            state.weights[action] = where(divergence <= divergence_bound + tolerance, 1.0, 0.0)
            is_better = divergence < min_divergence
            next_candidate = where(is_better, float(action), next_candidate)
            min_divergence = where(is_better, divergence, min_divergence)
        if not any_lane(next_candidate != candidate):
            break
        candidate = next_candidate
    state.weights[candidate] = 1.0
    accumulate_weights(state)


class KlUcb(BanditParameters, frozen=True, kw_only=True):
    """kl-UCB: the action whose mean reward has the largest upper confidence bound."""

    def build_policy(self, context: PolicyContext) -> Policy:
        schedule = context.build_schedule()
        state = build_bandit_state(
            context,
            KlUcbState,
            schedule,
            self.discount,
            max_log_likelihoods=context.allocate_action_rows(),
        )
        update = update_window_likelihoods if context.sample_counts else update_likelihoods
        return Policy(
            state=state,
            schedule=schedule,
            update_steps=bind_kernels([update, select_optimistic_actions], state),
            reported_weights=state.recent_play,
        )
