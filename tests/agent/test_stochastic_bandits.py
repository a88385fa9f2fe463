"""Thompson sampling and kl-UCB against their definitions, evaluated with SciPy."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from ftql_compiler.mode import interpret_kernels
from helpers.player_harness import PlayerHarness

both_learners = pytest.mark.parametrize("learner", ["thompson", "kl-ucb"])


def apply_outcomes(harness, outcome_counts):
    """Give every replica `outcome_counts[action]` = (successes, failures)."""
    for action, (successes, failures) in enumerate(outcome_counts):
        for payoff in [1] * successes + [0] * failures:
            harness.update(action, payoff)


def compute_action_frequencies(actions, action_count):
    return np.bincount(actions.ravel(), minlength=action_count) / actions.size


def compute_win_probability(posteriors, action):
    def compute_density(value):
        others = [posterior.cdf(value) for posterior in posteriors]
        del others[action]
        return posteriors[action].pdf(value) * math.prod(others)

    return integrate.quad(compute_density, 0, 1)[0]


def compute_upper_bound(successes, sample_count, round_weight):
    if sample_count == 0:
        return math.inf
    mean = successes / sample_count

    def compute_excess(q):
        divergence = special.rel_entr(mean, q) + special.rel_entr(1 - mean, 1 - q)
        return sample_count * divergence - math.log(round_weight)

    if compute_excess(1 - 1e-15) <= 0 or mean > 1 - 1e-15:
        return 1.0
    return optimize.brentq(compute_excess, mean, 1 - 1e-15)


@pytest.mark.parametrize(
    "outcome_counts",
    [[(0, 0), (1, 0), (0, 2)], [(3, 1), (1, 1), (20, 9)], [(60, 40), (33, 27), (0, 6)]],
)
def test_thompson_plays_each_action_with_its_probability_of_being_best(outcome_counts):
    harness = PlayerHarness("thompson", replicas=2000)
    apply_outcomes(harness, outcome_counts)
    actions = []
    for _ in range(200):
        actions.append(harness.sample_actions())
        harness.update(0, 0, received=0)
    posteriors = [stats.beta(1 + successes, 1 + failures) for successes, failures in outcome_counts]
    expected = np.array([compute_win_probability(posteriors, action) for action in range(3)])
    errors = compute_action_frequencies(np.array(actions), 3) - expected
    assert (abs(errors) <= 4 * np.sqrt(expected * (1 - expected) / 400_000)).all()


def test_thompson_scales_and_discounts_payoffs():
    harness = PlayerHarness(
        "thompson", {"discount": 0.5}, actions=2, replicas=50_000, low=-3, high=5
    )
    harness.update(0, 5)
    harness.update(0, 3)
    # S = 0.5 + 0.75 and N = 1.5, so the chance to exceed a uniform sample is the mean 2.25/3.5.
    assert (harness.sample_actions() == 0).mean() == pytest.approx(2.25 / 3.5, abs=0.008)


def test_thompson_samples_anew_in_each_round_of_a_frame_and_reports_those_actions():
    harness = PlayerHarness("thompson", batch=50, reports_strategy=True)
    harness.update(0, 0.5)
    frequencies = compute_action_frequencies(harness.sample_actions(), 3)
    assert frequencies.min() > 0
    assert harness.buffers.strategy.read()[0] == pytest.approx(frequencies)


@pytest.mark.parametrize("discount", [1, 0.97])
@pytest.mark.parametrize("is_binary", [True, False])
def test_kl_ucb_plays_the_largest_upper_bound(discount, is_binary):
    rng = np.random.default_rng(0)
    means = np.array([0.02, 0.4, 0.6, 0.65, 0.97])
    harness = PlayerHarness("kl-ucb", {"discount": discount}, actions=5, low=-1, high=3)
    successes, sample_counts = np.zeros((2, 5))
    round_weight = 0
    for _ in range(400):
        [[action]] = harness.sample_actions()
        bounds = [
            compute_upper_bound(*counts, round_weight)
            for counts in zip(successes, sample_counts, strict=True)
        ]
        assert bounds[action] >= max(bounds) - 1e-6
        if rng.random() < 0.3:  # vary the counts, as collisions or a caller's own actions do
            action = rng.integers(5)
        reward = rng.binomial(1, means[action]) if is_binary else rng.beta(1, 1 / means[action] - 1)
        is_received = rng.random() > 0.1
        harness.update(action, 4 * reward - 1, is_received)
        successes *= discount
        sample_counts *= discount
        round_weight = discount * round_weight + 1
        if is_received:
            successes[action] += reward
            sample_counts[action] += 1


@pytest.mark.parametrize(
    ("outcome_counts", "expected"),
    [
        ([(5, 0), (0, 0), (0, 0)], [0, 0.5, 0.5]),
        ([(5, 0), (1, 0), (9, 1)], [0.5, 0.5, 0]),
        ([(3, 4), (1, 9), (3, 4)], [0.5, 0, 0.5]),
        ([(0, 2), (0, 2), (0, 2)], [1 / 3] * 3),
    ],
    ids=["untried", "never-failed", "equal-counts", "never-succeeded"],
)
def test_kl_ucb_breaks_ties_uniformly(outcome_counts, expected):
    harness = PlayerHarness("kl-ucb", replicas=10_000, reports_strategy=True)
    apply_outcomes(harness, outcome_counts)
    frequencies = compute_action_frequencies(harness.sample_actions(), 3)
    assert frequencies == pytest.approx(expected, abs=0.02)
    assert harness.buffers.strategy.read()[0] == pytest.approx(expected)


@both_learners
def test_reported_strategy_is_the_recent_play(learner):
    harness = PlayerHarness(learner)
    for round_index in range(2000):
        harness.update(0 if round_index < 1000 else 1 + round_index % 2, 0.5)
    # The first half has the weight (1200/2200)^10, or 0.2%.
    assert harness.player.get_strategy()[0] == pytest.approx([0.002, 0.499, 0.499], abs=0.002)


def collect_actions(learner, discount, replica_count):
    """Return 300 rounds of each replica's actions, on payoffs that depend on action and round."""
    harness = PlayerHarness(learner, {"discount": discount}, replicas=replica_count)
    history = []
    for round_index in range(300):
        history.append(harness.sample_actions())
        harness.update(history[-1], (history[-1] * 7 + round_index) % 5 / 4)
    return np.hstack(history)


@both_learners
@pytest.mark.parametrize("discount", [0, 0.5, 1])
def test_actions_are_equal_on_simd_lanes_on_one_lane_and_interpreted(learner, discount):
    actions = collect_actions(learner, discount, replica_count=20)
    assert set(actions.ravel()) == {0, 1, 2}
    assert np.array_equal(collect_actions(learner, discount, replica_count=3), actions[:3])
    with interpret_kernels():
        assert np.array_equal(collect_actions(learner, discount, replica_count=1), actions[:1])
