"""Get a function's machine code from the disk cache, or compile it. Only a miss imports numba."""

import hashlib
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import llvmlite

from ftql_compiler._numba import disk_cache, linker
from ftql_compiler._numba.fingerprint import compute_fingerprint
from ftql_compiler.fields import Field, get_field_layout
from ftql_compiler.mode import notify_compile_listeners
lazy from ftql_compiler._numba import frontend

_KEY_LENGTH = 32
_lock = threading.RLock()
_loaded_functions: dict[str, MachineCode] = {}


@dataclass(frozen=True)
class MachineCode:
    """A C function in this process, with the optimized LLVM IR that loop fusion inlines."""

    symbol: str
    address: int
    source: str


@cache
def _hash_toolchain() -> bytes:
    """Hash the backend's source, the versions of its tools and the target processor."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    tools = (sys.implementation.cache_tag, version("numba"), llvmlite.__version__)
    return hashlib.sha256(b"".join(sources) + repr((tools, linker.get_target())).encode()).digest()


def compute_key(description: object) -> str:
    """The cache key of the function that `description` determines."""
    return hashlib.sha256(_hash_toolchain() + repr(description).encode()).hexdigest()[:_KEY_LENGTH]


def load_function(
    key: str, generate_sources: Callable[[str], Sequence[str]], is_fused_loop: bool = False
) -> MachineCode:
    """Load the function with `key`.

    On a cache miss, `generate_sources(symbol)` returns the LLVM IR modules that define it.
    """
    symbol = f"ftql_{key}"
    with _lock:
        if key not in _loaded_functions:
            entry = disk_cache.read_entry(key)
            if entry is None:
                notify_compile_listeners()
                sources = generate_sources(symbol)
                # Dispose of the module now. The cycle collector may free its LLVM context first,
                # and then crashes.
                with linker.optimize_modules(sources, symbol, is_fused_loop) as module:
                    source_text = str(module).encode()
                    entry = source_text + b"\0" + linker.emit_object_code(module, is_fused_loop)
                disk_cache.write_entry(key, entry)
            source, _, object_code = entry.partition(b"\0")
            address = linker.load_library(object_code, symbol)[symbol]
            _loaded_functions[key] = MachineCode(symbol, address, source.decode())
        return _loaded_functions[key]


def _get_used_fields(kernel: Any, state_class: Any, lane_count: int) -> tuple[Field, ...]:
    fields, _ = get_field_layout(state_class, lane_count)
    names = compute_fingerprint(kernel).names
    return tuple(field for field in fields.values() if field.name in names)


def compute_kernel_key(kernel: Any, state_class: Any, lane_count: int) -> str:
    """The cache key of `kernel`. Fields that it does not name have no effect on it."""
    fields = _get_used_fields(kernel, state_class, lane_count)
    return compute_key((compute_fingerprint(kernel).digest, fields, lane_count))


@cache
def load_kernel(kernel: Any, state_class: Any, lane_count: int) -> MachineCode:
    """Load `kernel` for blocks of `state_class` with `lane_count` lanes."""
    fields = _get_used_fields(kernel, state_class, lane_count)
    return load_function(
        compute_kernel_key(kernel, state_class, lane_count),
        lambda symbol: frontend.translate_kernel(kernel, fields, lane_count, symbol),
    )


def compute_native_function_key(body: Any) -> str:
    """The cache key of the body of a `NativeFunction`."""
    return compute_key(compute_fingerprint(body).digest)


@cache
def load_native_function(body: Any) -> MachineCode:
    """Load the body of a `NativeFunction`."""
    return load_function(
        compute_native_function_key(body),
        lambda symbol: frontend.translate_native_function(body, symbol),
    )
