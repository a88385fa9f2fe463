"""The stored form of a sweep: sweep.json and cells.csv. See docs/sweeps.md."""

from itertools import islice, product
from pathlib import Path

import msgspec

from ftql.config.migration import migrate_version_1_settings
from ftql.storage.curves import read_curves, write_curves
from ftql.storage.files import (
    CELLS_FILENAME,
    SWEEP_FILENAME,
    read_json,
    save_transaction,
    write_csv,
    write_json,
)
from ftql.sweeps.data import SweepData
from ftql_protocol.errors import InputError

SWEEP_VERSION = 2


def write_sweep(sweep: SweepData, directory: Path) -> None:
    """Write to a locked directory. The JSON file is last, so one with cells marks completion."""
    if not sweep.cells:
        write_json(directory / SWEEP_FILENAME, SWEEP_VERSION, sweep.to_dict())
        return
    with save_transaction(directory, sweep):
        write_csv(directory / CELLS_FILENAME, sweep.rows())
        write_curves(directory, [cell.curves for cell in sweep.cells], sweep.curve_rows())
        write_json(directory / SWEEP_FILENAME, SWEEP_VERSION, sweep.to_dict())


def read_sweep(directory: Path) -> SweepData:
    """Read a sweep, which has no cells if it is unfinished."""
    path = directory / SWEEP_FILENAME
    values = read_json(path, SWEEP_VERSION)
    try:
        cells = [
            {**cell, "varied": {name: cell[name] for name in values["axes"]}}
            for cell in values["cells"]
        ]
        sweep = msgspec.convert(values | {"cells": cells}, SweepData)
        _check_cell_order(sweep)
    except KeyError as error:
        raise InputError(f"{path} is corrupt: {error} is missing") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is corrupt: {error}") from None
    if values["version"] == 1:
        settings = migrate_version_1_settings(sweep.settings, sweep.axes.get("learner"))
        sweep = msgspec.structs.replace(sweep, settings=settings)
    if not sweep.cells:
        return sweep
    pairs = zip(sweep.cells, read_curves(directory, len(sweep.cells)), strict=True)
    cells_with_curves = [msgspec.structs.replace(cell, curves=curves) for cell, curves in pairs]
    return msgspec.structs.replace(sweep, cells=cells_with_curves)


def read_sweep_if_present(directory: Path) -> SweepData | None:
    """Read a finished or unfinished sweep, or return None if `directory` has none."""
    return read_sweep(directory) if (directory / SWEEP_FILENAME).exists() else None


def read_finished_sweep(directory: Path) -> SweepData:
    """Read a sweep, and raise InputError if it is unfinished."""
    sweep = read_sweep(directory)
    if not sweep.cells:
        raise InputError(f"the sweep in {directory} is unfinished: run it again with `resume`")
    return sweep


def _check_cell_order(sweep: SweepData) -> None:
    # One extra element detects missing cells without expanding a huge product.
    expected = list(islice(product(*sweep.axes.values()), len(sweep.cells) + 1))
    if sweep.cells and [tuple(cell.varied.values()) for cell in sweep.cells] != expected:
        raise ValueError("its cells are not the product of its axes")
