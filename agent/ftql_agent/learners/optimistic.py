"""Optimistic follow-the-regularized-leader, with the last payoffs as the forecast."""

from typing import Annotated

from ftql_agent.choice_maps import (
    RegularizerParameter,
    ScoreState,
    build_regularized_policy,
    build_score_state,
)
from ftql_agent.learners.base import LearnerParameters
from ftql_agent.learners.full_information import add_regrets
from ftql_agent.policy import Policy, PolicyContext
from ftql_compiler.primitives import slice_rows
from ftql_compiler.state import Rows
from ftql_protocol.config import Rate


class OptimisticState(ScoreState):
    forecasts: Rows  # by action: the part of its score that is a forecast


def update_optimistic(state: OptimisticState, start_round: int, round_count: int) -> None:
    """Add each round's regrets to the scores, and make them the new forecast."""
    scores = state.scores
    forecasts = state.forecasts
    action_count = state.action_count
    for offset in range(round_count):
        add_regrets(state, offset, 1.0)
        payoffs = slice_rows(state.payoffs, offset * action_count, action_count)
        played_payoff = payoffs[state.actions[offset]]
        received = state.received[offset]
        gain = state.step_sizes[offset] * received
        for action in range(action_count):
            change = gain * (payoffs[action] - played_payoff) - received * forecasts[action]
            scores[action] += change
            forecasts[action] += change


class Optimistic(LearnerParameters, frozen=True, kw_only=True):
    """Optimistic FTRL: the last payoffs count twice, as a forecast of the next."""

    regularizer: RegularizerParameter = "entropy"
    rate: Annotated[Rate, "the step size C/n^P, on payoffs divided by their range"] = (0.25, 0.0)

    def build_policy(self, context: PolicyContext) -> Policy:
        scale, power = self.rate
        schedule = context.build_schedule((scale / context.config.quantizer.span, power))
        forecasts = context.allocate_action_rows()
        state = build_score_state(context, OptimisticState, schedule, forecasts=forecasts)
        return build_regularized_policy(
            context, state, schedule, [update_optimistic], self.regularizer
        )
