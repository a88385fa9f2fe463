"""The kinds of noise that turn a mean payoff into the reward that a player observes."""

import math
from dataclasses import dataclass
from typing import Literal

from ftql_compiler.math import exp, log, sin
from ftql_compiler.primitives import Lanes, Words, inline, sqrt
from ftql_protocol.random_streams import draw_uniform

NoiseKind = Literal["none", "uniform", "gaussian", "student-t", "bernoulli"]

BERNOULLI_RANGE = (0.0, 1.0)
_UNBOUNDED_MARGIN_SCALES = 4


@dataclass(frozen=True)
class Noise:
    """Noise that leaves the mean payoff unchanged.

    Attributes:
        scale: The uniform half-width, the Gaussian standard deviation or the Student-t scale.
        degrees_of_freedom: Used only by Student-t noise.
    """

    kind: NoiseKind = "none"
    scale: float = 0.0
    degrees_of_freedom: float = 0.0

    @property
    def bound(self) -> float | None:
        """The maximum magnitude of additive noise; None if it is unbounded or not additive."""
        if self.kind == "bernoulli" or (self.scale and self.kind != "uniform"):
            return None
        return self.scale

    def compute_reward_range(self, low: float, high: float) -> tuple[float, float]:
        """Return the quantizer's default range, for mean payoffs from `low` to `high`."""
        if self.kind == "bernoulli":
            return BERNOULLI_RANGE
        margin = _UNBOUNDED_MARGIN_SCALES * self.scale if self.bound is None else self.bound
        return low - margin, high + margin


@inline
def draw_student_t(stream_key: Words, position: int, degrees_of_freedom: Lanes) -> Lanes:
    """Return a Student-t sample, by Bailey's polar form of Box–Muller, which rejects nothing."""
    log_uniform = log(1.0 - draw_uniform(stream_key, 2 * position))
    radius = sqrt(degrees_of_freedom * (exp(-2.0 * log_uniform / degrees_of_freedom) - 1.0))
    return radius * sin(math.pi * (draw_uniform(stream_key, 2 * position + 1) - 0.5))
