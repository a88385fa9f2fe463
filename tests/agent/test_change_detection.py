"""The default rule against hand arithmetic, and against its formulas written out in NumPy."""

import math

import numpy as np
import pytest

from ftql_agent.learners import change_detection
from ftql_agent.learners.change_detection import CONSTANTS
from helpers.player_harness import PlayerHarness

ACTION_COUNT = 3
CHANGE_ROUND = 400
ROUND_COUNT = 1200


class ChangeDetectionReference:
    """The rule for one payoff a round, in the range 0 to 1."""

    def __init__(self):
        self.scores = np.zeros(ACTION_COUNT)
        self.strategy = np.full(ACTION_COUNT, 1 / ACTION_COUNT)
        self.step_size = CONSTANTS.step_size
        self.total_count = 0
        self.sample_count = 0
        self.baseline = None
        self.reference_payoff = None
        self.variance = 0.0
        self.cusum = 0.0
        self.restart_count = 0
        self.modal_action = None
        self.switch_count = 0.0
        self.is_binary = True
        self.success_rates = np.full(ACTION_COUNT, CONSTANTS.hint_initial_rate)
        self.trial_counts = np.zeros(ACTION_COUNT)

    def get_deviation(self):
        return math.sqrt(self.variance + 1e-24)

    def update(self, action, payoff):
        if self.baseline is None:
            self.baseline = self.reference_payoff = payoff
        self.total_count += 1
        self.sample_count += 1
        probability = self.strategy[action]
        divisor = probability + CONSTANTS.implicit_exploration * self.step_size
        advantage = self.update_variance(payoff - self.baseline)
        self.scores[action] += advantage / self.get_deviation() / divisor
        weight = probability / divisor
        self.baseline += max(1 / self.sample_count, CONSTANTS.baseline_gain * weight) * advantage
        self.update_success_rate(action, payoff)
        self.update_cusum(payoff, weight)
        if probability > 0.6:
            if self.modal_action not in (None, action):
                self.switch_count += self.total_count / (self.total_count + CONSTANTS.switch_warmup)
            self.modal_action = action
        self.update_strategy()

    def update_variance(self, advantage):
        if self.sample_count > CONSTANTS.warmup_count:
            limit = CONSTANTS.max_advantage * self.get_deviation()
            advantage = np.clip(advantage, -limit, limit)
        gain = min(CONSTANTS.variance_memory / self.sample_count, 1)
        self.variance += gain * (advantage**2 - self.variance)
        return advantage

    def update_success_rate(self, action, payoff):
        self.is_binary &= payoff in (0, 1)
        self.trial_counts[action] += 1
        gain = min(CONSTANTS.hint_rate_gain / self.trial_counts[action], 1)
        self.success_rates[action] += gain * (payoff - self.success_rates[action])

    def update_cusum(self, payoff, weight):
        scale = max(self.get_deviation(), CONSTANTS.cusum_min_deviation)
        limit = CONSTANTS.cusum_max_increment
        shortfall = np.clip((self.reference_payoff - payoff) / scale, -limit, limit)
        self.cusum = max(self.cusum + weight * (shortfall - CONSTANTS.cusum_drift), 0)
        gain = min(CONSTANTS.reference_memory / self.sample_count, 1)
        self.reference_payoff += gain * (self.baseline - self.reference_payoff)
        if self.cusum > CONSTANTS.cusum_threshold:
            self.restart_count += 1
            self.cusum = 0.0
            self.reference_payoff = self.baseline
            self.sample_count = min(self.sample_count, CONSTANTS.restart_sample_count)
            self.scores *= CONSTANTS.restart_score_factor
            self.trial_counts = np.minimum(self.trial_counts, CONSTANTS.restart_trial_count)

    def update_strategy(self):
        clock = 1 + self.sample_count / 64
        damping = math.sqrt(1 + CONSTANTS.switch_damping * self.switch_count)
        self.step_size = CONSTANTS.step_size / clock**0.25 / damping
        max_gap = CONSTANTS.max_score_gap * (ACTION_COUNT * clock) ** 0.125 / self.step_size
        self.scores = np.maximum(self.scores - self.scores.max(), -max_gap)
        exponents = self.step_size * self.scores
        if self.is_binary:
            variances = self.success_rates * (1 - self.success_rates) + CONSTANTS.hint_min_variance
            counts = self.trial_counts + CONSTANTS.hint_count_offset
            radii = np.sqrt(CONSTANTS.hint_confidence * clock**0.25 * variances / counts)
            bounds = self.success_rates + radii
            exponents = CONSTANTS.hint_score_weight * exponents + CONSTANTS.hint_weight * bounds
        weights = (1 + (exponents.max() - exponents) / 8) ** -8
        self.strategy = weights / weights.sum()


def test_first_two_updates_by_hand(monkeypatch):
    constants = CONSTANTS._replace(step_size=0.5, implicit_exploration=0.0, variance_memory=2.0)
    monkeypatch.setattr(change_detection, "CONSTANTS", constants)
    harness = PlayerHarness("ftql", actions=2)
    harness.update(0, 0.3)  # sets the baseline, and changes no score
    assert harness.player.get_strategy().tolist() == [[0.5, 0.5]]
    harness.update(1, 0.7)  # one deviation over the probability 0.5 is a score of 2
    step_size = 0.5 / (66 / 64) ** 0.25
    odds = (1 + 2 * step_size / 8) ** 8
    assert harness.player.get_strategy()[0, 1] == pytest.approx(odds / (1 + odds))


@pytest.mark.parametrize("is_binary", [False, True])
def test_every_round_follows_the_formulas(is_binary):
    rng = np.random.default_rng(0)
    harness = PlayerHarness("ftql")
    reference = ChangeDetectionReference()
    for round_index in range(ROUND_COUNT):
        means = [0.9, 0.3, 0.2] if round_index < CHANGE_ROUND else [0.1, 0.3, 0.2]
        action = rng.choice(ACTION_COUNT, p=0.97 * reference.strategy + 0.01)
        payoff = rng.binomial(1, means[action]) if is_binary else rng.normal(means[action], 0.03)
        is_received = rng.random() > 0.1
        harness.update(action, payoff, is_received)
        if is_received:
            reference.update(action, payoff)
        assert harness.player.get_strategy()[0] == pytest.approx(reference.strategy, abs=1e-9)
    assert reference.restart_count > 0
    assert reference.switch_count > 0
    assert reference.is_binary == is_binary


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1000), (0.003, -7)])
def test_shifting_and_scaling_payoffs_and_range_leaves_the_strategy(scale, shift, is_binary):
    rng = np.random.default_rng(1)
    original = PlayerHarness("ftql")
    transformed = PlayerHarness("ftql", low=shift, high=shift + scale)
    for round_index in range(ROUND_COUNT // 2):
        means = [0.9, 0.3, 0.2] if round_index < CHANGE_ROUND // 2 else [0.1, 0.3, 0.2]
        action = original.sample_actions()[0, 0]
        payoff = rng.binomial(1, means[action]) if is_binary else rng.normal(means[action], 0.03)
        original.update(action, payoff)
        transformed.update(action, shift + scale * payoff)
        expected = original.player.get_strategy()
        assert transformed.player.get_strategy() == pytest.approx(expected, abs=1e-6)
