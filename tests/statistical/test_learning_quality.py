"""A small sample of what benchmarks/quality.py measures, with margins for its size."""

import numpy as np
import pytest

import ftql

DEVICES = {"devices": 20, "capacities": [1, 0.8, 0.6, 0.4]}
NINE_CHANNELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
GAMES = [
    ("random-common", {"actions": "5,5", "seed": 501, "offset": 100}),
    ("random-common", {"actions": "4,4,4", "seed": 502, "scale": 1e-3}),
    ("random-potential", {"actions": "4,6", "seed": 503}),
    ("random-dominance", {"actions": "5,5", "seed": 504, "scale": 1e6}),
    ("cournot", {}),
    ("channels", {"capacities": "1,0.7,0.5"}),
    ("power-control", {"seed": 505}),
]


def compute_relative_nash_conv(
    name, params, noise="uniform", measure="played_nash_conv", **settings
):
    game = ftql.load_game(name, params)
    span = np.ptp(game.get_bounds(), axis=1).max()
    result = ftql.simulate(game, noise=noise and f"{noise}:{span / 20}", replicas=16, **settings)
    return getattr(result, measure) / span


@pytest.mark.parametrize(
    ("settings", "max_fraction"),
    [
        ({}, 0.003),
        ({"noise": "gaussian"}, 0.004),
        ({"noise": None}, 0.003),
        ({"batch": 32, "rounds": 40_000}, 0.003),
        ({"bits": 0.1}, 0.006),
    ],
)
def test_play_approaches_strict_equilibria(settings, max_fraction):
    fractions = [compute_relative_nash_conv(*game, **settings) for game in GAMES]
    assert np.mean(fractions) < max_fraction


def simulate_nine_channels(device_count, **settings):
    params = {"devices": device_count, "capacities": NINE_CHANNELS, "collisions": True}
    return ftql.simulate("channels", game_params=params, noise="bernoulli", replicas=32, **settings)


def compute_regret(device_count, **settings):
    return simulate_nine_channels(device_count, **settings).curves["regret"].means[-1]


@pytest.mark.parametrize(("device_count", "published_regret"), [(3, 243), (6, 743), (9, 3005)])
def test_regret_is_below_that_of_selfish_kl_ucb(device_count, published_regret):
    assert compute_regret(device_count) < published_regret


def test_total_regret_on_a_tenth_of_a_bit_is_below_that_of_kl_ucb_on_one_bit():
    assert sum(compute_regret(count, bits=0.1) for count in (3, 6, 9)) < 243 + 743 + 3005


@pytest.mark.parametrize("arrival_round", [1000, 100_000])
def test_devices_leave_a_jammed_channel_at_any_age(arrival_round):
    jammer = f"{arrival_round}:capacities=0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0"
    result = simulate_nine_channels(3, events=[jammer], rounds=arrival_round + 2000)
    assert 0 < result.recoveries[0].recovery_rounds < 500


@pytest.mark.parametrize("quantizer", ["predictive", "none"])
def test_a_large_penalty_does_not_stop_learning(quantizer):
    row_payoffs = np.array([[3, 0, 0], [5, 1, 1], [-1e6] * 3])
    result = ftql.simulate([row_payoffs, row_payoffs.T], quantizer=quantizer, replicas=32)
    assert result.converged >= 0.9


@pytest.mark.parametrize("bits", [1, 4])
def test_a_rare_large_payoff_is_not_underestimated(bits):
    row_payoffs = np.array([[30, -1], [-1, 1]])
    result = ftql.simulate([row_payoffs, -row_payoffs], bits=bits, rounds=100_000, replicas=16)
    assert result.frequency_nash_conv < 0.5  # the adaptive quantizer gives over 1


@pytest.mark.parametrize("actions", ["2,2", "4,7", "10,10"])
def test_frequencies_approach_equilibrium_in_zero_sum_games(actions):
    game = ("random-zero-sum", {"actions": actions, "seed": 506})
    assert compute_relative_nash_conv(*game, measure="frequency_nash_conv") < 0.06


def simulate_devices(**settings):
    return ftql.simulate(
        "channels", game_params=DEVICES, noise="uniform:0.01", replicas=48, **settings
    )


def test_twenty_devices_share_four_channels_in_5000_rounds():
    result = simulate_devices(rounds=5000)
    profiles = np.array([strategy.argmax(axis=1) for strategy in result.strategies]).T
    assert result.converged >= 0.9
    assert {tuple(np.bincount(profile)) for profile in profiles[result.stable]} == {(7, 6, 4, 3)}


@pytest.mark.parametrize("link", [{"loss": 0.1}, {"loss": 0.1, "burst": 20}, {"flip": 0.001}])
def test_twenty_devices_settle_over_a_faulty_link(link):
    result = simulate_devices(rounds=20_000, **link)
    assert result.converged >= 0.9
    assert result.wire.payload_bits_down == 20 * 48 * 20_000


@pytest.mark.parametrize("feedback", ["bandit", "vector"])
@pytest.mark.parametrize(("scale", "shift"), [(2.0**-60, 0), (2.0**90, 0), (1, 1e6), (1e-9, -1)])
def test_shifting_or_scaling_one_player_changes_little(scale, shift, feedback):
    table = ftql.load_game("random-potential", {"actions": "4,4", "seed": 3}).table
    original, changed = (
        ftql.simulate(payoffs, replicas=64, feedback=feedback)
        for payoffs in (table, [table[0] * scale + shift, table[1]])
    )
    assert changed.converged == pytest.approx(original.converged, abs=0.05)
    assert original.converged > 0.9
    if not shift:  # powers of two scale floats exactly
        assert changed.digest == original.digest


@pytest.mark.parametrize("payoff_range", [(0, 0.01), (100, 101), (-1e6, 1e6)])
@pytest.mark.parametrize("quantizer", ["predictive", "adaptive"])
def test_quantizer_recovers_from_a_wrong_range(quantizer, payoff_range):
    result = ftql.simulate(
        "prisoners-dilemma",
        quantizer=quantizer,
        range=payoff_range,
        replicas=32,
        noise="uniform:0.1",
    )
    assert result.converged >= 0.95


def test_uniform_quantizer_counts_saturated_payoffs():
    result = ftql.simulate([[7.0]], quantizer="nearest", range=(0, 1), rounds=50, replicas=5)
    assert result.saturated == [250]


@pytest.mark.parametrize("constant", [0.0, 3.0, -1e15])
def test_constant_payoffs_and_one_action_players_work(constant):
    table = np.full((3, 2, 1, 3), constant)
    table[0, 1] = constant + 1 + abs(constant)
    result = ftql.simulate(table, replicas=8, rounds=2000)
    assert result.strategies[0][:, 1].min() > 0.99
    assert result.strategies[1].tolist() == [[1.0]] * 8
    assert result.strategies[2].sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("feedback", ["bandit", "vector", "mixed"])
@pytest.mark.parametrize("regularizer", ["entropy", "euclidean", "tsallis"])
def test_every_regularizer_and_feedback_learns_on_one_bit(regularizer, feedback):
    settings = {"regularizer": regularizer, "feedback": feedback, "measure": "nash_conv"}
    assert compute_relative_nash_conv(*GAMES[0], **settings) < 0.01
