"""Regret matching (Hart and Mas-Colell), on unconditional regrets."""

from ftql_agent.choice_maps import ScoreState, build_score_state, find_max_score
from ftql_agent.learners.base import LearnerParameters
from ftql_agent.learners.full_information import update_full_information
from ftql_agent.policy import Policy, PolicyContext, accumulate_weights, bind_kernels
from ftql_compiler.math import maximum
from ftql_compiler.primitives import where


def apply_regret_matching(state: ScoreState, start_round: int, round_count: int) -> None:
    """X ∝ Y⁺. The strategy is unchanged while no regret is positive."""
    has_regret = find_max_score(state) > 0.0
    for action in range(state.action_count):
        positive_regret = maximum(state.scores[action], 0.0)
        state.weights[action] = where(has_regret, positive_regret, state.weights[action])
    accumulate_weights(state)


class RegretMatching(LearnerParameters, frozen=True, kw_only=True):
    """Each action is played in proportion to the regret for not having played it."""

    def build_policy(self, context: PolicyContext) -> Policy:
        schedule = context.build_schedule()
        state = build_score_state(context, ScoreState, schedule)
        return Policy(
            state=state,
            schedule=schedule,
            update_steps=bind_kernels([update_full_information, apply_regret_matching], state),
        )
