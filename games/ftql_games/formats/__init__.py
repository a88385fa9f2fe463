"""Read and write game files. The suffix selects the format."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from ftql_compiler.atomic_write import open_atomic
from ftql_games.errors import GameError
from ftql_games.formats import arrays, gam, gamut, json_toml, nfg
from ftql_games.formats.spreadsheet import profiles
from ftql_games.formats.spreadsheet.cells import escape_formula
from ftql_games.formats.spreadsheet.delimited import read_delimited_grid
from ftql_games.formats.spreadsheet.reader import read_spreadsheet
from ftql_games.formats.spreadsheet.workbook import read_workbook_grid
from ftql_games.game import Game
from ftql_games.payoff_structure import PayoffStructure, validate_structure
from ftql_games.table import TableGame

__all__ = ["SUFFIXES", "WRITABLE_SUFFIXES", "escape_formula", "read_game", "write_game"]

# Parsing holds every token as a Python object, so these two limits bound the memory.
MAX_TEXT_BYTES = 400_000_000
MAX_TEXT_TOKENS = 30_000_000

_TOKEN = re.compile(r"[\w.]+")

_TEXT_READERS: dict[str, Callable[[str, PayoffStructure | None], Game]] = {
    ".nfg": nfg.read_nfg,
    ".gam": gam.read_gam,
    ".game": gamut.read_gamut,
    ".json": json_toml.read_json,
    ".toml": json_toml.read_toml,
}
_DELIMITED_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ARRAY_READERS = {".npy": arrays.read_npy, ".npz": arrays.read_npz}
_ENCODERS: dict[str, Callable[[TableGame], str | bytes]] = {
    ".nfg": nfg.format_nfg,
    ".json": json_toml.format_json,
    ".csv": partial(profiles.format_profiles, separator=","),
    ".tsv": partial(profiles.format_profiles, separator="\t"),
    ".npy": arrays.encode_npy,
}
_CONVERSION_HINTS = {
    ".efg": "this is a Gambit extensive-form game; export its normal form as .nfg, in Gambit or"
    " with pygambit's Game.to_nfg",
    ".gz": "a game file cannot be gzipped; for a trace, use the game trace with `game_params.file`",
    ".k7": "this is a trace; use the game trace with `game_params.file=PATH`",
    ".mat": "this is a MATLAB file; save the payoffs as .csv with writematrix",
    ".pkl": "this is a pickle, which can run code; save the payoffs as .npy with numpy.save",
    ".py": "this is Python source; specify an object in it as module:name, without .py",
}
SUFFIXES = (*_TEXT_READERS, *_DELIMITED_SUFFIXES, *WORKBOOK_SUFFIXES, *_ARRAY_READERS)
WRITABLE_SUFFIXES = tuple(_ENCODERS)


def read_game(
    path: str | Path,
    payoffs: PayoffStructure | None = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> Game:
    """Read a game file.

    Args:
        path: A file whose suffix is one of SUFFIXES.
        payoffs: How the numbers map to players, where the file does not determine it.
        header: Whether the first row of a spreadsheet's matrix holds labels. It is inferred
            by default.
        sheet: The name of the worksheet, if a workbook has several.

    Raises:
        GameError: The file is missing, invalid or ambiguous.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    with add_path_context(path):
        validate_structure(payoffs)
        if path.is_dir():
            raise GameError("this is a directory, not a game file")
        if suffix not in SUFFIXES:
            generic_hint = f"unknown file type; save the game as one of {', '.join(SUFFIXES)}"
            raise GameError(_CONVERSION_HINTS.get(suffix, generic_hint))
        if sheet is not None and suffix not in WORKBOOK_SUFFIXES:
            raise GameError("`game_params.sheet` applies only to workbooks")
        game: Game
        if suffix in WORKBOOK_SUFFIXES:
            game = read_spreadsheet(read_workbook_grid(path, sheet), payoffs, header)
        elif suffix in _DELIMITED_SUFFIXES:
            grid = read_delimited_grid(_read_text(path), payoffs in (None, "pair-per-cell"))
            game = read_spreadsheet(grid, payoffs, header)
        elif header is not None:
            raise GameError("`game_params.header` applies only to spreadsheets")
        elif suffix in _ARRAY_READERS:
            game = _ARRAY_READERS[suffix](path, payoffs)
        else:
            game = _TEXT_READERS[suffix](_read_text(path), payoffs)
    game.title = game.title or path.stem
    return game


def write_game(game: TableGame, path: str | Path) -> None:
    """Write `game` atomically, in the format of the suffix, one of WRITABLE_SUFFIXES."""
    path = Path(path)
    with add_path_context(path):
        if path.suffix.lower() not in _ENCODERS:
            raise GameError(f"cannot write this file type; use one of {', '.join(_ENCODERS)}")
        if path.suffix.lower() not in _ARRAY_READERS and game.table.size > MAX_TEXT_TOKENS:
            raise GameError(f"a text file has at most {MAX_TEXT_TOKENS:,} numbers; use .npy")
        content = _ENCODERS[path.suffix.lower()](game)
        if isinstance(content, str):  # never write a file that `read_game` would refuse
            _check_token_count(content)
            content = content.encode()
            _check_text_size(len(content))
        with open_atomic(path) as file:
            file.write(content)


def _read_text(path: Path) -> str:
    _check_text_size(path.stat().st_size)
    text = path.read_bytes().decode("utf-8-sig")
    if not text.strip():
        raise GameError("the file is empty")
    _check_token_count(text)
    return text


def _check_text_size(byte_count: int) -> None:
    if byte_count > MAX_TEXT_BYTES:
        raise GameError(f"a text file has at most {MAX_TEXT_BYTES:,} bytes; use .npy")


def _check_token_count(text: str) -> None:
    may_exceed_limit = len(text) > 2 * MAX_TEXT_TOKENS
    if may_exceed_limit and next(islice(_TOKEN.finditer(text), MAX_TEXT_TOKENS, None), None):
        raise GameError(f"a text file has at most {MAX_TEXT_TOKENS:,} numbers and words; use .npy")


@contextmanager
def add_path_context(path: Path) -> Iterator[None]:
    """Convert errors to a one-line GameError that starts with `path`."""
    try:
        yield
    except (GameError, UnicodeEncodeError) as error:
        raise GameError(f"{path}: {' '.join(str(error).splitlines())}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GameError(f"{path}: line {line}: not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise GameError(f"{path}: {error.strerror or error}") from None
