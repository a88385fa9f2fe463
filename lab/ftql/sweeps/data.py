"""The result of a sweep, as plain data. Field names are stored keys: see docs/sweeps.md."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct, structs

from ftql.evaluation.curves import iter_curve_rows
from ftql.sweeps.cell import Cell, pool_cells
from ftql.sweeps.rows import flatten_row, format_cli_value

SEED_AXIS = "seed"


class SweepData(Struct, frozen=True, kw_only=True):
    """A grid of experiments.

    Attributes:
        title: The game's title.
        settings: The settings that all cells share, where they differ from the defaults.
        axes: The values of each varied name.
        fingerprint: A checksum of the games' payoffs.
        resumed_cells: The number of cells read from the output directory rather than run.
        cells: In row-major order of `axes`. Empty while the sweep is unfinished.
    """

    title: str
    settings: dict[str, Any]
    axes: Annotated[dict[str, list[Any]], Meta(min_length=1)]
    fingerprint: str
    resumed_cells: int = 0
    cells: list[Cell]

    def __repr__(self) -> str:
        class_name = type(self).__name__
        return f"{class_name}({self.title!r}, axes={list(self.axes)}, {len(self.cells):,} cells)"

    def to_dict(self) -> dict[str, Any]:
        """Return the sweep as JSON-compatible values."""
        return structs.asdict(self) | {"cells": [cell.to_dict() for cell in self.cells]}

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield one row per cell, in the form that `pandas.DataFrame` accepts."""
        return (flatten_row(cell.to_dict()) for cell in self.cells)

    def basin_rows(self) -> Iterator[dict[str, Any]]:
        """Yield one row per cell and equilibrium reached, with the varied settings first."""
        for cell in self.cells:
            for key, share in (cell.basins or {}).items():
                yield flatten_row(cell.varied) | {"equilibrium": key, "share": share}

    def curve_rows(self) -> Iterator[dict[str, Any]]:
        """Yield one row per point of each cell's curves, with the varied settings first."""
        for cell in self.cells:
            varied = flatten_row(cell.varied)
            yield from (varied | row for row in iter_curve_rows(cell.curves))


def pool_seeds(sweep: SweepData) -> SweepData:
    """Merge the cells that differ only in their seed, unless nothing else varies."""
    axes = {name: values for name, values in sweep.axes.items() if name != SEED_AXIS}
    if SEED_AXIS not in sweep.axes or all(len(values) == 1 for values in axes.values()):
        return sweep
    groups = defaultdict(list)
    for cell in sweep.cells:
        groups[tuple(format_cli_value(cell.varied[name]) for name in axes)].append(cell)
    pooled_cells = [
        pool_cells(cells, {name: cells[0].varied[name] for name in axes})
        for cells in groups.values()
    ]
    return structs.replace(sweep, axes=axes, cells=pooled_cells)
