"""Output directories and their locks; atomic, versioned JSON; CSV that spreadsheets open safely."""

import csv
import fcntl
import io
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from ftql_compiler.atomic_write import open_atomic
from ftql_protocol.errors import InputError, RunError
lazy from ftql_games.formats import escape_formula

CONFIG_FILENAME = "config.toml"
RESULT_FILENAME = "result.json"
JOURNAL_FILENAME = "journal.bin"
REWARDS_FILENAME = "rewards.bin"
STRATEGIES_FILENAME = "strategies.csv"
HISTORY_FILENAME = "history.npz"
CURVES_FILENAME = "curves.json"
CURVE_ROWS_FILENAME = "curves.csv"
GAME_FILENAME = "game.json"
LARGE_GAME_FILENAME = "game.npy"
SWEEP_FILENAME = "sweep.json"
CELLS_FILENAME = "cells.csv"
CHECKPOINT_FILENAME = "cells.jsonl"
PLAN_FILENAME = "plan.json"
WIDTHS_FILENAME = "widths.csv"
_LOCK_FILENAME = ".ftql.lock"
# The game files are absent, since they may be the user's input; `run_directory` checks them.
_OUTPUT_FILENAMES = (
    CONFIG_FILENAME,
    RESULT_FILENAME,
    JOURNAL_FILENAME,
    REWARDS_FILENAME,
    SWEEP_FILENAME,
    CELLS_FILENAME,
    CHECKPOINT_FILENAME,
    PLAN_FILENAME,
    WIDTHS_FILENAME,
    STRATEGIES_FILENAME,
    HISTORY_FILENAME,
    CURVES_FILENAME,
    CURVE_ROWS_FILENAME,
)


class SaveError(RunError):
    """The computation finished but could not be saved. `result` holds it, to save elsewhere."""

    result: Any = None


def parse_directory_path(value: object, name: str = "the directory") -> Path:
    """Validate a user's path to a directory, which need not exist. Errors call it `name`."""
    if not (isinstance(value, str | os.PathLike) and os.fspath(value).strip()):
        raise InputError(f"{name} must be a path, not {reprlib.repr(value)}")
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            Path(value).stat()
    except (OSError, ValueError) as error:
        raise InputError(f"{name} cannot be used: {error}") from None
    return Path(value)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and exclude other writers. The kernel releases the lock on exit."""
    path = directory / _LOCK_FILENAME
    try:
        directory.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise InputError(f"cannot write to {directory}: {error.strerror}") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The previous holder may have unlinked the file after it was opened here.
            is_locked = os.path.samestat(os.fstat(file.fileno()), path.stat())
        except BlockingIOError, FileNotFoundError:
            is_locked = False
        except OSError as error:
            raise InputError(f"cannot lock {directory}: {error.strerror}") from None
        if not is_locked:
            raise InputError(f"another ftql process is using {directory}")
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def check_directory_unused(directory: Path, *, can_resume: bool = False) -> None:
    """Raise InputError if `directory` holds output. With `can_resume`, it suggests resuming."""
    for filename in _OUTPUT_FILENAMES:
        if (directory / filename).exists():
            resume_hint = ", or use `resume`" if can_resume else ""
            raise InputError(
                f"{directory} already holds {filename}: choose another directory{resume_hint}"
            )


@contextmanager
def reserve_directory(directory: Path) -> Iterator[None]:
    """Lock a directory that holds no output yet. Enter it before the computation starts."""
    with lock_directory(directory):
        check_directory_unused(directory)
        yield


@contextmanager
def save_transaction(directory: Path, result: object) -> Iterator[None]:
    """Write several files to a locked directory, so that a failed save can be retried.

    On failure the output files that the block created are removed, and a write error becomes a
    SaveError that carries `result`.
    """
    filenames = (*_OUTPUT_FILENAMES, GAME_FILENAME, LARGE_GAME_FILENAME)
    paths = [directory / filename for filename in filenames]
    new_paths = [path for path in paths if not os.path.lexists(path)]
    try:
        yield
    except BaseException as error:
        for path in new_paths:
            with suppress(OSError):
                path.unlink()
        if not isinstance(error, RunError):
            raise
        save_error = SaveError(str(error))
        save_error.result = result
        raise save_error from None


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Write a binary file atomically, raising RunError on failure."""
    try:
        with open_atomic(path) as file:
            yield file
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from None


def encode_json(values: Mapping[str, Any]) -> bytes:
    """Encode `values`, converting one NumPy array at a time."""
    return msgspec.json.encode(values, enc_hook=lambda array: array.tolist())


def write_json(path: Path, version: int, values: Mapping[str, Any]) -> None:
    """Write `values` as a JSON object, with the key "version" first."""
    with open_output(path) as file:
        file.write(encode_json({"version": version, **values}))


def read_json(path: Path, max_version: int) -> dict[str, Any]:
    """Read a JSON object whose key "version" is from 1 to `max_version`."""
    try:
        values = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is corrupt: {error}") from None
    version = values.get("version")
    if version not in range(1, max_version + 1):
        raise InputError(f"{path} has version {version!r}; this ftql reads up to {max_version}")
    return values


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows under a header of the first row's keys. No text is evaluated as a formula."""
    with open_output(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        writer = csv.writer(text)
        for index, row in enumerate(rows):
            if index == 0:
                writer.writerow(map(escape_formula, row))
            writer.writerow(
                [escape_formula(cell) if isinstance(cell, str) else cell for cell in row.values()]
            )
        text.detach()  # flushes, and leaves `file` open for the atomic rename
