"""Write a file completely or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def open_atomic(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary binary file that replaces `path` when the block ends without an error.

    Concurrent writers do not interfere: the last to finish wins. Raises OSError.
    """
    temporary_path = path.with_name(f".ftql-{os.urandom(8).hex()}.part")
    file = temporary_path.open("xb")
    try:
        with file:
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
