"""What the stochastic bandit learners share: discounted counts of each action's rewards.

A reward is a payoff scaled to [0, 1] by the quantizer's range, and counts as that fraction of a
success.

These learners have no mixed strategy to report. Each round they play one action, which on its own
would look like a converged pure strategy even while they explore. They report their recent action
frequencies instead: the round of index n has the weight (n + _RECENCY_OFFSET)⁹, so the mean
age is about a tenth of the rounds so far.
"""

from typing import Annotated, Any

from ftql_agent.learners.base import LearnerParameters
from ftql_agent.policy import PolicyContext, PolicyState
from ftql_agent.schedules import Schedule
from ftql_compiler.math import clip, to_lanes
from ftql_compiler.primitives import Lanes, as_word, inline
from ftql_compiler.state import Rows
from ftql_protocol.config import Probability
from ftql_protocol.random_streams import Purpose, derive_stream_keys

_RECENCY_OFFSET = 200  # makes even the first reports an average over about 20 rounds
# The initial strategy counts as the play of _RECENCY_OFFSET earlier rounds: ∫ n⁹ dn.
_INITIAL_RECENCY_WEIGHT = _RECENCY_OFFSET**10 / 10


class BanditParameters(LearnerParameters, frozen=True, kw_only=True):
    discount: Annotated[Probability, "the factor on older counts in each round"] = 1.0

    def supports_windows(self) -> bool:
        return True


class BanditState(PolicyState):
    discount: float
    payoff_low: Lanes
    payoff_span: Lanes
    sample_counts: Rows  # by action
    reward_sums: Rows  # by action
    recent_play: Rows  # by action
    window_counts: Rows  # by action, if feedback summarizes windows: the payoffs behind each mean


@inline
def _record_play(state: BanditState, start_round: int, offset: int) -> None:
    if state.discount != 1.0:
        for action in range(state.action_count):
            state.sample_counts[action] *= state.discount
            state.reward_sums[action] *= state.discount
    shifted_round = to_lanes(as_word(start_round + offset + _RECENCY_OFFSET))
    cube = shifted_round * shifted_round * shifted_round
    state.recent_play[state.actions[offset]] += cube * cube * cube


@inline
def _add_samples(state: BanditState, action: Lanes, mean_payoff: Lanes, count: Lanes) -> None:
    state.sample_counts[action] += count
    state.reward_sums[action] += count * ((mean_payoff - state.payoff_low) / state.payoff_span)


@inline
def record_round(state: BanditState, start_round: int, offset: int) -> None:
    """Discount all counts, and add the frame's round at `offset` if its feedback arrived."""
    _record_play(state, start_round, offset)
    _add_samples(state, state.actions[offset], state.payoffs[offset], state.received[offset])


@inline
def record_window(state: BanditState, start_round: int, round_count: int) -> None:
    """Discount all counts for each round of a window, and add the mean payoffs that arrived."""
    for offset in range(round_count):
        _record_play(state, start_round, offset)
    for action in range(state.action_count):
        _add_samples(state, action, state.payoffs[action], state.window_counts[action])


@inline
def get_outcome_counts(state: BanditState, action: Lanes) -> tuple[Lanes, Lanes]:
    """Return the successes and the failures of `action`.

    The sum is clipped, not each reward, because the dither and adaptive quantizers decode to
    values outside the range, and their errors cancel only if those values are added unchanged.
    """
    sample_count = state.sample_counts[action]
    successes = clip(state.reward_sums[action], 0.0, sample_count)
    return successes, sample_count - successes


def build_bandit_state[StateT: BanditState](
    context: PolicyContext,
    state_class: type[StateT],
    schedule: Schedule,
    discount: float,
    **fields: Any,
) -> StateT:
    """Instantiate `state_class` with no samples, and with its own `fields`."""
    config = context.config
    state = context.build_state(
        state_class,
        schedule,
        discount=discount,
        payoff_low=config.quantizer.low,
        payoff_span=config.quantizer.span,
        sample_counts=context.allocate_action_rows(),
        reward_sums=context.allocate_action_rows(),
        recent_play=context.allocate_action_rows(),
        window_counts=context.sample_counts or context.layout.allocate_rows(0),
        **fields,
    )
    state.recent_play.array[:] = _INITIAL_RECENCY_WEIGHT * state.weights.array
    keys = derive_stream_keys(config.seed, Purpose.LEARNER, config.player, context.layout)
    state.set("stream_key", keys)
    return state
