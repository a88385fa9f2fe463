"""Bounds-checked views of flat arrays, which stand for rows and pointers in the interpreter.

Floats and words are read as NumPy scalars, which follow IEEE 754 on division by zero and wrap on
overflow. Other integers are read as Python integers, and wrap when they are stored.
"""

from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray


class ArrayView:
    """A one-dimensional array. An index is an integer, or a float that holds one."""

    __slots__ = ("_items", "_size", "array")

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self._items: Any = array
        self._size = len(array)

    def __getitem__(self, index: float) -> Any:
        if not 0 <= index < self._size:
            raise self._build_index_error(index)
        return self._items[int(index)]

    def __setitem__(self, index: float, value: Any) -> None:
        if not 0 <= index < self._size:
            raise self._build_index_error(index)
        self._items[int(index)] = value

    def slice(self, start: int, count: int) -> ArrayView:
        """A view of `count` items from index `start`."""
        if not 0 <= start <= start + count <= self._size:
            raise IndexError(f"slice [{start}, {start + count}) exceeds size {self._size}")
        return type(self)(self.array[start : start + count])

    def _build_index_error(self, index: float) -> IndexError:
        return IndexError(f"index {index} is out of bounds for size {self._size}")


class _IntegerArrayView(ArrayView):
    __slots__ = ("_minimum", "_modulus")

    def __init__(self, array: NDArray[Any]) -> None:
        super().__init__(array)
        self._items = array.data
        self._minimum = int(np.iinfo(array.dtype).min)
        self._modulus = 1 << 8 * array.itemsize

    def __setitem__(self, index: float, value: Any) -> None:
        super().__setitem__(index, (int(value) - self._minimum) % self._modulus + self._minimum)


def view_memory(array: NDArray[Any], element: str) -> ArrayView:
    """View the memory from the first to the last item of `array` as a flat array of `element`."""
    if array.flags.c_contiguous:
        flat = array.reshape(-1)
    else:
        start, end = byte_bounds(array)
        flat = as_strided(array, ((end - start) // array.itemsize,), (array.itemsize,))
    view_class = ArrayView if element in ("float64", "uint64") else _IntegerArrayView
    return view_class(flat.view(element))
