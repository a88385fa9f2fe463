"""The standardized rule against its formulas, written out in NumPy."""

import math

import numpy as np
import pytest

from helpers.choice_maps import CHOICE_MAPS
from helpers.player_harness import PlayerHarness

ACTION_COUNT = 3
ROUND_COUNT = 700
REGULARIZER_SCALES = {"euclidean": 0.2, "entropy": 1.0, "tsallis": 4.0}


class StandardizedReference:
    def __init__(self, regularizer, rate_scale):
        self.choice_map = CHOICE_MAPS[regularizer]
        self.regularizer_scale = REGULARIZER_SCALES[regularizer]
        self.rate_scale = rate_scale * self.regularizer_scale
        self.step_size = self.rate_scale / 64**0.33
        self.scores = np.zeros(ACTION_COUNT)
        self.strategy = self.choice_map(self.scores)
        self.sample_count = 0
        self.baseline = 0.0
        self.variance = 0.0
        self.modal_actions = []

    def add_variance_sample(self, squared_error):
        self.variance += min(10 / self.sample_count, 1) * (squared_error - self.variance)
        return math.sqrt(self.variance + 1e-24)

    def update_bandit(self, round_number, action, payoff):
        self.sample_count += 1
        exploration = 0.32 / round_number**0.3
        probability = (1 - exploration) * self.strategy[action] + exploration / ACTION_COUNT
        divisor = probability + self.step_size / self.regularizer_scale
        advantage = payoff - self.baseline
        self.baseline += max(1 / self.sample_count, 0.028 * probability / divisor) * advantage
        if self.sample_count > 1:
            self.scores[action] += advantage / self.add_variance_sample(advantage**2) / divisor

    def update_vector(self, payoffs):
        self.sample_count += 1
        self.scores += payoffs / self.add_variance_sample(payoffs.var())

    def finish_round(self, round_number):
        if round_number % 64 == 0:
            modal_action = self.strategy.argmax()
            if self.strategy[modal_action] > 0.6 and self.modal_actions[-1:] != [modal_action]:
                self.modal_actions.append(modal_action)
            switch_count = max(len(self.modal_actions) - 1, 0)
            horizon = round_number + 64
            self.step_size = self.rate_scale / horizon**0.33 / math.sqrt(1 + 1.8 * switch_count)
            max_gap = 1.5 * math.log(horizon) * self.regularizer_scale / self.step_size
            self.scores = np.maximum(self.scores - self.scores.max(), -max_gap)
        self.strategy = self.choice_map(self.step_size * self.scores)


def test_first_two_bandit_updates_by_hand():
    harness = PlayerHarness("ftql", {"rate": [0.25, 0], "explore": [0, 0]}, actions=2)
    harness.update(0, 3.0)  # sets the baseline to 3, and changes no score
    assert harness.player.get_strategy().tolist() == [[0.5, 0.5]]
    harness.update(1, 5.0)  # an advantage of one deviation, over 0.5 + 0.25, times the step 0.25
    assert harness.player.get_strategy()[0, 1] == pytest.approx(1 / (1 + math.exp(-1 / 3)))


@pytest.mark.parametrize("regularizer", CHOICE_MAPS)
@pytest.mark.parametrize("feedback", ["bandit", "vector"])
def test_every_round_follows_the_formulas(regularizer, feedback):
    rng = np.random.default_rng(0)
    harness = PlayerHarness("ftql", {"regularizer": regularizer}, feedback=feedback)
    reference = StandardizedReference(regularizer, 0.46 if feedback == "bandit" else 1.5)
    for round_number in range(1, ROUND_COUNT + 1):
        # The best action changes after round 150, which exercises the step's damping.
        means = [0.9, 0.1, 0.2] if round_number <= 150 else [0.1, 0.9, 0.2]
        payoffs = rng.normal(means, 0.1)
        action = rng.choice(ACTION_COUNT, p=0.7 * reference.strategy + 0.1)
        is_received = rng.random() > 0.1
        harness.update(action, payoffs[action] if feedback == "bandit" else payoffs, is_received)
        if is_received and feedback == "bandit":
            reference.update_bandit(round_number, action, payoffs[action])
        elif is_received:
            reference.update_vector(payoffs)
        reference.finish_round(round_number)
        assert harness.player.get_strategy()[0] == pytest.approx(reference.strategy, abs=1e-9)
    assert reference.modal_actions == [0, 1]
