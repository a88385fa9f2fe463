"""Checks of the FTQL paper's two worked examples, and of the bit widths in its Theorem 1."""

from typing import Any

import numpy as np

from ftql.api.analysis import analyze
from ftql.api.results import Result
from ftql.api.runs import simulate
from ftql.config.environment import GameLike
from ftql.reproduction.common import format_numbers
from ftql.reproduction.data import Check, CheckResult, LineChartSpec
from ftql_compiler.state import FloatArray
from ftql_games.load import load_game

_EXAMPLE_1_INIT = [[0.8, 0.2], [0.2, 0.8]]
_EXAMPLE_2_INIT = [[0.6, 0.4], [0.4, 0.6]]
_ROUND_COUNT = 20


def _simulate_exponential_weights(game: GameLike, **settings: Any) -> Result:
    """Simulate exponential weights with γ = 1 on mixed payoff vectors."""
    return simulate(
        game, preset="paper", feedback="mixed", rate=(1, 0), rounds=_ROUND_COUNT, **settings
    )


def _simulate_example_1(seed: int, spacing: float) -> Result:
    return _simulate_exponential_weights(
        "paper-example-1", init=_EXAMPLE_1_INIT, seed=seed, step=spacing
    )


def _simulate_example_2(seed: int) -> Result:
    return _simulate_exponential_weights("paper-example-2", init=_EXAMPLE_2_INIT, seed=seed, step=1)


def _get_trajectory(result: Result) -> FloatArray:
    """Return the strategies from round 0 on, with shape (round, player, action)."""
    return np.stack([snapshots[0] for snapshots in result.history.strategies], axis=1)


def _build_trajectory_chart(title: str, results: dict[str, Result]) -> LineChartSpec:
    return LineChartSpec(
        title=title,
        x_label="Round",
        y_label="Row's probability of a",
        lines={
            label: (result.history.rounds, _get_trajectory(result)[:, 0, 0])
            for label, result in results.items()
        },
    )


def _check_frozen(result: Result, init: list[list[float]], condition: str) -> CheckResult:
    max_change = abs(_get_trajectory(result) - init).max()
    return CheckResult(
        expected=f"{condition}, no strategy changes",
        observed=(
            f"the largest change in {_ROUND_COUNT} rounds is {max_change:.1g};"
            f" verdict {result.verdict}"
        ),
        holds=max_change < 1e-12 and result.verdict == "frozen",
    )


def check_example_1_frozen(seed: int) -> CheckResult:
    return _check_frozen(_simulate_example_1(seed, spacing=2), _EXAMPLE_1_INIT, "with ℓ = 2")


def check_example_1_converges(seed: int) -> CheckResult:
    result = _simulate_example_1(seed, spacing=1)
    trajectory = _get_trajectory(result)
    log_odds = np.log(trajectory[..., 0] / trajectory[..., 1])
    # Row converges to its first action, and column to its second.
    increments = np.diff(log_odds, axis=0) * [1, -1]
    expected_probability = 1 / (1 + 4 * np.exp(10))
    probability = trajectory[5, 0, 1]
    return CheckResult(
        expected=(
            "with ℓ = 1, each log-odds grows by 2 a round:"
            f" row has {expected_probability:.6e} on b after 5"
        ),
        observed=f"by {increments.min():.6f} to {increments.max():.6f}; {probability:.6e}",
        holds=np.allclose(increments, 2) and np.isclose(probability / expected_probability, 1),
        build_chart=lambda: _build_trajectory_chart(
            "Example 1", {"ℓ = 1": result, "ℓ = 2": _simulate_example_1(seed, spacing=2)}
        ),
    )


def check_example_2_frozen(seed: int) -> CheckResult:
    condition = "with feedback rounded to integers"
    return _check_frozen(_simulate_example_2(seed), _EXAMPLE_2_INIT, condition)


def check_example_2_rounded_game(seed: int) -> CheckResult:
    profiles = np.indices((2, 2)).reshape(2, -1)
    rounded_table = load_game("paper-example-2").compute_payoffs(profiles).round().reshape(2, 2, 2)
    result = _simulate_exponential_weights(
        rounded_table, init=_EXAMPLE_2_INIT, seed=seed, quantizer="none"
    )
    probabilities = _get_trajectory(result)[-1].diagonal()
    return CheckResult(
        expected="with exact feedback in the rounded game, play converges to (a, b)",
        observed=(
            f"probabilities {format_numbers(probabilities, '.6f')} after {_ROUND_COUNT} rounds"
        ),
        holds=probabilities.min() > 1 - 1e-6,
        build_chart=lambda: _build_trajectory_chart(
            "Example 2", {"rounded game": result, "rounded feedback": _simulate_example_2(seed)}
        ),
    )


def check_guaranteed_bits(seed: int) -> CheckResult:
    analyses = [
        analyze("paper-example-1"),
        analyze("prisoners-dilemma"),
        analyze("channels", game_params={"devices": 20, "channels": 4}),
    ]
    bit_widths = [analysis.pure_equilibria[0].bits_guaranteed for analysis in analyses]
    return CheckResult(
        expected=(
            "ℓ < d*/3 takes 3, 5, 7 bits: Example 1, the prisoner's dilemma,"
            " 20 devices on 4 equal channels"
        ),
        observed=f"{', '.join(map(str, bit_widths))} bits",
        holds=bit_widths == [3, 5, 7],
    )


CHECKS: dict[str, Check] = {
    "example-1-frozen": check_example_1_frozen,
    "example-1-converges": check_example_1_converges,
    "example-2-frozen": check_example_2_frozen,
    "example-2-rounded-game": check_example_2_rounded_game,
    "guaranteed-bits": check_guaranteed_bits,
}
