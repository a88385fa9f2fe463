"""Checks of the FTQL paper's Theorem 1 and its rates: Algorithm 1 on noisy bandit feedback.

Play starts near the strict equilibrium x* = (a, b) of Example 2's game. The step size is
γₙ ∝ n^−p, the exploration εₙ ∝ n^−q, and τₙ = Σγₖ. ℓ is the quantizer's spacing, and d* the
smallest loss from a unilateral deviation from x*.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ftql.api.results import Result
from ftql.api.runs import simulate
from ftql.reproduction.common import format_numbers, get_action_trace
from ftql.reproduction.data import Check, CheckResult, LineChartSpec
from ftql_compiler.state import FloatArray

_PAYOFF_GAP = 0.8 - 0.04  # d*; d*/3 is 0.2533
_STEP_SIZE_EXPONENT = 0.8  # p
_EXPLORATION_EXPONENT = 0.25  # q
_STEP_SIZE_SCALES = {"entropy": 0.25, "euclidean": 0.02}
_INITIAL_PROBABILITY = 0.9
_NOISE_BOUND = 0.15
_REPLICA_COUNT = 128
_FINE_SPACING = 0.1
_THRESHOLD_SPACING = 0.25
_COARSE_SPACING = 2.0
# Limits on the probability off x*: in the last snapshot, and in every snapshot.
_MAX_FINAL_DISTANCE = 0.01
_MAX_TRANSIENT_DISTANCE = 0.5
_MIN_CONVERGENCE_RATE = 0.95
_MIN_SLOPE = -_PAYOFF_GAP - _FINE_SPACING  # the limit of the drift itself
_MAX_SLOPE = -_PAYOFF_GAP + 3 * _FINE_SPACING  # the theorem's bound
_SLOPE_TEXT = f"a slope of {_MIN_SLOPE:.2f} to {_MAX_SLOPE:.2f}"
_TAU_LABEL = "τ, the sum of the step sizes"
_DISTANCE_LABEL = "‖X − x*‖₁ of a player"


def _simulate_algorithm_1(regularizer: str, spacing: float, seed: int, **overrides: Any) -> Result:
    off_equilibrium = 1 - _INITIAL_PROBABILITY
    settings: dict[str, Any] = {
        "preset": "paper",
        "regularizer": regularizer,
        "rate": (_STEP_SIZE_SCALES[regularizer], _STEP_SIZE_EXPONENT),
        "explore": (0.5, _EXPLORATION_EXPONENT),
        "step": spacing,
        "noise": f"uniform:{_NOISE_BOUND}",
        "init": [[_INITIAL_PROBABILITY, off_equilibrium], [off_equilibrium, _INITIAL_PROBABILITY]],
        "rounds": 20_000,
        "replicas": _REPLICA_COUNT,
        "seed": seed,
    }
    return simulate("paper-example-2", **settings | overrides)


def _compute_distances(result: Result) -> FloatArray:
    """Return the probability off x*, ‖Xᵢ − x*ᵢ‖₁ / 2, with shape (player, replica, snapshot)."""
    row, column = result.history.strategies
    return np.stack([row[..., 1], column[..., 0]])


def _compute_convergence_rate(result: Result) -> float:
    """Return the fraction of replicas that stay near x* and converge to it."""
    distances = _compute_distances(result).max(axis=0)
    stays_near = distances.max(axis=1) < _MAX_TRANSIENT_DISTANCE
    converges = distances[:, -1] < _MAX_FINAL_DISTANCE
    return float(np.mean(stays_near & converges))


def _measure_convergence_rate(regularizer: str, spacing: float, seed: int) -> float:
    return _compute_convergence_rate(_simulate_algorithm_1(regularizer, spacing, seed))


def _compute_step_size_sums(result: Result, regularizer: str) -> FloatArray:
    """Return τₙ at each snapshot."""
    rounds = np.arange(1, result.history.rounds[-1] + 1)
    step_sizes = _STEP_SIZE_SCALES[regularizer] / rounds**_STEP_SIZE_EXPONENT
    sums: FloatArray = np.cumsum(np.append(0, step_sizes))[result.history.rounds]
    return sums


def _fit_slope(x: ArrayLike, y: ArrayLike) -> float:
    """Return the least-squares slope. Unlike `np.polyfit`, it is NaN for non-finite data."""
    centered_x = np.asarray(x) - np.asarray(x).mean()
    return float(centered_x @ y / (centered_x @ centered_x))


def check_stability(regularizer: str, seed: int) -> CheckResult:
    result = _simulate_algorithm_1(regularizer, _THRESHOLD_SPACING, seed)
    convergence_rate = _compute_convergence_rate(result)
    is_covered = result.theorem is not None and result.theorem.covered
    observed = f"{convergence_rate:.1%} of {_REPLICA_COUNT} replicas"
    if not is_covered:
        observed += ", with settings that the theorem does not cover"
    return CheckResult(
        expected=(
            f"with ℓ = {_THRESHOLD_SPACING} < d*/3 and noise, {_MIN_CONVERGENCE_RATE:.0%} or more"
            " stay near x* and reach it"
        ),
        observed=observed,
        holds=convergence_rate >= _MIN_CONVERGENCE_RATE and is_covered,
    )


def check_threshold_collapse(seed: int) -> CheckResult:
    rates_below, rates_above = (
        [_measure_convergence_rate(regularizer, spacing, seed) for regularizer in _STEP_SIZE_SCALES]
        for spacing in (_THRESHOLD_SPACING, _COARSE_SPACING)
    )
    return CheckResult(
        expected=f"at ℓ = {_COARSE_SPACING:g}, far above d*/3, neither regularizer reaches x*",
        observed=(
            f"{format_numbers(rates_above, '.0%')} of replicas,"
            f" down from {format_numbers(rates_below, '.0%')}"
        ),
        holds=(
            max(rates_above) <= 1 - _MIN_CONVERGENCE_RATE
            and min(rates_below) >= _MIN_CONVERGENCE_RATE
        ),
        build_chart=lambda: _build_threshold_chart(seed),
    )


def _build_threshold_chart(seed: int) -> LineChartSpec:
    spacings = np.geomspace(0.1, 3, 24).round(3)
    lines = {}
    for regularizer in _STEP_SIZE_SCALES:
        rates = [_measure_convergence_rate(regularizer, spacing, seed) for spacing in spacings]
        lines[regularizer] = (spacings, rates)
    return LineChartSpec(
        title="Convergence against quantizer spacing",
        x_label="Spacing ℓ",
        y_label="Fraction of replicas that reach x*",
        lines=lines,
        reference_lines={"d*/3, which suffices": ([_PAYOFF_GAP / 3] * 2, [0, 1])},
        log_x=True,
    )


def check_entropic_rate(seed: int) -> CheckResult:
    result = _simulate_algorithm_1("entropy", _FINE_SPACING, seed, rounds=100_000)
    rounds = result.history.rounds
    tau = _compute_step_size_sums(result, "entropy")
    log_distances = np.median(np.log(2 * _compute_distances(result)), axis=(0, 1))
    is_asymptotic = rounds >= 1000
    slope = _fit_slope(tau[is_asymptotic], log_distances[is_asymptotic])

    # The decrease from round n to 2n grows as n^(1 − p), whatever the early rounds added to τ.
    start_rounds = np.geomspace(1000, 50_000, 8)
    at_start, at_double = np.interp(
        np.log([start_rounds, 2 * start_rounds]), np.log(rounds[1:]), log_distances[1:]
    )
    exponent = _fit_slope(np.log(start_rounds), np.log(at_start - at_double))
    expected_exponent = 1 - _STEP_SIZE_EXPONENT
    tolerance = 0.06
    return CheckResult(
        expected=(
            f"log ‖X − x*‖₁ falls in τ with {_SLOPE_TEXT},"
            f" and so as n^{expected_exponent:.1f} (± {tolerance})"
        ),
        observed=f"slope {slope:.3f}, exponent {exponent:.3f}",
        holds=_MIN_SLOPE < slope < _MAX_SLOPE and abs(exponent - expected_exponent) < tolerance,
        build_chart=lambda: LineChartSpec(
            title="The entropic rate",
            x_label=_TAU_LABEL,
            y_label=_DISTANCE_LABEL,
            lines={"median": (tau, np.exp(log_distances))},
            reference_lines={
                "slope −d*": (tau, np.exp(log_distances[-1] - _PAYOFF_GAP * (tau - tau[-1])))
            },
            log_y=True,
        ),
    )


def check_euclidean_rate(seed: int) -> CheckResult:
    result = _simulate_algorithm_1("euclidean", _FINE_SPACING, seed, rounds=60_000)
    rounds = result.history.rounds
    tau = _compute_step_size_sums(result, "euclidean")
    distances = _compute_distances(result)
    median_distances = np.median(2 * distances, axis=(0, 1))
    is_decreasing = (median_distances > 0) & (rounds >= 10)
    slope = _fit_slope(tau[is_decreasing], median_distances[is_decreasing])
    middle_round = rounds[-1] // 2
    exact_fraction = np.mean(distances[..., rounds >= middle_round].max(axis=(0, 2)) == 0)
    return CheckResult(
        expected=f"‖X − x*‖₁ falls in τ with {_SLOPE_TEXT}, to exactly 0 in finitely many rounds",
        observed=(
            f"slope {slope:.3f}; {exact_fraction:.1%} of replicas are at 0"
            f" from round {middle_round:,} on"
        ),
        holds=_MIN_SLOPE < slope < _MAX_SLOPE and exact_fraction >= _MIN_CONVERGENCE_RATE,
        build_chart=lambda: LineChartSpec(
            title="The Euclidean rate",
            x_label=_TAU_LABEL,
            y_label=_DISTANCE_LABEL,
            lines={"median": (tau, median_distances)},
        ),
    )


def check_rate_of_play(seed: int) -> CheckResult:
    """Estimate the sampling distribution X̂ from the actions drawn from it."""
    bin_edges = np.geomspace(10_000, 1_000_000, 11).round().astype(int)
    result = _simulate_algorithm_1(
        "euclidean",
        _FINE_SPACING,
        seed,
        rounds=bin_edges[-1],
        replicas=1,
        explore=(1, _EXPLORATION_EXPONENT),
        trace=True,
    )
    deviating_fractions = (get_action_trace(result) != [0, 1]).mean(axis=1)
    distances = 2 * np.add.reduceat(deviating_fractions, bin_edges[:-1]) / np.diff(bin_edges)
    bin_centers = np.sqrt(bin_edges[:-1] * bin_edges[1:])
    exponent = _fit_slope(np.log(bin_centers), np.log(distances))
    tolerance = 0.05
    return CheckResult(
        expected=(
            f"‖X̂ − x*‖₁, estimated from the actions played, falls as n^−{_EXPLORATION_EXPONENT}"
            f" (± {tolerance})"
        ),
        observed=f"exponent {exponent:.3f}",
        holds=abs(exponent + _EXPLORATION_EXPONENT) < tolerance,
        build_chart=lambda: LineChartSpec(
            title="The rate of actual play",
            x_label="Round",
            y_label="Distance of a player's play from x*",
            lines={"measured": (bin_centers, distances)},
            reference_lines={"exploration": (bin_centers, bin_centers**-_EXPLORATION_EXPONENT)},
            log_x=True,
            log_y=True,
        ),
    )


CHECKS: dict[str, Check] = {
    "stable-entropy": partial(check_stability, "entropy"),
    "stable-euclidean": partial(check_stability, "euclidean"),
    "threshold-collapse": check_threshold_collapse,
    "rate-entropy": check_entropic_rate,
    "rate-euclidean": check_euclidean_rate,
    "rate-of-play": check_rate_of_play,
}
