"""A learner in plain Python.

From this directory: ftql run --learner custom_learner:EpsilonGreedy -l step_size=0.1
"""

EXPLORATION_TIME_CONSTANT = 20  # rounds
EXPLORATION_DECAY_EXPONENT = 0.6


class EpsilonGreedy:
    """Plays the action with the highest moving average of payoffs, with decaying exploration.

    ftql passes `actions`, the number of actions, and calls `strategy` and `update` in each round.
    """

    def __init__(self, actions, step_size=0.05):
        self.step_size = step_size
        self.mean_payoffs = [0.0] * actions
        self.play_counts = [0] * actions

    def strategy(self):
        elapsed = sum(self.play_counts) / EXPLORATION_TIME_CONSTANT
        exploration = (1 + elapsed) ** -EXPLORATION_DECAY_EXPONENT
        action_count = len(self.mean_payoffs)
        best_action = self.mean_payoffs.index(max(self.mean_payoffs))
        probabilities = [exploration / action_count] * action_count
        probabilities[best_action] += 1 - exploration
        return probabilities

    def update(self, action, payoff):
        self.play_counts[action] += 1
        weight = max(self.step_size, 1 / self.play_counts[action])
        self.mean_payoffs[action] += weight * (payoff - self.mean_payoffs[action])
