"""What the quality benchmark is made of: contestants, experiments, metrics and targets."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

type Settings = dict[str, Any]  # keywords of ftql.simulate

FIRST_REPORT_SEED = 2000  # all tuning uses lower seeds
REPORT_SEEDS = range(FIRST_REPORT_SEED, FIRST_REPORT_SEED + 5)

FLOATS = "floats"
FOUR_BITS = "4 bits"
ONE_BIT = "1 bit"
TENTH_BIT = "0.1 bit"
THIRTIETH_BIT = "0.03 bit"
HUNDREDTH_BIT = "0.01 bit"
STANDARDIZED = "`baseline=true`"

DEFAULT_LEARNER_SETTINGS: dict[str, Settings] = {
    FLOATS: {"quantizer": "none"},
    FOUR_BITS: {"bits": 4},
    ONE_BIT: {"bits": 1},
    TENTH_BIT: {"bits": 0.1},
    THIRTIETH_BIT: {"bits": 0.03},
    HUNDREDTH_BIT: {"bits": 0.01},
}
STANDARDIZED_SETTINGS: Settings = {"learner_params": {"baseline": True}}


class Rival(NamedTuple):
    """A published learner on exact payoffs. The first value of `grid` is the textbook one."""

    learner: str
    parameter: str
    grid: tuple[float | str, ...]

    def get_settings(self, value: float | str) -> Settings:
        params = {self.parameter: value}
        return {"learner": self.learner, "learner_params": params, "quantizer": "none"}


RIVALS = (
    Rival("thompson", "discount", (1, 0.9999, 0.999, 0.99)),
    Rival("kl-ucb", "discount", (1, 0.9999, 0.999, 0.99)),
    Rival("tsallis-inf", "rate", ("4,0.5", "1,0.5", "16,0.5", "64,0.5")),
    Rival("exp3", "rate", ("1,0.5", "4,0.5", "16,0.5", "64,0.5")),
)


class Estimate(NamedTuple):
    """A mean over seeds."""

    mean: float
    standard_error: float


type Scores = Mapping[str, Estimate]  # by contestant


class Unit(NamedTuple):
    """How a metric is printed and compared.

    Attributes:
        format_spec: The format of a value.
        resolution: The smallest difference that matters to the search for constants.
        ideal: The best possible value. A metric's cost is its distance from this.
    """

    format_spec: str
    resolution: float
    ideal: float = 0.0

    def get_cost(self, value: float) -> float:
        return self.ideal - value if self.ideal else value


class Target(NamedTuple):
    """A bound on one contestant's mean: a number, or a function of the metric's other scores."""

    contestant: str
    bound: float | Callable[[Scores], float]
    note: str = ""

    def get_bound(self, scores: Scores) -> float:
        return self.bound(scores) if callable(self.bound) else self.bound


class Metric(NamedTuple):
    """One row of the tables."""

    label: str
    unit: Unit
    targets: Sequence[Target] = ()


class Experiment(NamedTuple):
    """Runs that yield one or more metrics.

    Attributes:
        run: Takes a contestant's settings and a seed, and returns a value for each metric.
        contestants: If given, only these take part, and no rival does.
    """

    run: Callable[[Settings, int], Sequence[float]]
    metrics: Sequence[Metric]
    contestants: Sequence[str] = ()

    def includes_contestant(self, contestant: str) -> bool:
        return not self.contestants or contestant in self.contestants

    def estimate(self, settings: Settings, seeds: Iterable[int]) -> list[Estimate]:
        """Return each metric's estimate. With one seed, the standard error is NaN."""
        samples_by_metric = zip(*(self.run(settings, seed) for seed in seeds), strict=True)
        return [_estimate_mean(samples) for samples in samples_by_metric]


def _estimate_mean(samples: Sequence[float]) -> Estimate:
    values = [float(sample) for sample in samples]
    deviation = statistics.stdev(values) if len(values) > 1 else math.nan
    return Estimate(statistics.fmean(values), deviation / math.sqrt(len(values)))
