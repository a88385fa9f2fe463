"""What the adversarial bandit learners share: scores that are negated sums of estimated losses."""

from ftql_agent.choice_maps import ScoreState, build_regularized_policy, build_score_state
from ftql_agent.policy import Policy, PolicyContext
from ftql_compiler.math import clip
from ftql_compiler.primitives import Lanes, inline
from ftql_compiler.program import Kernel
from ftql_protocol.config import Rate, Regularizer


class LossState(ScoreState):
    payoff_low: Lanes
    payoff_span: Lanes
    rate_divisor: float  # the inverse temperature is the schedule's step size divided by this


@inline
def compute_loss(state: LossState, offset: int) -> Lanes:
    """Return the loss in [0, 1] of the frame's round at `offset`, or 0 if its feedback was lost."""
    reward = (state.payoffs[offset] - state.payoff_low) / state.payoff_span
    return clip(1.0 - reward, 0.0, 1.0) * state.received[offset]


@inline
def update_inverse_temperature(state: LossState, round_count: int) -> None:
    """Set the inverse temperature for the round that follows the frame."""
    state.inverse_temperature = state.step_sizes[round_count] / state.rate_divisor


def build_loss_policy(
    context: PolicyContext,
    update_kernel: Kernel,
    regularizer: Regularizer,
    rate: Rate,
    rate_divisor: float,
) -> Policy:
    """Return a policy that runs `update_kernel` on a LossState, without explicit exploration."""
    schedule = context.build_schedule(rate)
    state = build_score_state(
        context,
        LossState,
        schedule,
        inverse_temperature=rate[0] / rate_divisor,
        payoff_low=context.config.quantizer.low,
        payoff_span=context.config.quantizer.span,
        rate_divisor=rate_divisor,
    )
    return build_regularized_policy(context, state, schedule, [update_kernel], regularizer)
