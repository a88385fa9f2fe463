"""A sweep's cells as an N-dimensional array, with seeds pooled and the axes in plotting order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ftql.evaluation.result import FloatArray
from ftql.sweeps.data import SEED_AXIS, SweepData, pool_seeds
from ftql.sweeps.rows import format_label
from ftql_protocol.config import FLOAT_BITS

BITS_AXIS = "bits"


@dataclass(frozen=True)
class SweepAxis:
    """A varied setting and its values."""

    name: str
    values: list[Any]

    @property
    def is_numeric(self) -> bool:
        """Whether every value is a single number."""
        return all(type(value) in (int, float) for value in self.values)

    @property
    def is_bit_width(self) -> bool:
        """Whether the values are bit widths to which Theorem 1's threshold applies."""
        return self.name == BITS_AXIS and self.is_numeric and FLOAT_BITS not in self.values

    @property
    def is_continuous(self) -> bool:
        """Whether interpolating between two of the values is meaningful."""
        return self.is_numeric and self.name != SEED_AXIS and len(self.values) > 1

    def get_sort_order(self) -> list[int]:
        """Return the indices that sort numeric values. Other values keep their order."""
        indices = range(len(self.values))
        return sorted(indices, key=self.values.__getitem__) if self.is_numeric else list(indices)

    def format_assignment(self, index: int) -> str:
        """Format one of the values as "name = value"."""
        return f"{self.name} = {format_label(self.values[index])}"


@dataclass(frozen=True)
class SweepArrays:
    """The cells of a sweep. `cells` holds `Cell` objects, with a dimension for each of `axes`."""

    axes: list[SweepAxis]
    cells: NDArray[np.object_]

    def get_measure(self, name: str) -> FloatArray:
        """Return the attribute `name` of every cell, with NaN for None."""
        values = [getattr(cell, name) for cell in self.cells.flat]
        return np.array(values, np.float64).reshape(self.cells.shape)

    def get_intervals(self) -> FloatArray:
        """Return the confidence intervals of `converged`, with shape (2, *cells.shape)."""
        intervals = np.array([cell.interval or (np.nan, np.nan) for cell in self.cells.flat])
        return intervals.T.reshape(2, *self.cells.shape)

    def get_guaranteed_bits(self) -> NDArray[np.int64]:
        """Return each cell's guaranteed bit width, or 0 where Theorem 1 gives none."""
        return np.nan_to_num(self.get_measure("bits_guaranteed")).astype(np.int64)

    def select(self, trailing_indices: tuple[int, ...]) -> SweepArrays:
        """Fix the last axes at `trailing_indices`, and return the remaining cells."""
        cells = self.cells
        for index in reversed(trailing_indices):
            cells = cells[..., index]
        return SweepArrays(self.axes[: cells.ndim], cells)


def build_sweep_arrays(sweep: SweepData) -> SweepArrays:
    """Pool the seeds, drop axes with one value, and sort numeric values.

    The axes are ordered with `bits` first, then the numeric ones, longest first.
    """
    sweep = pool_seeds(sweep)
    all_axes = [SweepAxis(name, values) for name, values in sweep.axes.items()]
    axes = [axis for axis in all_axes if len(axis.values) > 1] or all_axes[:1]
    cells = np.fromiter(sweep.cells, object).reshape([len(axis.values) for axis in axes])

    ordered_axes = sorted(
        axes, key=lambda axis: (axis.name != BITS_AXIS, not axis.is_numeric, -len(axis.values))
    )
    cells = cells.transpose([axes.index(axis) for axis in ordered_axes])
    orders = [axis.get_sort_order() for axis in ordered_axes]
    sorted_axes = [
        SweepAxis(axis.name, [axis.values[index] for index in order])
        for axis, order in zip(ordered_axes, orders, strict=True)
    ]
    return SweepArrays(sorted_axes, cells[np.ix_(*orders)])
