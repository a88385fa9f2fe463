"""The checkpoint file of an unfinished sweep, and the checks made before it is resumed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from ftql.config.classes import CLASS_SETTINGS, is_import_path
from ftql.storage.files import (
    CHECKPOINT_FILENAME,
    SWEEP_FILENAME,
    check_directory_unused,
    lock_directory,
)
from ftql.sweeps.cell import Cell
from ftql.sweeps.data import SweepData
from ftql.sweeps.directory import read_sweep_if_present, write_sweep
from ftql.sweeps.rows import format_cli_value
from ftql_protocol.errors import InputError, RunError

_MAX_VALUE_LENGTH = 60
# These may differ, as when a game file has moved, if the games' fingerprint is the same.
_FINGERPRINTED_SETTINGS = {"game", "game_params"}


class SweepCheckpoint:
    """The finished `cells` by index. With a `file`, each is also appended to it as a JSON line."""

    def __init__(self, cells: Mapping[int, Cell], file: IO[bytes] | None = None) -> None:
        self.cells = dict(cells)
        self._file = file

    def add(self, index: int, cell: Cell) -> None:
        """Record the measures of cell `index`."""
        self.cells[index] = cell
        if self._file is None:
            return
        try:
            self._file.write(msgspec.json.encode((index, cell)) + b"\n")
        except OSError as error:
            raise RunError(f"cannot write {self._file.name}: {error.strerror}") from None


@contextmanager
def open_checkpoint(
    directory: Path, metadata: SweepData, *, resume: bool
) -> Iterator[SweepCheckpoint]:
    """Lock `directory` for a sweep. The checkpoint file is removed if the block succeeds.

    Args:
        directory: The output directory.
        metadata: The sweep that is about to run, with no cells.
        resume: Whether to continue a stored sweep, which must match `metadata`.
    """
    path = directory / CHECKPOINT_FILENAME
    with lock_directory(directory):
        stored = read_sweep_if_present(directory) if resume else None
        if stored is None:
            check_directory_unused(directory, can_resume=(directory / SWEEP_FILENAME).exists())
            write_sweep(metadata, directory)
        elif mismatch := _describe_mismatch(stored, metadata):
            raise InputError(f"cannot resume {directory}: {mismatch}")
        if stored and stored.cells:
            yield SweepCheckpoint(dict(enumerate(stored.cells)))
        else:
            try:
                file = path.open("a+b", buffering=0)
            except OSError as error:
                raise InputError(f"cannot write to {directory}: {error.strerror}") from None
            with file:
                yield SweepCheckpoint(_recover_cells(file), file)
        path.unlink(missing_ok=True)


def reject_import_paths(stored: SweepData) -> None:
    """Raise InputError if using the stored settings would import a `module:name`."""
    for name in ("game", *CLASS_SETTINGS):
        if is_import_path(format_cli_value([stored.settings.get(name), stored.axes.get(name)])):
            raise InputError(
                f"the stored {name} is an import path, which is never loaded from a file:"
                " specify `vary` and the sweep's other options again"
            )


def _describe_mismatch(stored: SweepData, current: SweepData) -> str | None:
    if list(stored.axes) != list(current.axes):
        return f"it varies {' then '.join(stored.axes)}, not {' then '.join(current.axes)}"
    stored_values = stored.settings | stored.axes
    current_values = current.settings | current.axes
    for name in sorted((stored_values.keys() | current_values.keys()) - _FINGERPRINTED_SETTINGS):
        if stored_values.get(name) != current_values.get(name):
            return (
                f"it began with {name} {_format_setting(stored_values, name)},"
                f" not {_format_setting(current_values, name)}"
            )
    if stored.fingerprint != current.fingerprint:
        return "the game's payoffs differ from those that the sweep began with"
    return None


def _format_setting(values: Mapping[str, Any], name: str) -> str:
    text = format_cli_value(values.get(name, "at its default"))
    if len(text) <= _MAX_VALUE_LENGTH:
        return text
    kept_length = _MAX_VALUE_LENGTH // 2
    return f"{text[:kept_length]}...{text[-kept_length:]}"


def _recover_cells(file: IO[bytes]) -> dict[int, Cell]:
    """Truncate a partial last line and skip corrupt lines, so that those cells run again."""
    file.seek(0)
    *lines, partial_line = file.read().split(b"\n")
    file.truncate(file.tell() - len(partial_line))
    cells = {}
    for line in lines:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            index, cell = msgspec.json.decode(line, type=tuple[int, Cell])
            cells[index] = cell
    return cells
