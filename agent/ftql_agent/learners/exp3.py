"""Exp3: exponential weights on importance-weighted losses."""

import math
from typing import Annotated

from ftql_agent.learners.base import LearnerParameters
from ftql_agent.learners.loss_estimates import (
    LossState,
    build_loss_policy,
    compute_loss,
    update_inverse_temperature,
)
from ftql_agent.policy import Policy, PolicyContext
from ftql_agent.sampling import compute_sampling_probability
from ftql_protocol.config import Rate


def update_exp3(state: LossState, start_round: int, round_count: int) -> None:
    """Yₐ −= loss / Xₐ, for the played action."""
    for offset in range(round_count):
        action = state.actions[offset]
        probability = compute_sampling_probability(state, action)
        state.scores[action] -= compute_loss(state, offset) / probability
    update_inverse_temperature(state, round_count)


class Exp3(LearnerParameters, frozen=True, kw_only=True):
    """Exponential weights on estimated losses."""

    rate: Annotated[Rate, "the learning rate is C/n^P times √(log A / A)"] = (1.0, 0.5)

    def build_policy(self, context: PolicyContext) -> Policy:
        action_count = context.config.action_count
        rate_divisor = math.sqrt(action_count / math.log(max(action_count, 2)))
        return build_loss_policy(context, update_exp3, "entropy", self.rate, rate_divisor)
