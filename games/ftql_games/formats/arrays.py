"""NumPy's .npy and .npz: one table, one matrix, or an array per player."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import truncate_repr
from ftql_games.payoff_structure import PayoffStructure, convert_to_table, reject_structure
from ftql_games.table import TableGame, check_table_size

_MAX_CAUSE_LENGTH = 80


def read_npy(path: Path, structure: PayoffStructure | None) -> TableGame:
    with path.open("rb") as file, translate_library_errors("not a readable .npy file"):
        array = _read_array(file, path.stat().st_size, array_count=1)
    return TableGame(convert_to_table(array, structure))


def read_npz(path: Path, structure: PayoffStructure | None) -> TableGame:
    names = []
    arrays = []
    with (
        path.open("rb") as file,
        translate_library_errors("not a readable .npz file"),
        ZipFile(file) as archive,
    ):
        members = archive.infolist()
        for member in members:
            names.append(member.filename.removesuffix(".npy"))
            with translate_library_errors("not readable", f"array {truncate_repr(names[-1])}: "):
                arrays.append(_read_array(archive.open(member), member.file_size, len(members)))
                if arrays[-1].shape != arrays[0].shape:
                    raise GameError(f"its shape is {arrays[-1].shape}, not {arrays[0].shape}")
    if not arrays:
        raise GameError("the file holds no arrays")
    if len(arrays) == 1:
        return TableGame(convert_to_table(arrays[0], structure))
    reject_structure(structure)
    has_default_names = all(re.fullmatch(r"arr_\d+", name) for name in names)
    return TableGame(arrays, player_names=None if has_default_names else names)


def encode_npy(game: TableGame) -> bytes:
    file = io.BytesIO()
    np.save(file, game.table)
    return file.getvalue()


@contextmanager
def translate_library_errors(message: str, prefix: str = "") -> Iterator[None]:
    """Convert a binary decoder's errors to GameError(`message`), and prepend `prefix` to all."""
    try:
        yield
    except GameError as error:
        raise GameError(f"{prefix}{error}") from None
    except Exception as error:  # the decoders and their codecs share no narrower class
        raise GameError(f"{prefix}{message} ({str(error)[:_MAX_CAUSE_LENGTH]})") from None


def _read_array(file: IO[bytes], file_size: int, array_count: int) -> NDArray[Any]:
    """Validate the header of one of `array_count` arrays, and only then allocate and read it."""
    is_version_1 = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.kind not in "biuf":
        raise GameError(f"payoffs must be real numbers, not {dtype.name}")
    if array_count > 1 and len(shape) != array_count:
        raise GameError(
            f"{array_count} arrays, one per player, need {array_count} axes each, not {shape}"
        )
    actions = list(shape)
    if array_count == 1 and len(shape) - 1 in shape[:1] + shape[-1:]:
        actions.remove(len(shape) - 1)  # the players' axis
    check_table_size(actions)
    expected_size = prod(shape) * dtype.itemsize
    remaining_size = file_size - file.tell()
    if expected_size != remaining_size:
        raise GameError(
            f"the shape {shape} needs {expected_size:,} bytes, but there are {remaining_size:,}"
        )
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
