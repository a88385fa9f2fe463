"""Checks of population dynamics, and of the feedback that each matching model gives a member."""

import numpy as np
from numpy.typing import NDArray
lazy from scipy.integrate import solve_ivp

from ftql.api.results import Result
from ftql.reproduction.common import format_numbers, simulate_unquantized
from ftql.reproduction.data import Check, CheckResult, LineChartSpec
from ftql_compiler.state import FloatArray

_POPULATION_SIZE = 4
_REPLICA_COUNT = 4000
_MAJORITY_FRACTION = 0.75
_SAMPLING_TOLERANCE = 0.04


def check_partial_best_response(seed: int) -> CheckResult:
    switch_fraction = 0.2
    round_count = 5
    result = simulate_unquantized(
        "prisoners-dilemma",
        "best-response",
        seed=seed,
        rounds=round_count,
        learner_params={"share": switch_fraction},
        init=[[1, 0]],
        population=_POPULATION_SIZE,
        matching="aggregate",
        replicas=_REPLICA_COUNT,
    )
    expected_shares = (1 - switch_fraction) ** np.arange(round_count + 1)
    expected_frequency = expected_shares[:-1].mean()
    shares = np.mean(result.history.strategies, axis=(0, 1))[:, 0]
    frequency = np.mean(result.frequencies, axis=(0, 1))[0]
    return CheckResult(
        expected=(
            "if a fifth switches each round, cooperation falls as"
            f" {format_numbers(expected_shares)}, and is {expected_frequency:.1%} of play"
        ),
        observed=f"{format_numbers(shares)}; {frequency:.1%}",
        holds=np.allclose(shares, expected_shares) and abs(frequency - expected_frequency) < 0.01,
    )


def check_replicator_dynamics(seed: int) -> CheckResult:
    # The learner divides payoffs by their range, which is 2.
    payoff_matrix = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / 2
    initial_shares = np.random.default_rng(seed).dirichlet([8, 3, 2])
    time_step = 1e-3
    result = simulate_unquantized(
        "rock-paper-scissors",
        "replicator",
        seed=seed,
        rounds=30_000,
        init=[initial_shares],
        rate=(time_step, 0),
    )
    times = time_step * result.history.rounds
    shares = result.history.strategies[0][0]

    def compute_derivative(time: float, state: FloatArray) -> FloatArray:
        payoffs = payoff_matrix @ state
        derivative: FloatArray = state * (payoffs - state @ payoffs)
        return derivative

    solution = solve_ivp(
        compute_derivative, times[[0, -1]], initial_shares, t_eval=times, rtol=1e-9, atol=1e-12
    ).y.T
    max_error = abs(shares - solution).max()
    solution_range = np.ptp(solution, axis=0).max()
    action_names = result.game.action_names[0]
    return CheckResult(
        expected="shares follow dx/dt = x (payoff − mean payoff), to 2% of their range",
        observed=f"within {max_error:.2g} of its solution, whose range is {solution_range:.2g}",
        holds=max_error < 0.02 * solution_range,
        build_chart=lambda: LineChartSpec(
            title="Replicator dynamics",
            x_label="Time",
            y_label="Share",
            lines={name: (times, shares[:, action]) for action, name in enumerate(action_names)},
            reference_lines={"rock, by the equation": (times, solution[:, 0])},
        ),
    )


def _simulate_one_round(matching: str, seed: int) -> Result:
    """Match four best responders on action 0 with four fixed players, three of them on action 1."""
    return simulate_unquantized(
        "coordination",
        "best-response,fixed",
        seed=seed,
        rounds=1,
        feedback="vector",
        init=[[1, 0]] * 5 + [[0, 1]] * 3,
        population=_POPULATION_SIZE,
        matching=matching,
        replicas=_REPLICA_COUNT,
    )


def _find_followers(result: Result) -> NDArray[np.bool_]:
    """Return which best responders switch to the majority action, with shape (member, replica)."""
    is_follower: NDArray[np.bool_] = np.array(result.strategies)[:_POPULATION_SIZE, :, 1] == 1
    return is_follower


def _count_followers(is_follower: NDArray[np.bool_]) -> dict[int, float]:
    """Return the fraction of replicas with each number of followers."""
    follower_counts, replica_counts = np.unique(is_follower.sum(axis=0), return_counts=True)
    fractions = replica_counts / _REPLICA_COUNT
    return dict(zip(follower_counts.tolist(), fractions.tolist(), strict=True))


def _format_histogram(histogram: dict[int, float]) -> str:
    parts = [f"{count} follow in {fraction:.1%}" for count, fraction in histogram.items()]
    return f"{' and '.join(parts)} of replicas"


def check_single_pair_matching(seed: int) -> CheckResult:
    is_follower = _find_followers(_simulate_one_round("single", seed))
    histogram = _count_followers(is_follower)
    error = abs(is_follower.mean() - _MAJORITY_FRACTION)
    return CheckResult(
        expected=(
            "all see one random pair: against a majority of 3 in 4, all 4 follow it ¾ of the time,"
            " and otherwise none"
        ),
        observed=_format_histogram(histogram),
        holds=list(histogram) == [0, _POPULATION_SIZE] and error < _SAMPLING_TOLERANCE,
    )


def check_aggregate_matching(seed: int) -> CheckResult:
    result = _simulate_one_round("aggregate", seed)
    histogram = _count_followers(_find_followers(result))
    payoffs = result.mean_payoffs[:_POPULATION_SIZE]
    return CheckResult(
        expected=(
            "all see the totals: against a majority of 3 in 4, each earns ¼ and all 4 follow it"
        ),
        observed=f"{_format_histogram(histogram)}; each earns {format_numbers(np.unique(payoffs))}",
        holds=(
            list(histogram) == [_POPULATION_SIZE] and np.allclose(payoffs, 1 - _MAJORITY_FRACTION)
        ),
    )


def check_random_matching(seed: int) -> CheckResult:
    is_follower = _find_followers(_simulate_one_round("random", seed))
    histogram = _count_followers(is_follower)
    follow_rates = is_follower.mean(axis=1)
    max_error = abs(follow_rates - _MAJORITY_FRACTION).max()
    return CheckResult(
        expected=(
            "each sees its own match: against a majority of 3 in 4, exactly 3 follow it,"
            " each ¾ of the time"
        ),
        observed=f"{_format_histogram(histogram)}; each {format_numbers(follow_rates, '.1%')}",
        holds=list(histogram) == [3] and max_error < _SAMPLING_TOLERANCE,
    )


CHECKS: dict[str, Check] = {
    "partial-best-response": check_partial_best_response,
    "replicator-dynamics": check_replicator_dynamics,
    "matching-single-pair": check_single_pair_matching,
    "matching-aggregate": check_aggregate_matching,
    "matching-random": check_random_matching,
}
