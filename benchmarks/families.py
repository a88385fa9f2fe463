"""The families of the quality benchmark, with their targets. docs/quality.md describes them.

Every metric is computed from the actions played, so it includes each learner's exploration.
"""

import time
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import suite
from experiments import (
    FLOATS,
    FOUR_BITS,
    HUNDREDTH_BIT,
    ONE_BIT,
    RIVALS,
    STANDARDIZED,
    TENTH_BIT,
    THIRTIETH_BIT,
    Experiment,
    Metric,
    Scores,
    Settings,
    Target,
    Unit,
)

import ftql

REGRET = Unit(",.0f", resolution=20)
LOSS_PERCENT = Unit(".2f", resolution=0.2)
SUCCESS_PERCENT = Unit(".2f", resolution=0.2, ideal=90.3)  # the IoT network's best assignment
STABLE_PERCENT = Unit(".1f", resolution=10, ideal=100)
ROUNDS = Unit(",.0f", resolution=100)
NASH_CONV = Unit(".2f", resolution=0.1)
RELATIVE_RATE = Unit(".2f", resolution=0.1, ideal=1)

REPORT_RECEIVERS = (5, 21, 47)  # of the Grenoble trace
PUBLISHED_KL_UCB_REGRETS = {3: 243, 6: 743, 9: 3005}  # by the number of devices
MCTOPM_REGRETS = {3: 248, 6: 410, 9: 42}

_NOISE_FRACTION = 0.05  # of the payoff range
_STABLE_FREQUENCY = 0.9
_IOT_ACTIVITY = 0.001
_IOT_FIXED_DEVICE_COUNTS = (540, 360, 180, 180, 90, 90, 36, 144, 18, 162)  # by channel
_PERMUTATION_ROUND_COUNT = 15_000
_PERMUTATION_INTERVAL = (1500, 4000)
_MAX_RECOVERY_ROUNDS = 5000
_AIM = "aim"


def _simulate_collisions(game_params: Settings, **settings: object) -> ftql.Result:
    """Simulate channels on which a collision pays 0, and a payoff is an acknowledgement."""
    params = game_params | {"collisions": True}
    return ftql.simulate("channels", game_params=params, noise="bernoulli", **settings)


def _format_capacity_event(round_index: int, capacities: Sequence[float]) -> str:
    return f"{round_index}:capacities={','.join(map(str, capacities))}"


def _compute_loss_percent(result: ftql.Result) -> float:
    return 100 * (1 - result.efficiency)


def _compute_stable_percent(game: ftql.Game, result: ftql.Result) -> float:
    """Return the percentage of replicas that played a pure equilibrium in the last tenth."""
    frequencies = result.recent_frequencies
    profiles = np.array([player.argmax(axis=1) for player in frequencies])
    is_concentrated = np.min([player.max(axis=1) for player in frequencies], 0) >= _STABLE_FREQUENCY
    deviations = game.compute_deviations(profiles)
    best_payoffs = np.maximum.reduceat(deviations, game.offsets[:-1])
    payoffs = np.take_along_axis(deviations, profiles + game.offsets[:-1, np.newaxis], axis=0)
    return 100 * np.mean(is_concentrated & (payoffs >= best_payoffs).all(axis=0))


def _get_payoff_range(game: ftql.Game) -> float:
    return float(np.ptp(game.get_bounds(), axis=1).max())


def _simulate_with_noise(game: ftql.Game, settings: Settings, seed: int) -> ftql.Result:
    noise = f"uniform:{_NOISE_FRACTION * _get_payoff_range(game)}"
    return ftql.simulate(game, noise=noise, replicas=8, seed=seed, **settings)


def run_nine_channels(settings: Settings, seed: int) -> list[float]:
    """Return the regret of 3, 6 and 9 devices, and the sum of the three."""
    regrets = []
    for device_count in PUBLISHED_KL_UCB_REGRETS:
        params = {"devices": device_count, "capacities": suite.NINE_CHANNEL_MEANS}
        result = _simulate_collisions(params, replicas=32, seed=seed, **settings)
        regrets.append(result.curves["regret"].means[-1])
    return [*regrets, sum(regrets)]


