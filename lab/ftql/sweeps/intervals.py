"""95% confidence intervals over independent replicas."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy import stats

from ftql.evaluation.curves import CONFIDENCE_LEVEL

type Interval = tuple[float, float]


@cache
def compute_wilson_interval(success_count: int, trial_count: int) -> Interval:
    """Return the Wilson score interval for a success probability."""
    test = stats.binomtest(success_count, trial_count)
    low, high = test.proportion_ci(CONFIDENCE_LEVEL, method="wilson")
    return float(low), float(high)


def compute_success_interval(successes: NDArray[np.bool_]) -> Interval:
    """Return the Wilson score interval for outcomes of shape (replica,)."""
    return compute_wilson_interval(int(successes.sum()), len(successes))


def compute_mean_interval(samples: NDArray[Any]) -> Interval | None:
    """Return Wilson's interval for Boolean `samples`, and Student's t interval for numbers.

    It is None for a single number, whose variance is unknown.
    """
    if samples.dtype == np.bool_:
        return compute_success_interval(samples)
    if len(samples) < 2:
        return None
    critical_value = stats.t.ppf((1 + CONFIDENCE_LEVEL) / 2, len(samples) - 1)
    half_width = critical_value * stats.sem(samples)
    return float(samples.mean() - half_width), float(samples.mean() + half_width)
