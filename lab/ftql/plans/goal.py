"""A plan's goal: a metric and the target that it must reach."""

from dataclasses import dataclass
from typing import Annotated, Self

from msgspec import Meta

from ftql.config.values import convert_value
from ftql.plans.data import BitWidthResult
from ftql.plans.metrics import PLAN_METRICS, MetricName, PlanMetric
from ftql_protocol.errors import InputError

_FractionTarget = Annotated[float, Meta(gt=0, le=1)]
_LossTarget = Annotated[float, Meta(ge=0, le=1e300)]
_WelfareTarget = Annotated[float, Meta(ge=-1e300, le=1e300)]


@dataclass(frozen=True)
class Goal:
    """The metric `metric_name` must be at least as good as `target`."""

    metric_name: MetricName
    target: float

    @classmethod
    def from_arguments(cls, metric: object, target: object, payoff_range: float) -> Self:
        """Validate the user's `metric` and `target`. None selects the metric's default target."""
        if isinstance(metric, str):
            metric = metric.strip().lower().replace("-", "_")
        metric_name: MetricName = convert_value("metric", MetricName, metric)
        plan_metric = PLAN_METRICS[metric_name]
        if plan_metric.default_target is None:
            expected = "the total payoff per round to reach"
            if target is None:
                message = f"`metric={metric_name}` requires `target`, {expected}"
                raise InputError(message, parameter="target")
            return cls(metric_name, convert_value("target", _WelfareTarget, target, expected))
        if plan_metric.is_fraction:
            target = plan_metric.default_target if target is None else target
            return cls(metric_name, convert_value("target", _FractionTarget, target))
        if target is None:
            # Rounded, so that the stored and printed targets are the same number.
            target = f"{plan_metric.default_target * payoff_range:.3g}"
        expected = "a non-negative number in the game's payoff units"
        return cls(metric_name, convert_value("target", _LossTarget, target, expected))

    @property
    def metric(self) -> PlanMetric:
        """The declaration of the metric."""
        return PLAN_METRICS[self.metric_name]

    def is_met(self, width: BitWidthResult) -> bool:
        """Return whether the measured value reaches the target."""
        return self.metric.meets_target(width.value, self.target)

    def is_clearly_missed(self, width: BitWidthResult) -> bool:
        """Return whether the whole confidence interval misses the target."""
        bounds = width.value_interval or (width.value,)
        return not any(self.metric.meets_target(bound, self.target) for bound in bounds)

    def format_measurement(self, width: BitWidthResult) -> str:
        """Return a clause such as "converged is 40%"."""
        return f"{self.metric_name} is {self.metric.format_value(width.value)}"
