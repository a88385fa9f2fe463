"""Tsallis-INF (Zimmert and Seldin), with the reduced-variance loss estimator."""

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
from ftql_compiler.primitives import where
from ftql_protocol.config import Rate

_LOSS_BASELINE = 0.5
_RATE_DIVISOR = 2.0  # X = 4/(η (L − z))² is the Tsallis map at the inverse temperature η/2


def update_tsallis_inf(state: LossState, start_round: int, round_count: int) -> None:
    """Yₐ −= Bₐ + 1{a was played} (loss − Bₐ)/Xₐ, where Bₐ is ½ if Xₐ ≥ η², and otherwise 0."""
    scores = state.scores
    weights = state.weights
    for offset in range(round_count):
        step_size = state.step_sizes[offset]
        played_action = state.actions[offset]
        min_weight = step_size * step_size * state.total_weight
        baseline = _LOSS_BASELINE * state.received[offset]
        for action in range(state.action_count):
            scores[action] -= where(weights[action] >= min_weight, baseline, 0.0)
        played_baseline = where(weights[played_action] >= min_weight, baseline, 0.0)
        excess_loss = compute_loss(state, offset) - played_baseline
        scores[played_action] -= excess_loss / compute_sampling_probability(state, played_action)
    update_inverse_temperature(state, round_count)


class TsallisInf(LearnerParameters, frozen=True, kw_only=True):
    """Tsallis-INF, with the reduced-variance loss estimate."""

    rate: Annotated[Rate, "the learning rate η = C/n^P"] = (4.0, 0.5)

    def build_policy(self, context: PolicyContext) -> Policy:
        return build_loss_policy(context, update_tsallis_inf, "tsallis", self.rate, _RATE_DIVISOR)
