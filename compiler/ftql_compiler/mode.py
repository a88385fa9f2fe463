"""Whether kernels are compiled or interpreted, and the listeners for the start of compiling."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec

_is_interpreter_requested = ContextVar("is_interpreter_requested", default=False)
_compile_listeners: list[Callable[[], None]] = []


def is_environment_flag_set(name: str) -> bool:
    """Whether the environment variable `name` has a value other than 0."""
    return os.environ.get(name, "") not in ("", "0")


@cache
def _is_compiler_available() -> bool:
    return not is_environment_flag_set("NUMBA_DISABLE_JIT") and find_spec("numba") is not None


def is_interpreting() -> bool:
    """Whether layouts and programs that are created now are for the interpreter."""
    return _is_interpreter_requested.get() or not _is_compiler_available()


@contextmanager
def interpret_kernels() -> Iterator[None]:
    """Interpret the programs that this thread creates in the block, for as long as they live.

    Create their layouts in the block too, since the interpreter needs one lane per block.
    """
    with _is_interpreter_requested.set(True):
        yield


@contextmanager
def register_compile_listener(listener: Callable[[], None]) -> Iterator[None]:
    """Call `listener` once if a kernel has to be compiled, rather than loaded, in the block."""
    call_once = cache(listener)
    _compile_listeners.append(call_once)
    try:
        yield
    finally:
        _compile_listeners.remove(call_once)


def notify_compile_listeners() -> None:
    """Report that compiling starts."""
    for listener in _compile_listeners:
        listener()
