"""The stored curves of a run or a sweep: curves.json to read back, and curves.csv for users."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ftql.evaluation.curves import Curve
from ftql.storage.files import (
    CURVE_ROWS_FILENAME,
    CURVES_FILENAME,
    read_json,
    write_csv,
    write_json,
)
from ftql_protocol.errors import InputError

CURVES_VERSION = 1


def write_curves(
    directory: Path, runs: Sequence[Mapping[str, Curve]], rows: Iterable[Mapping[str, Any]]
) -> None:
    """Write the curves of `runs`, which are one run or a sweep's cells, if there are any."""
    if any(runs):
        write_csv(directory / CURVE_ROWS_FILENAME, rows)
        write_json(directory / CURVES_FILENAME, CURVES_VERSION, {"runs": list(map(dict, runs))})


def read_curves(directory: Path, run_count: int) -> list[dict[str, Curve]]:
    """Read the curves of `run_count` runs. Each has none if the file is missing."""
    path = directory / CURVES_FILENAME
    if not path.exists():
        return [{} for _ in range(run_count)]
    try:
        runs = msgspec.convert(read_json(path, CURVES_VERSION).get("runs"), list[dict[str, Curve]])
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is corrupt: {error}") from None
    if len(runs) != run_count:
        raise InputError(f"{path} is corrupt: it has {len(runs)} runs, expected {run_count}")
    return runs
