"""Optimal and random welfare, against closed forms and against enumeration of all outcomes."""

from itertools import product

import numpy as np
import pytest

from ftql_games.load import load_game
from ftql_games.table import TableGame
from ftql_games.welfare import compute_welfare_levels
from ftql_games.wireless.channel_welfare import compute_optimal_welfare, compute_random_welfare


def enumerate_welfare(solo_payoffs, activity, collisions):
    """Return the expected welfare of every assignment, summed over every set of active devices."""
    device_count, channel_count = solo_payoffs.shape
    assignments = np.array(list(product(range(channel_count), repeat=device_count)))
    payoffs = solo_payoffs[np.arange(device_count), assignments]
    shares_channel = assignments[:, :, None] == assignments[:, None, :]
    welfare = np.zeros(len(assignments))
    for is_active in map(np.array, product([0, 1], repeat=device_count)):
        probability = np.where(is_active, activity, 1 - activity).prod()
        loads = np.maximum(shares_channel @ is_active, 1)
        shares = loads == 1 if collisions else 1 / loads
        welfare += probability * (payoffs * shares) @ is_active
    return welfare


@pytest.mark.parametrize("collisions", [False, True])
@pytest.mark.parametrize("has_equal_payoffs", [False, True])
@pytest.mark.parametrize("activity_kind", ["always", "equal", "unequal"])
def test_channel_welfare_matches_enumeration(collisions, has_equal_payoffs, activity_kind):
    generator = np.random.default_rng(0)
    for device_count, channel_count in product(range(1, 8), range(1, 4)):
        payoffs = generator.random((1 if has_equal_payoffs else device_count, channel_count)) ** 2
        payoffs = np.broadcast_to(payoffs, (device_count, channel_count))
        activity = generator.uniform(0.1, 1, device_count)
        if activity_kind != "unequal":
            activity[:] = 1 if activity_kind == "always" else activity[0]
        expected = enumerate_welfare(payoffs, activity, collisions)

        optimum, is_bound = compute_optimal_welfare(payoffs[None], activity, collisions=collisions)
        assert not is_bound
        assert optimum == pytest.approx([expected.max()])
        random = compute_random_welfare(payoffs[None], activity, collisions=collisions)
        assert random == pytest.approx([expected.mean()])


@pytest.mark.parametrize(
    ("collisions", "activity"),
    [(False, [1.0] * 6), (True, [0.6] * 6), (True, [0.1, 0.2, 0.3, 0.7, 0.9, 1.0])],
)
def test_large_problem_gives_a_labelled_upper_bound(collisions, activity):
    payoffs = np.random.default_rng(1).random((6, 3))
    scenarios = np.tile(payoffs, (100, 1, 1))
    bound, is_bound = compute_optimal_welfare(scenarios, np.array(activity), collisions=collisions)
    assert is_bound
    assert bound.min() >= enumerate_welfare(payoffs, np.array(activity), collisions).max() - 1e-12


@pytest.mark.parametrize("collisions", [False, True])
@pytest.mark.parametrize("activity", [0.2, 0.5, 1.0])
def test_slot_matching_is_exact_or_a_valid_bound(collisions, activity):
    generator = np.random.default_rng(2)
    bound_count = 0
    for _ in range(20):
        payoffs = generator.random((4, 5))
        activities = np.full(4, activity)
        scenarios = np.tile(payoffs, (40, 1, 1))  # too many to enumerate
        optimum, is_bound = compute_optimal_welfare(scenarios, activities, collisions=collisions)
        expected = enumerate_welfare(payoffs, activities, collisions).max()
        assert optimum[0] >= expected - 1e-12
        assert optimum[0] == pytest.approx(expected, rel=0.1 if is_bound else 1e-12)
        bound_count += is_bound
    assert bound_count < 20


@pytest.mark.parametrize("collisions", [False, True])
@pytest.mark.parametrize("max_activity", [0.05, 0.4, 0.99])
def test_bound_for_unequal_activities_is_valid(collisions, max_activity):
    generator = np.random.default_rng(3)
    for _ in range(10):
        payoffs = np.tile(generator.random(3) * [0, 1, 1], (6, 1))
        activity = generator.uniform(0.01, max_activity, 6)
        scenarios = np.tile(payoffs, (30, 1, 1))  # too many to enumerate
        bound, is_bound = compute_optimal_welfare(scenarios, activity, collisions=collisions)
        assert is_bound
        assert bound[0] >= enumerate_welfare(payoffs, activity, collisions).max() - 1e-12


@pytest.mark.parametrize("collisions", [False, True])
def test_bound_is_tight_for_many_devices_with_small_activities(collisions):
    activity = np.repeat([0.01, 0.04], 96)  # 12 devices of each kind fit on each of 8 channels
    idle_probability = (0.99 * 0.96) ** 12
    throughput = 1 - idle_probability
    if collisions:
        throughput = 12 * (0.01 / 0.99 + 0.04 / 0.96) * idle_probability
    bound, _ = compute_optimal_welfare(np.ones((1, 192, 8)), activity, collisions=collisions)
    assert 8 * throughput <= bound[0] <= 1.01 * 8 * throughput


def test_iot_network_has_its_closed_form_success_rates():
    shares = np.array([0.3, 0.2, 0.1, 0.1, 0.05, 0.05, 0.02, 0.08, 0.01, 0.09])
    parameters = {"devices": 200, "capacities": list(0.999 ** (1800 * shares)), "collisions": True}
    levels = compute_welfare_levels(load_game("channels", parameters), np.full(200, 0.001), 0)
    transmissions_per_round = 0.2
    assert levels.random / transmissions_per_round == pytest.approx([0.8275], abs=5e-5)
    assert levels.optimal / transmissions_per_round == pytest.approx([0.9030], abs=5e-5)


@pytest.mark.parametrize(("shift", "has_ratio_scale"), [(0, True), (-1, False), (100, False)])
def test_negative_or_shifted_payoffs_have_no_ratio_scale(shift, has_ratio_scale):
    game = TableGame(np.array([[[3, 0], [5, 1]], [[3, 5], [0, 1]]]) + shift)
    levels = compute_welfare_levels(game, np.ones(2), 0)
    assert levels.optimal == [6 + 2 * shift]
    assert levels.random == [4.5 + 2 * shift]
    assert levels.has_ratio_scale == has_ratio_scale


def test_game_with_too_many_profiles_keeps_an_exact_baseline():
    game = load_game("power-control", {})
    exact = compute_welfare_levels(game, np.ones(4), max_profile_count=625)
    bounded = compute_welfare_levels(game, np.ones(4), max_profile_count=624)
    assert (exact.is_bound, bounded.is_bound) == (False, True)
    assert bounded.optimal > exact.optimal
    assert bounded.random == pytest.approx(exact.random)
