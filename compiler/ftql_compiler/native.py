"""Payoff functions with a C calling convention, which kernels call through `call_function`.

The signature is `status = function(ints, floats, source, output, scratch, lane_count)`: a pointer
to int64, four pointers to float64, and an integer. A status other than 0 reports a failure.
"""

import ctypes
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ftql_compiler.mode import is_interpreting
from ftql_compiler.views import view_memory
lazy from ftql_compiler._numba import loader

PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 5, ctypes.c_int64)


def get_function_address(function: Any) -> int:
    """The address of a ctypes function."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class NativeFunction:
    """A function that kernels and Python can call. It is also the annotation of a state's field.

    Create one with `compile_native_function` or `wrap_python_function`.
    """

    def __init__(self, body: Callable[..., int], is_compiled: bool) -> None:
        self.body = body
        self.is_compiled = is_compiled

    @cached_property
    def _c_function(self) -> Any:
        if self.is_compiled:
            return PROTOTYPE(loader.load_native_function(self.body).address)
        return PROTOTYPE(self.body)

    @cached_property
    def address(self) -> int:
        """The address of the C function. The first use loads or compiles it."""
        return get_function_address(self._c_function)

    def __call__(self, *arguments: NDArray[Any] | int) -> int:
        """Call the function with five C-contiguous arrays and `lane_count`; return its status."""
        arrays: tuple[Any, ...] = arguments[:-1]
        lane_count = arguments[-1]
        if self.is_compiled and is_interpreting():
            views = [view_memory(array, array.dtype.name) for array in arrays]
            with np.errstate(all="ignore"):
                return self.interpret(*views, lane_count)
        return int(self._c_function(*[array.ctypes.data for array in arrays], lane_count))

    def interpret(self, *arguments: Any) -> int:
        """Run the function as plain Python, on five `ArrayView`s and `lane_count`."""
        if self.is_compiled:
            return self.body(*arguments)
        *views, lane_count = arguments
        return self.body(*[view.array.ctypes.data for view in views], lane_count)


@cache
def compile_native_function(body: Callable[..., int]) -> NativeFunction:
    """Wrap `body`, which is compiled on first use and indexes its pointers as flat arrays."""
    return NativeFunction(body, is_compiled=True)


def wrap_python_function(callback: Callable[..., int]) -> NativeFunction:
    """Wrap `callback`, which receives each pointer as an integer address and must not raise."""
    return NativeFunction(callback, is_compiled=False)
