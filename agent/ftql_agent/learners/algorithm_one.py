"""FTQL as Algorithm 1 of Lotidis, Mertikopoulos and Bambos (arXiv 2209.04926).

In round n, a player with A actions:

1. maps its scores to a strategy, X = Q(Y);
2. samples an action a from X̂ = (1 − εₙ) X + εₙ/A;
3. receives û, its payoff after noise and quantization;
4. updates Yₐ += γₙ û / X̂ₐ.

With vector or mixed feedback, step 4 adds γₙ times the whole quantized vector.
"""

from ftql_agent.choice_maps import ScoreState, build_regularized_policy, build_score_state
from ftql_agent.learners.full_information import update_full_information
from ftql_agent.policy import Policy, PolicyContext
from ftql_agent.sampling import compute_sampling_probability
from ftql_protocol.config import Exploration, Rate, Regularizer

DEFAULT_RATE: Rate = (1.0, 0.8)
DEFAULT_EXPLORATION: Exploration = (1.0, 0.25)


def update_importance_weighted(state: ScoreState, start_round: int, round_count: int) -> None:
    """Step 4. Lost feedback changes nothing."""
    for offset in range(round_count):
        action = state.actions[offset]
        step_size = state.step_sizes[offset] * state.received[offset]
        probability = compute_sampling_probability(state, action)
        state.scores[action] += step_size * state.payoffs[offset] / probability


def build_policy(
    context: PolicyContext, regularizer: Regularizer, rate: Rate, explore: Exploration
) -> Policy:
    """Build Algorithm 1 with the step size `rate` and the exploration `explore`."""
    is_bandit = context.config.feedback == "bandit"
    schedule = context.build_schedule(rate, explore)
    state = build_score_state(context, ScoreState, schedule)
    update = update_importance_weighted if is_bandit else update_full_information
    return build_regularized_policy(
        context, state, schedule, [update], regularizer, updates_played_only=is_bandit
    )
