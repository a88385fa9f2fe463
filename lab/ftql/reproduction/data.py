"""The results of checking published claims, as plain data."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, kw_only=True)
class LineChartSpec:
    """A line chart.

    Attributes:
        title: The chart's title.
        x_label: The label of the horizontal axis.
        y_label: The label of the vertical axis.
        lines: Measured (x, y) series, by legend label.
        reference_lines: The (x, y) series that theory predicts, by legend label.
        log_x: Whether the horizontal axis is logarithmic.
        log_y: Whether the vertical axis is logarithmic.
    """

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]]
    reference_lines: Mapping[str, tuple[ArrayLike, ArrayLike]] = field(default_factory=dict)
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """The outcome of one check.

    Attributes:
        expected: What the source claims.
        observed: What the run produced.
        holds: Whether the observation agrees with the claim.
        build_chart: Called only if figures are saved, since some charts need further runs.
    """

    expected: str
    observed: str
    holds: bool | np.bool_
    build_chart: Callable[[], LineChartSpec] | None = None


# A check's argument is the seed.
type Check = Callable[[int], CheckResult]


class Claim(msgspec.Struct, frozen=True):
    """A named claim and the outcome of its check."""

    name: str
    expected: str
    observed: str
    holds: bool


class Reproduction(msgspec.Struct, frozen=True):
    """The checked `claims`, the `seed` that they used and the paths of the saved `figures`."""

    seed: int
    claims: list[Claim]
    figures: list[str]

    @property
    def holds(self) -> bool:
        """Whether every claim holds."""
        return all(claim.holds for claim in self.claims)

    def to_dict(self) -> dict[str, Any]:
        """Return the results as JSON-compatible values."""
        return {"holds": self.holds, **msgspec.to_builtins(self)}

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield one row per claim, in the form that `pandas.DataFrame` accepts."""
        return map(msgspec.structs.asdict, self.claims)
