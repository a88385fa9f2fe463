"""Checks of two published benchmarks in which devices learn channels from acknowledgements.

Both are in Lilian Besson's PhD thesis (2019). The nine channels of its chapter 5 follow Besson and
Kaufmann (ALT 2018). The IoT network of its chapter 4 is from Bonnefoi, Besson, Moy, Kaufmann and
Palicot (arXiv 1807.00491).
"""

from typing import Any

import numpy as np

from ftql.api.results import Result
from ftql.api.runs import simulate
from ftql.reproduction.common import format_numbers
from ftql.reproduction.data import Check, CheckResult, LineChartSpec

_NINE_CHANNEL_MEANS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_NINE_CHANNEL_ROUND_COUNT = 10_000
_NINE_CHANNEL_REPLICA_COUNT = 64
_PUBLISHED_REGRETS = {3: 243, 6: 743, 9: 3005}  # by the number of devices
_REGRET_TOLERANCE = 0.12

_IOT_ACTIVITY = 0.001
_IOT_SLOT_COUNT = 1_000_000
_IOT_LEARNING_DEVICE_COUNT = 200
_IOT_FIXED_DEVICE_COUNTS = (540, 360, 180, 180, 90, 90, 36, 144, 18, 162)  # by channel
_IOT_REPLICA_COUNT = 2
_RANDOM_SUCCESS_RATE = 0.8275
_RANDOM_SUCCESS_TOLERANCE = 0.004
_THOMPSON_SUCCESS_RANGE = (0.87, 0.90)


def _simulate_channels(device_count: int, success_rates: list[float], **settings: Any) -> Result:
    """Simulate channels on which a collision pays 0, and the feedback is the acknowledgement."""
    game_params = {"devices": device_count, "capacities": success_rates, "collisions": True}
    return simulate("channels", game_params=game_params, noise="bernoulli", **settings)


def check_selfish_kl_ucb(seed: int) -> CheckResult:
    curves = {
        device_count: _simulate_channels(
            device_count,
            list(_NINE_CHANNEL_MEANS),
            learner="kl-ucb",
            rounds=_NINE_CHANNEL_ROUND_COUNT,
            replicas=_NINE_CHANNEL_REPLICA_COUNT,
            seed=seed,
        ).curves["regret"]
        for device_count in _PUBLISHED_REGRETS
    }
    regrets = np.array([curve.means[-1] for curve in curves.values()])
    published_regrets = np.array(list(_PUBLISHED_REGRETS.values()))
    return CheckResult(
        expected=(
            f"{format_numbers(list(curves))} devices on nine channels have the regrets"
            f" {format_numbers(published_regrets, 'd')}, within {_REGRET_TOLERANCE:.0%}"
        ),
        observed=format_numbers(regrets, ".0f"),
        holds=(abs(regrets / published_regrets - 1) <= _REGRET_TOLERANCE).all(),
        build_chart=lambda: LineChartSpec(
            title="Selfish kl-UCB on nine channels",
            x_label="Round",
            y_label="Cumulative regret",
            lines={
                f"{device_count} devices": (curve.rounds, curve.means)
                for device_count, curve in curves.items()
            },
        ),
    )


def _simulate_iot_network(learner: str, seed: int) -> Result:
    """Simulate the learning devices. A transmission succeeds only if no fixed device sends too."""
    success_rates = [(1 - _IOT_ACTIVITY) ** count for count in _IOT_FIXED_DEVICE_COUNTS]
    return _simulate_channels(
        _IOT_LEARNING_DEVICE_COUNT,
        success_rates,
        learner=learner,
        activity=_IOT_ACTIVITY,
        rounds=_IOT_SLOT_COUNT,
        replicas=_IOT_REPLICA_COUNT,
        seed=seed,
    )


def _compute_success_rate(result: Result) -> float:
    return float(np.average(result.mean_payoffs, weights=result.active_rounds))


def check_iot_random_choice(seed: int) -> CheckResult:
    success_rate = _compute_success_rate(_simulate_iot_network("fixed", seed))
    return CheckResult(
        expected=(
            f"with random choice, {_RANDOM_SUCCESS_RATE:.2%} ± {100 * _RANDOM_SUCCESS_TOLERANCE:g}"
            " of transmissions succeed"
        ),
        observed=f"{success_rate:.2%}",
        holds=abs(success_rate - _RANDOM_SUCCESS_RATE) <= _RANDOM_SUCCESS_TOLERANCE,
    )


def check_iot_thompson_sampling(seed: int) -> CheckResult:
    result = _simulate_iot_network("thompson", seed)
    success_rate = _compute_success_rate(result)
    transmission_count = int(np.asarray(result.active_rounds).sum())
    bit_count = result.wire.payload_bits_down
    lowest_rate, highest_rate = _THOMPSON_SUCCESS_RANGE
    return CheckResult(
        expected=(
            f"with Thompson sampling, {lowest_rate:.0%} to {highest_rate:.0%} succeed,"
            " on one feedback bit each"
        ),
        observed=f"{success_rate:.2%}; {bit_count:,} bits for {transmission_count:,} transmissions",
        holds=lowest_rate <= success_rate <= highest_rate and bit_count == transmission_count,
    )


CHECKS: dict[str, Check] = {
    "selfish-kl-ucb": check_selfish_kl_ucb,
    "iot-random-choice": check_iot_random_choice,
    "iot-thompson-sampling": check_iot_thompson_sampling,
}
