"""Fictitious play, and its smooth (logit) variant.

With joint beliefs, the scores are discounted sums of vector feedback. With independent beliefs,
the coordinator computes mixed feedback against each other player's empirical frequencies.
"""

from typing import Annotated, Literal, Self

from msgspec import Meta, structs

from ftql_agent.choice_maps import apply_softmax, build_score_state
from ftql_agent.learners.base import LearnerParameters
from ftql_agent.learners.best_response import (
    DiscountedState,
    TieRuleParameter,
    build_best_response_policy,
    update_discounted_scores,
)
from ftql_agent.policy import Policy, PolicyContext, bind_kernels, update_cumulative_weights
from ftql_compiler.primitives import where
from ftql_protocol.config import Feedback, Probability
from ftql_protocol.errors import InputError


class LogitResponseState(DiscountedState):
    temperature: float


def update_logit_scale(state: LogitResponseState, start_round: int, round_count: int) -> None:
    """Set the inverse temperature so that the softmax applies to mean payoffs, not to sums."""
    scale = 1.0 / (state.temperature * state.sample_weight)
    state.inverse_temperature = where(state.sample_weight > 0.0, scale, 0.0)


def _build_logit_policy(context: PolicyContext, discount: float, temperature: float) -> Policy:
    prior_weight = context.config.learner.prior_weight
    schedule = context.build_schedule()
    state = build_score_state(
        context,
        LogitResponseState,
        schedule,
        inverse_temperature=1 / (prior_weight * temperature) if prior_weight else 1.0,
        discount=discount,
        sample_weight=prior_weight,
        temperature=temperature,
    )
    kernels = [update_discounted_scores, update_logit_scale, apply_softmax]
    return Policy(
        state=state,
        schedule=schedule,
        initial_kernel=update_cumulative_weights
        if context.config.learner.has_init
        else apply_softmax,
        update_steps=bind_kernels(kernels, state),
    )


class FictitiousPlay(LearnerParameters, frozen=True, kw_only=True):
    """A best response to weighted counts of the others' past play."""

    beliefs: Annotated[
        Literal["joint", "independent"] | None, "count the others' profiles, or each one's actions"
    ] = None
    discount: Annotated[Probability, "the factor on older counts in each round"] = 1.0
    temperature: Annotated[
        Annotated[float, Meta(ge=1e-100, le=1e100)] | None, "respond by logit, in payoff units"
    ] = None
    ties: TieRuleParameter = "random"

    def get_default_feedback(self) -> Feedback:
        return "mixed" if self.beliefs == "independent" else "vector"

    def apply_defaults(self, feedback: Feedback) -> Self:
        beliefs = "joint" if feedback == "vector" else "independent"
        if self.beliefs not in (None, beliefs):
            raise InputError(f"{self.beliefs} beliefs need {self.get_default_feedback()} feedback")
        if self.temperature and self.ties != "random":
            raise InputError(
                "a logit response has no ties to break: specify temperature or ties, not both"
            )
        return structs.replace(self, beliefs=beliefs)

    def get_belief_discount(self) -> float | None:
        return self.discount if self.beliefs == "independent" else None

    def requires_exact_payoffs(self) -> bool:
        return self.beliefs == "independent"

    def build_policy(self, context: PolicyContext) -> Policy:
        # With independent beliefs, each round's feedback already summarizes all earlier rounds.
        discount = self.discount if context.config.feedback == "vector" else 0.0
        if self.temperature:
            return _build_logit_policy(context, discount, self.temperature)
        return build_best_response_policy(context, discount=discount, tie_rule=self.ties)
