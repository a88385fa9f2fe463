"""The score update that the learners with vector or mixed feedback share."""

from ftql_agent.choice_maps import ScoreState
from ftql_compiler.primitives import Lanes, inline, slice_rows


@inline
def add_regrets(state: ScoreState, offset: int, decay: Lanes) -> None:
    """Set Y = decay × Y + γ (V − V[played]) for the frame's round at `offset`.

    Subtracting the played action's payoff makes Y a vector of regrets. Lost feedback adds nothing.
    """
    scores = state.scores
    action_count = state.action_count
    payoffs = slice_rows(state.payoffs, offset * action_count, action_count)
    played_payoff = payoffs[state.actions[offset]]
    gain = state.step_sizes[offset] * state.received[offset]
    for action in range(action_count):
        scores[action] = decay * scores[action] + gain * (payoffs[action] - played_payoff)


def update_full_information(state: ScoreState, start_round: int, round_count: int) -> None:
    """Add each round's regrets to the scores."""
    for offset in range(round_count):
        add_regrets(state, offset, 1.0)
