"""Curves: measures over time, as means over all replicas. docs/results.md defines each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta, Struct
lazy from scipy import special

from ftql_compiler.state import FloatArray, IntArray

CONFIDENCE_LEVEL = 0.95


class Curve(Struct, frozen=True, kw_only=True):
    """One measure over time. The three lists have one entry for each point.

    Attributes:
        rounds: The number of completed rounds.
        means: The mean over the replicas.
        deviations: The replicas' root-mean-square deviation from that mean.
        replicas: The number of replicas.
    """

    rounds: Annotated[list[int], Meta(min_length=1)]
    means: list[float]
    deviations: list[float]
    replicas: Annotated[int, Meta(ge=1, le=2**62)]

    def __post_init__(self) -> None:
        if not len(self.rounds) == len(self.means) == len(self.deviations):
            raise ValueError("a curve's rounds, means and deviations differ in length")

    @classmethod
    def from_samples(cls, rounds: IntArray, samples: FloatArray) -> Self:
        """Summarize `samples`, whose shape is (replica, point)."""
        return cls(
            rounds=rounds.tolist(),
            means=samples.mean(axis=0).tolist(),
            deviations=samples.std(axis=0).tolist(),
            replicas=len(samples),
        )

    def compute_band(self) -> tuple[FloatArray, FloatArray] | None:
        """Return Student's 95% interval for the mean at each point, or None for one replica."""
        degrees_of_freedom = self.replicas - 1
        if degrees_of_freedom == 0:
            return None
        critical_value = special.stdtrit(degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2)
        half_widths = critical_value * np.array(self.deviations) / np.sqrt(degrees_of_freedom)
        return self.means - half_widths, self.means + half_widths


def iter_curve_rows(curves: Mapping[str, Curve]) -> Iterator[dict[str, Any]]:
    """Yield one row for each point of each curve, as `pandas.DataFrame` accepts them."""
    for name, curve in curves.items():
        band = curve.compute_band()
        for index, completed_rounds in enumerate(curve.rounds):
            yield {
                "measure": name,
                "round": completed_rounds,
                "mean": curve.means[index],
                "low": None if band is None else float(band[0][index]),
                "high": None if band is None else float(band[1][index]),
                "replicas": curve.replicas,
            }


def pool_curves(runs: Sequence[Mapping[str, Curve]]) -> dict[str, Curve]:
    """Combine runs that have equal replica counts, in each measure and round that all have."""
    pooled = {}
    for name in runs[0]:
        if not all(name in run for run in runs):
            continue
        curves = [run[name] for run in runs]
        rounds = sorted(set.intersection(*(set(curve.rounds) for curve in curves)))
        if not rounds:
            continue
        points = [np.searchsorted(curve.rounds, rounds) for curve in curves]
        pairs = list(zip(curves, points, strict=True))
        means = np.array([np.take(curve.means, indices) for curve, indices in pairs])
        deviations = np.array([np.take(curve.deviations, indices) for curve, indices in pairs])
        pooled[name] = Curve(
            rounds=rounds,
            means=means.mean(axis=0).tolist(),
            deviations=np.sqrt(np.square(deviations).mean(axis=0) + means.var(axis=0)).tolist(),
            replicas=sum(curve.replicas for curve in curves),
        )
    return pooled
