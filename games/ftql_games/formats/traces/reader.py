"""Open a trace file, and select its format."""

import gzip
import zlib
from pathlib import Path

from ftql_games.errors import GameError
from ftql_games.formats import WORKBOOK_SUFFIXES, add_path_context
from ftql_games.formats.spreadsheet.delimited import read_delimited_grid
from ftql_games.formats.spreadsheet.workbook import read_workbook_grid
from ftql_games.formats.traces.k7 import read_k7
from ftql_games.formats.traces.layouts import read_trace_grid
from ftql_games.wireless.trace import Trace

MAX_TRACE_BYTES = 64_000_000  # after decompression


def expand_home_directory(filename: str) -> Path:
    """Expand a leading "~/", which a config file keeps, as some shells do after "file="."""
    return Path(filename).expanduser() if filename.startswith("~/") else Path(filename)


def read_trace(path: Path, receiver: int | None = None, column: str | None = None) -> Trace:
    """Read a trace from delimited text or k7, either of them gzipped or not, or from a workbook.

    Args:
        path: The file. It is gzipped if its suffix is .gz, and k7 if it starts with JSON.
        receiver: In a trace of links, the node whose senders are the devices.
        column: The heading of the values, in a table with a row per channel.

    Raises:
        GameError: The file is missing, invalid or ambiguous.
    """
    with add_path_context(path):
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            grid = read_workbook_grid(path, None)
        else:
            text = _read_text(path)
            if text.lstrip().startswith("{"):
                return read_k7(text, path.name, receiver, column)
            grid = read_delimited_grid(text, expects_pairs=False)
        return read_trace_grid(grid, path.name, receiver, column)


def _read_text(path: Path) -> str:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_TRACE_BYTES + 1)
    except (EOFError, zlib.error) as error:
        raise GameError(f"the gzip data is corrupt: {error}") from None
    if len(content) > MAX_TRACE_BYTES:
        raise GameError(f"a trace has at most {MAX_TRACE_BYTES:,} bytes, after decompression")
    return content.decode("utf-8-sig")
