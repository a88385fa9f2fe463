"""Compiled code on disk, in files named by a hash of everything that determines them.

The cache is only an optimization: a file that cannot be read or written is compiled again.
"""

import gzip
import os
import zlib
from contextlib import suppress
from pathlib import Path

from ftql_compiler.atomic_write import open_atomic

MAX_CACHE_BYTES = 256 * 2**20
_SUFFIX = ".kernel.gz"


def get_cache_directory() -> Path:
    """NUMBA_CACHE_DIR if it is set, or else the user's cache directory."""
    if directory := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(directory, "ftql")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ftql")


def read_entry(key: str) -> bytes | None:
    """The content stored under `key`; None if it is missing or fails gzip's checksum."""
    try:
        path = get_cache_directory() / f"{key}{_SUFFIX}"
        content = gzip.decompress(path.read_bytes())
    except OSError, EOFError, RuntimeError, zlib.error:  # RuntimeError: no home directory
        return None
    with suppress(OSError):
        os.utime(path)  # eviction removes the least recently used entries
    return content or None


def write_entry(key: str, content: bytes) -> None:
    """Store `content` under `key` if possible, and keep the cache within MAX_CACHE_BYTES."""
    with suppress(OSError, RuntimeError):
        directory = get_cache_directory()
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open_atomic(directory / f"{key}{_SUFFIX}") as file:
            file.write(gzip.compress(content, compresslevel=1))
        _evict_entries(directory)


def _evict_entries(directory: Path) -> None:
    statuses = {path: path.stat() for path in directory.glob(f"*{_SUFFIX}")}
    total_bytes = 0
    for path in sorted(statuses, key=lambda path: statuses[path].st_mtime, reverse=True):
        total_bytes += statuses[path].st_size
        if total_bytes > MAX_CACHE_BYTES:
            path.unlink(missing_ok=True)
