"""Cache keys and cache files. tests/integration/test_kernel_cache.py uses them across processes."""

import os

import pytest

from ftql_compiler._numba import disk_cache
from ftql_compiler._numba.loader import compute_kernel_key
from ftql_compiler.atomic_write import open_atomic

SOURCE = '''
import math
from typing import NamedTuple
from ftql_compiler.primitives import Lanes, inline
from ftql_compiler.state import State

SCALE = 2.0
total = object()

class Pair(NamedTuple):
    low: float
    high: float

class KernelState(State):
    total: Lanes
    rate: float

@inline
def compute_offset(value, bias=0.25):
    """Documentation."""
    return Pair(value, SCALE).high + math.pi + bias

def make_kernel(factor):
    def kernel(state, start_round, round_count):
        state.total += factor * compute_offset(state.rate)
    return kernel

kernel = make_kernel(3.0)
'''


def compute_source_key(source, filename="kernel.py"):
    namespace = {"__name__": "kernel_module"}
    exec(compile(source, filename, "exec"), namespace)
    return compute_kernel_key(namespace["kernel"], namespace["KernelState"], 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 2.0", "SCALE = 2.5"),
        ("make_kernel(3.0)", "make_kernel(4.0)"),
        ("bias=0.25", "bias=0.5"),
        ("+ bias", "- bias"),
        ("math.pi", "math.e"),
        ("    low: float\n    high: float", "    high: float\n    low: float"),
        ("rate: float", "rate: int"),
        ("    rate: float", "    padding: int\n    rate: float"),
    ],
)
def test_key_changes_with_anything_that_the_kernel_uses(old, new):
    assert compute_source_key(SOURCE.replace(old, new)) != compute_source_key(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 2.0", "\n\nUNUSED = 1\nSCALE = 2.0"),
        ("Documentation.", "Other words."),
        ("    rate: float", "    rate: float\n    unused: int"),
    ],
)
def test_key_ignores_other_edits_and_the_path(old, new):
    assert old in SOURCE
    assert compute_source_key(SOURCE.replace(old, new), "moved.py") == compute_source_key(SOURCE)


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return disk_cache.get_cache_directory()


def test_truncated_or_corrupt_entry_is_a_miss(cache_directory):
    disk_cache.write_entry("key", b"machine code")
    assert disk_cache.read_entry("key") == b"machine code"
    [path] = cache_directory.iterdir()
    content = path.read_bytes()
    truncations = [content[:size] for size in range(len(content))]
    for corrupt_content in (
        *truncations,
        bytes(len(content)),
        content[:12] + b"\xff" + content[13:],
    ):
        path.write_bytes(corrupt_content)
        assert disk_cache.read_entry("key") is None


def test_least_recently_used_entry_is_evicted(cache_directory, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_CACHE_BYTES", 2500)
    content = os.urandom(1000)  # incompressible
    for timestamp, key in enumerate(["first", "second"]):
        disk_cache.write_entry(key, content)
        os.utime(next(cache_directory.glob(f"{key}.*")), (timestamp, timestamp))
    disk_cache.read_entry("first")
    disk_cache.write_entry("third", content)
    remaining = [key for key in ("first", "second", "third") if disk_cache.read_entry(key)]
    assert remaining == ["first", "third"]


def test_failed_atomic_write_keeps_previous_content(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match="disk full"), open_atomic(path) as file:
        file.write(b"new")
        raise OSError("disk full")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"
