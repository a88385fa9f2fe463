"""The metrics for which a plan can set a target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ftql.evaluation.equilibrium import EquilibriumEvaluator, MixedProfile
from ftql.evaluation.result import FloatArray, RunData

MetricName = Literal[
    "converged", "efficiency", "welfare", "played_nash_conv", "frequency_nash_conv"
]

DEFAULT_FRACTION_TARGET = 0.95

type ReplicaValues = NDArray[np.bool_] | NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class PlanMetric:
    """A result field whose value is a mean over replicas.

    Attributes:
        label: A short name for column headers and chart axes.
        is_fraction: True for a value from 0 to 1, and False for one in payoff units.
        is_loss: Whether the value must be at most the target, and not at least the target.
        default_target: For a loss, a fraction of the game's payoff range. None if there is none.
        compute_replica_values: Returns an array of shape (replica,), whose mean is the metric.
        requires_pure_equilibrium: Whether the metric is 0 in a game that has none.
    """

    label: str
    is_fraction: bool
    is_loss: bool = False
    default_target: float | None
    compute_replica_values: Callable[[RunData, EquilibriumEvaluator], ReplicaValues]
    requires_pure_equilibrium: bool = False

    def meets_target(self, value: float, target: float) -> bool:
        """Return whether `value` is at least as good as `target`."""
        return value <= target if self.is_loss else value >= target

    def format_value(self, value: float) -> str:
        """Format a fraction as a percentage, a loss to three digits, and a welfare to five."""
        if self.is_fraction:
            return f"{100 * value:.4g}%"
        return f"{value:.3g}" if self.is_loss else f"{value:.5g}"


def _compute_nash_conv(
    evaluator: EquilibriumEvaluator, frequencies: Sequence[FloatArray] | None
) -> FloatArray:
    assert frequencies is not None  # only results stored by release 0.1 lack any
    return MixedProfile(evaluator, evaluator.stack_by_role(frequencies)).nash_conv


def _compute_welfares(result: RunData, evaluator: EquilibriumEvaluator) -> FloatArray:
    assert result.active_rounds is not None
    total_payoffs = (result.mean_payoffs * result.active_rounds).sum(axis=0)
    welfares: FloatArray = total_payoffs / result.config["rounds"]
    return welfares


def _compute_efficiencies(result: RunData, evaluator: EquilibriumEvaluator) -> FloatArray:
    assert result.optimal_welfare is not None
    return _compute_welfares(result, evaluator) / result.optimal_welfare


PLAN_METRICS: dict[MetricName, PlanMetric] = {
    "converged": PlanMetric(
        label="Stable replicas",
        is_fraction=True,
        default_target=DEFAULT_FRACTION_TARGET,
        compute_replica_values=lambda result, evaluator: np.asarray(result.stable),
        requires_pure_equilibrium=True,
    ),
    "efficiency": PlanMetric(
        label="Efficiency",
        is_fraction=True,
        default_target=DEFAULT_FRACTION_TARGET,
        compute_replica_values=_compute_efficiencies,
    ),
    "welfare": PlanMetric(
        label="Welfare",
        is_fraction=False,
        default_target=None,
        compute_replica_values=_compute_welfares,
    ),
    "played_nash_conv": PlanMetric(
        label="NashConv of play",
        is_fraction=False,
        is_loss=True,
        default_target=0.05,
        compute_replica_values=lambda result, evaluator: _compute_nash_conv(
            evaluator, result.recent_frequencies
        ),
    ),
    "frequency_nash_conv": PlanMetric(
        label="NashConv of frequencies",
        is_fraction=False,
        is_loss=True,
        default_target=0.05,
        compute_replica_values=lambda result, evaluator: _compute_nash_conv(
            evaluator, result.frequencies
        ),
    ),
}
