"""Replicator dynamics in discrete time: exponential weights with a constant step."""

from typing import Annotated

from ftql_agent.choice_maps import ScoreState, build_regularized_policy, build_score_state
from ftql_agent.learners.base import LearnerParameters
from ftql_agent.learners.full_information import update_full_information
from ftql_agent.policy import Policy, PolicyContext
from ftql_protocol.config import Rate


class Replicator(LearnerParameters, frozen=True, kw_only=True):
    """Each action's probability grows at a rate proportional to its payoff."""

    rate: Annotated[Rate, "the time step C/n^P, on payoffs divided by their range"] = (0.05, 0.0)

    def build_policy(self, context: PolicyContext) -> Policy:
        scale, power = self.rate
        schedule = context.build_schedule((scale / context.config.quantizer.span, power))
        state = build_score_state(context, ScoreState, schedule)
        return build_regularized_policy(
            context, state, schedule, [update_full_information], "entropy"
        )