def _run_iot_network(settings: Settings, seed: int) -> list[float]:
    capacities = [(1 - _IOT_ACTIVITY) ** count for count in _IOT_FIXED_DEVICE_COUNTS]
    params = {"devices": 200, "capacities": capacities}
    result = _simulate_collisions(
        params, activity=_IOT_ACTIVITY, rounds=1_000_000, seed=seed, **settings
    )
    return [100 * np.average(result.mean_payoffs, weights=result.active_rounds)]


def _run_permutations(settings: Settings, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    events = []
    round_index = rng.integers(*_PERMUTATION_INTERVAL)
    while round_index < _PERMUTATION_ROUND_COUNT:
        capacities = rng.permutation(suite.NINE_CHANNEL_MEANS)
        events.append(_format_capacity_event(round_index, capacities))
        round_index += rng.integers(*_PERMUTATION_INTERVAL)
    params = {"devices": 4, "capacities": suite.NINE_CHANNEL_MEANS}
    result = _simulate_collisions(
        params, events=events, rounds=_PERMUTATION_ROUND_COUNT, replicas=16, seed=seed, **settings
    )
    return [_compute_loss_percent(result)]


def _run_jammer(arrival_round: int, settings: Settings, seed: int) -> list[float]:
    result = _simulate_collisions(
        {"devices": 3, "capacities": suite.NINE_CHANNEL_MEANS},
        events=[_format_capacity_event(arrival_round, [*suite.NINE_CHANNEL_MEANS[:-1], 0])],
        rounds=arrival_round + _MAX_RECOVERY_ROUNDS,
        replicas=16,
        seed=seed,
        **settings,
    )
    recovery_rounds = result.recoveries[0].recovery_rounds
    return [_MAX_RECOVERY_ROUNDS if recovery_rounds is None else recovery_rounds]


def _run_improvement(noise: str, settings: Settings, seed: int) -> list[float]:
    result = ftql.simulate(
        "channels",
        game_params={"devices": 1, "capacities": [0.6, 0.4, 0.2]},
        events=[_format_capacity_event(2000, [0.6, 0.4, 0.9])],
        noise=noise,
        replicas=32,
        seed=seed,
        **settings,
    )
    return [_compute_loss_percent(result)]


def _run_per_device_means(settings: Settings, seed: int) -> list[float]:
    losses = []
    for gains in np.random.default_rng(seed).uniform(size=(4, 5, 8)):
        params = {"devices": 5, "channels": 8, "gains": gains}
        result = _simulate_collisions(params, replicas=8, seed=seed, **settings)
        losses.append(_compute_loss_percent(result))
    return [np.mean(losses)]


@cache
def _load_trace(path: Path, receiver: int) -> ftql.Game:
    return ftql.load_game("trace", {"file": str(path), "receiver": receiver, "devices": 6})


def _run_traces(path: Path, receivers: Sequence[int], settings: Settings, seed: int) -> list[float]:
    games = [_load_trace(path, receiver) for receiver in receivers]
    results = [
        ftql.simulate(game, noise="bernoulli", replicas=8, seed=seed, **settings) for game in games
    ]
    return [np.mean([_compute_loss_percent(result) for result in results])]


def _run_strict_games(settings: Settings, seed: int) -> list[float]:
    scores = []
    for game in suite.generate_strict_games(seed):
        result = _simulate_with_noise(game, settings, seed)
        nash_conv_percent = 100 * result.played_nash_conv / _get_payoff_range(game)
        scores.append([nash_conv_percent, _compute_stable_percent(game, result)])
    return np.mean(scores, axis=0).tolist()


def _run_twenty_devices(scenario: Settings, settings: Settings, seed: int) -> list[float]:
    game = ftql.load_game("channels", suite.TWENTY_DEVICES)
    result = ftql.simulate(game, noise="uniform:0.01", seed=seed, **scenario, **settings)
    return [_compute_stable_percent(game, result)]


def _run_zero_sum_games(settings: Settings, seed: int) -> list[float]:
    fractions = [
        _simulate_with_noise(game, settings, seed).frequency_nash_conv / _get_payoff_range(game)
        for game in suite.generate_zero_sum_games(seed)
    ]
    return [100 * np.mean(fractions)]


def _run_rare_payoff(settings: Settings, seed: int) -> list[float]:
    game = suite.build_biased_pennies(30)
    result = ftql.simulate(game, rounds=100_000, replicas=16, seed=seed, **settings)
    return [result.frequency_nash_conv]


def _run_penalty(settings: Settings, seed: int) -> list[float]:
    game = suite.build_dilemma_with_penalty(-1e6)
    return [_compute_stable_percent(game, ftql.simulate(game, replicas=32, seed=seed, **settings))]


def _measure_cpu_seconds(scenario: Settings) -> float:
    ftql.simulate(**scenario, rounds=10)  # compiles the kernels
    start_seconds = time.process_time()
    ftql.simulate(**scenario)
    return time.process_time() - start_seconds


def _run_speed(scenario: Settings, settings: Settings, seed: int) -> list[float]:
    reference_seconds = _measure_cpu_seconds(scenario | {"preset": "paper", "seed": seed})
    return [reference_seconds / _measure_cpu_seconds(scenario | settings | {"seed": seed})]


def _compare_with_textbook(factor: float, note: str = "") -> Target:
    """Return the target of `factor` times the lowest loss of a textbook learner."""

    def compute_bound(scores: Scores) -> float:
        return factor * min(scores[rival.learner].mean for rival in RIVALS)

    description = f"{factor:g} × the best textbook learner"
    return Target(ONE_BIT, compute_bound, f"{note}: {description}" if note else description)


def _build_window_targets(bound: float, note: str = "") -> list[Target]:
    return [Target(TENTH_BIT, bound, note), Target(THIRTIETH_BIT, bound, _AIM)]


def _build_nine_channel_family() -> list[Experiment]:
    six_device_targets = [Target(ONE_BIT, 590), Target(ONE_BIT, MCTOPM_REGRETS[6], "aim: MCTopM")]
    total_targets = _build_window_targets(
        sum(PUBLISHED_KL_UCB_REGRETS.values()), "published kl-UCB on 1 bit"
    )
    metrics = [
        Metric("Nine channels, 3 devices: regret", REGRET, [Target(ONE_BIT, 243)]),
        Metric("Nine channels, 6 devices: regret", REGRET, six_device_targets),
        Metric("Nine channels, 9 devices: regret", REGRET, [Target(ONE_BIT, 1500)]),
        Metric("Nine channels, total: regret", REGRET, total_targets),
    ]
    return [Experiment(run_nine_channels, metrics)]


def _build_strict_family() -> list[Experiment]:
    nash_conv_targets = [Target(ONE_BIT, 0.3), *_build_window_targets(0.6)]
    stable_target = Target(ONE_BIT, lambda scores: scores[STANDARDIZED].mean, STANDARDIZED)
    metrics = [
        Metric("Strict equilibria: NashConv %", NASH_CONV, nash_conv_targets),
        Metric("Strict equilibria: stable %", STABLE_PERCENT, [stable_target]),
    ]
    return [Experiment(_run_strict_games, metrics)]


def _build_twenty_device_family() -> list[Experiment]:
    flip_contestants = [ONE_BIT, TENTH_BIT, THIRTIETH_BIT, HUNDREDTH_BIT, STANDARDIZED]
    loss_contestants = [FLOATS, FOUR_BITS, *flip_contestants]
    long_run = {"rounds": 20_000, "replicas": 16}
    one_bit_targets = [Target(ONE_BIT, 90)]
    window_targets = _build_window_targets(90)
    rows = [
        ("5,000 rounds", {"rounds": 5000, "replicas": 32}, [Target(ONE_BIT, 95)], []),
        ("20,000 rounds", long_run, window_targets, []),
        ("10% loss", long_run | {"loss": 0.1}, one_bit_targets + window_targets, loss_contestants),
        ("burst loss", long_run | {"loss": 0.1, "burst": 20}, one_bit_targets, loss_contestants),
        ("0.1% flips", long_run | {"flip": 0.001}, one_bit_targets, flip_contestants),
    ]
    return [
        Experiment(
            partial(_run_twenty_devices, scenario),
            [Metric(f"20 devices, {label}: stable %", STABLE_PERCENT, targets)],
            contestants,
        )
        for label, scenario, targets, contestants in rows
    ]


def _build_zero_sum_family() -> list[Experiment]:
    mean_metric = Metric("Zero-sum games: NashConv %", NASH_CONV, [Target(ONE_BIT, 3)])
    rare_payoff_targets = [Target(ONE_BIT, 0.3), Target(FOUR_BITS, 0.3)]
    rare_payoff_metric = Metric("Rare large payoff: NashConv", NASH_CONV, rare_payoff_targets)
    return [
        Experiment(_run_zero_sum_games, [mean_metric]),
        Experiment(_run_rare_payoff, [rare_payoff_metric]),
    ]


def _build_speed_family() -> list[Experiment]:
    nine_channels = {"devices": 6, "capacities": suite.NINE_CHANNEL_MEANS, "collisions": True}
    scenarios = {
        "2×2": {"game": "prisoners-dilemma", "noise": "uniform:0.1", "replicas": 256},
        "20 devices": {"game_params": suite.TWENTY_DEVICES, "noise": "uniform:0.01"},
        "nine channels": {"game_params": nine_channels, "noise": "bernoulli"},
    }
    return [
        Experiment(
            partial(_run_speed, {"game": "channels", "replicas": 64} | scenario),
            [Metric(f"Speed, {label}: relative rate", RELATIVE_RATE, [Target(ONE_BIT, 0.4)])],
            contestants=[ONE_BIT, TENTH_BIT, STANDARDIZED],
        )
        for label, scenario in scenarios.items()
    ]


def build_families(
    trace_path: Path | None = None, receivers: Sequence[int] = REPORT_RECEIVERS
) -> dict[str, list[Experiment]]:
    """Return the experiments of each family.

    Args:
        trace_path: A k7 trace. Without it, the family `traces` is empty.
        receivers: The nodes of that trace whose first 6 senders are the devices.
    """
    textbook_targets = [_compare_with_textbook(1), _compare_with_textbook(0.5, _AIM)]
    iot_target = Target(ONE_BIT, lambda scores: scores["thompson"].mean, "`thompson`")
    penalty_targets = [Target(ONE_BIT, 90), Target(FLOATS, 90)]
    iot_metric = Metric("IoT network: success %", SUCCESS_PERCENT, [iot_target])
    permutation_metric = Metric(
        "Permuted channels: loss %", LOSS_PERCENT, [_compare_with_textbook(0.6)]
    )
    trace_metric = Metric("Measured traces: loss %", LOSS_PERCENT, textbook_targets)
    trace_experiment = Experiment(partial(_run_traces, trace_path, receivers), [trace_metric])
    means_metric = Metric("Per-device means: loss %", LOSS_PERCENT, textbook_targets)
    penalty_metric = Metric("Large penalty: stable %", STABLE_PERCENT, penalty_targets)
    return {
        "nine-channels": _build_nine_channel_family(),
        "iot": [Experiment(_run_iot_network, [iot_metric])],
        "permutations": [Experiment(_run_permutations, [permutation_metric])],
        "jammer": [
            Experiment(
                partial(_run_jammer, arrival),
                [Metric(f"Jammer in round {arrival:,}: rounds", ROUNDS, [Target(ONE_BIT, 300)])],
            )
            for arrival in (1000, 100_000)
        ],
        "improvement": [
            Experiment(
                partial(_run_improvement, noise),
                [Metric(f"Improved channel, {label}: loss %", LOSS_PERCENT)],
            )
            for label, noise in (("binary", "bernoulli"), ("continuous", "uniform:0.05"))
        ],
        "traces": [trace_experiment] if trace_path else [],
        "per-device-means": [Experiment(_run_per_device_means, [means_metric])],
        "strict": _build_strict_family(),
        "twenty-devices": _build_twenty_device_family(),
        "zero-sum": _build_zero_sum_family(),
        "penalty": [Experiment(_run_penalty, [penalty_metric])],
        "speed": _build_speed_family(),
    }
