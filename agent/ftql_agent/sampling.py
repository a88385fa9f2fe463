"""Sampling actions from X̂ = (1 − ε) X + ε/A, where A is the number of actions."""

from ftql_agent.policy import PolicyState
from ftql_compiler.math import maximum, minimum, to_lanes
from ftql_compiler.primitives import Lanes, as_word, floor, inline, where
from ftql_protocol.random_streams import draw_uniform

_MIN_PROBABILITY = 1e-30  # bounds the importance weight of an action that the caller imposed


@inline
def sample_actions(state: PolicyState, start_round: int, round_count: int) -> None:
    """Sample each round's action: uniformly with probability ε, otherwise from X."""
    cumulative_weights = state.cumulative_weights
    last_action = state.action_count - 1
    exploration = state.exploration[0]
    for offset in range(round_count):
        uniform_sample = draw_uniform(state.stream_key, start_round + offset)
        quantile = (uniform_sample - exploration) * (1.0 / (1.0 - exploration))
        target_weight = quantile * state.total_weight
        weighted_action = as_word(0)
        for action in range(last_action):
            is_below_target = cumulative_weights[action] <= target_weight
            weighted_action += where(is_below_target, as_word(1), as_word(0))
        uniform_action = floor(uniform_sample * (state.action_count / exploration))
        state.actions[offset] = where(
            uniform_sample < exploration,
            minimum(uniform_action, last_action),
            to_lanes(weighted_action),
        )


@inline
def compute_sampling_probability(state: PolicyState, action: Lanes) -> Lanes:
    """Return X̂ of `action`."""
    probability = state.weights[action] / state.total_weight
    exploration = state.exploration[0]
    mixture = (1.0 - exploration) * probability + exploration / state.action_count
    return maximum(mixture, _MIN_PROBABILITY)


def write_uplink_strategy(state: PolicyState, start_round: int, round_count: int) -> None:
    """Copy X to the uplink buffer."""
    for action in range(state.action_count):
        state.uplink_strategy[action] = state.weights[action] / state.total_weight
