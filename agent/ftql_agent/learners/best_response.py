"""Best-response dynamics, and the best response to discounted payoffs that generalizes them."""

from typing import Annotated, Literal, get_args

from msgspec import Meta

from ftql_agent.choice_maps import ScoreState, build_score_state, find_max_score, shift_scores
from ftql_agent.learners.base import LearnerParameters
from ftql_agent.learners.full_information import add_regrets
from ftql_agent.policy import (
    Policy,
    PolicyContext,
    accumulate_weights,
    bind_kernels,
    update_cumulative_weights,
)
from ftql_compiler.math import to_lanes
from ftql_compiler.primitives import Lanes, any_lane, as_word, inline, where
from ftql_compiler.state import Rows

TieRule = Literal["random", "lowest", "keep"]
TieRuleParameter = Annotated[TieRule, "which of several best actions to play"]
_TIE_RULES = get_args(TieRule)
_LOWEST = _TIE_RULES.index("lowest")
_KEEP = _TIE_RULES.index("keep")
# As a fraction of the payoff range. Sums of the same payoffs in another order must still tie.
_TIE_TOLERANCE = 1e-11


class DiscountedState(ScoreState):
    """Scores that are discounted sums of payoffs."""

    discount: float
    sample_weight: Lanes  # the discounted number of samples, including the prior's


class BestResponseState(DiscountedState):
    tie_rule: int  # an index into _TIE_RULES
    tie_tolerance: Lanes
    switch_fraction: float
    best_action_mask: Rows


def update_discounted_scores(state: DiscountedState, start_round: int, round_count: int) -> None:
    """Y = discount × Y + V, in each round whose feedback arrived."""
    for offset in range(round_count):
        received = state.received[offset]
        decay = where(received > 0.0, state.discount, 1.0)
        add_regrets(state, offset, decay)
        state.sample_weight = decay * state.sample_weight + received


@inline
def _mark_best_actions(state: BestResponseState, round_count: int) -> None:
    """Set `best_action_mask` to 1 for the best actions that the tie rule allows, else to 0."""
    scores = state.scores
    mask = state.best_action_mask
    shift_scores(state, find_max_score(state))
    for action in range(state.action_count):
        mask[action] = where(scores[action] >= -state.tie_tolerance, 1.0, 0.0)
    if state.tie_rule == _KEEP and round_count:
        last_action = state.actions[round_count - 1]
        last_is_best = mask[last_action]
        for action in range(state.action_count):
            mask[action] *= 1.0 - last_is_best
        mask[last_action] = last_is_best
    if state.tie_rule == _LOWEST:
        has_lower_best = 0.0
        for action in range(state.action_count):
            mask[action] *= 1.0 - has_lower_best
            has_lower_best += mask[action]


def apply_best_response(state: BestResponseState, start_round: int, round_count: int) -> None:
    """Move `switch_fraction` of the strategy's probability to the best actions."""
    weights = state.weights
    mask = state.best_action_mask
    _mark_best_actions(state, round_count)
    best_action_weight = 1.0
    retained_fraction = 0.0
    if round_count:
        best_action_count = as_word(0)
        for action in range(state.action_count):
            best_action_count += where(mask[action] > 0.0, as_word(1), as_word(0))
        # The initial strategy is kept until the first feedback arrives.
        switch_fraction = where(state.sample_weight > 0.0, 1.0, 0.0)
        if state.switch_fraction < 1.0:
            switch_fraction = state.switch_fraction * state.received[round_count - 1]
        best_action_weight = switch_fraction / to_lanes(best_action_count)
        retained_fraction = (1.0 - switch_fraction) / state.total_weight
    change_count = as_word(0 if round_count else 1)
    for action in range(state.action_count):
        weight = best_action_weight * mask[action] + retained_fraction * weights[action]
        change_count += where(weight != weights[action], as_word(1), as_word(0))
        weights[action] = weight
    if any_lane(to_lanes(change_count) > 0.0):  # a best response rarely changes
        accumulate_weights(state)


def build_best_response_policy(
    context: PolicyContext, *, discount: float, tie_rule: TieRule, switch_fraction: float = 1.0
) -> Policy:
    """Return a policy that best-responds to the sum of past payoffs, discounted each round."""
    config = context.config
    schedule = context.build_schedule()
    state = build_score_state(
        context,
        BestResponseState,
        schedule,
        discount=discount,
        sample_weight=config.learner.prior_weight,
        tie_rule=_TIE_RULES.index(tie_rule),
        tie_tolerance=_TIE_TOLERANCE * config.quantizer.span,
        switch_fraction=switch_fraction,
        best_action_mask=context.allocate_action_rows(),
    )
    return Policy(
        state=state,
        schedule=schedule,
        initial_kernel=update_cumulative_weights
        if config.learner.has_init
        else apply_best_response,
        update_steps=bind_kernels([update_discounted_scores, apply_best_response], state),
    )


class BestResponse(LearnerParameters, frozen=True, kw_only=True):
    """Cournot adjustment: a best response to the last round."""

    share: Annotated[float, Meta(gt=0, le=1), "the fraction that switches each round"] = 1.0
    ties: TieRuleParameter = "random"

    def requires_exact_payoffs(self) -> bool:
        return True

    def build_policy(self, context: PolicyContext) -> Policy:
        return build_best_response_policy(
            context, discount=0.0, tie_rule=self.ties, switch_fraction=self.share
        )
