"""The primitives of the kernel language.

A `Lanes` value holds one float per replica, so a kernel reads as if it served one replica.
Compiled, it is a SIMD vector. Each operation is one IEEE 754 operation per lane, with no
reassociation and no implicit FMA contraction, so a replica's result does not depend on the other
lanes or on the processor. A `Mask` cannot be the condition of an `if`: use `where` or `any_lane`.

The interpreter runs the bodies below, on NumPy scalars. `_numba.lanes` emits their machine code.
"""

import math
import struct
from collections.abc import Callable
from typing import Any, cast

import numpy as np

type Lanes = float
type Words = int  # unsigned 64-bit integers, which wrap around
type Mask = bool

_WORD_MODULUS = 2**64
_FLOAT_FORMAT = struct.Struct("d")
_WORD_FORMAT = struct.Struct("Q")


def inline[Helper: Callable[..., Any]](helper: Helper) -> Helper:
    """Let kernels call `helper`, and compile it into each caller."""
    vars(helper)["is_inlined"] = True
    return helper


def noinline[Helper: Callable[..., Any]](helper: Helper) -> Helper:
    """Let kernels call `helper`, which runs rarely and is not forced into its callers."""
    vars(helper)["is_inlined"] = False
    return helper


def where[Value: (Lanes, Words)](mask: Mask, if_true: Value, if_false: Value) -> Value:
    """Select `if_true` in the lanes where `mask` is set, and `if_false` in the others."""
    selected = if_true if mask else if_false
    is_word = type(if_true) is np.uint64 or type(if_false) is np.uint64
    return cast("Value", as_word(int(selected)) if is_word else np.float64(selected))


def any_lane(mask: Mask) -> bool:
    """Whether any lane is set. Code under this condition must leave the other lanes unchanged."""
    return bool(mask)


def to_integer(value: Lanes) -> int:
    """Truncate the first lane to an integer, which can then control a loop or index an array."""
    return int(value)


def unlikely(condition: int) -> bool:
    """Return `condition`, and tell the optimizer that it is usually false."""
    return bool(condition)


def floor(value: Lanes) -> Lanes:
    """Round toward negative infinity."""
    return np.float64(np.floor(float(value)))


def sqrt(value: Lanes) -> Lanes:
    """The square root; NaN for a negative `value`."""
    return np.float64(np.sqrt(float(value)))


def fma(factor: Lanes, multiplier: Lanes, addend: Lanes) -> Lanes:
    """factor × multiplier + addend, rounded once."""
    try:
        return np.float64(math.fma(factor, multiplier, addend))
    except ValueError:
        return np.float64(math.nan)
    except OverflowError:  # the exact result is beyond the largest float
        return np.float64(float(factor) * float(multiplier) * math.inf)


def as_word(number: int) -> Words:
    """Convert an integer to a word, modulo 2^64."""
    return cast("Words", np.uint64(int(number) % _WORD_MODULUS))


def to_bits(value: Lanes) -> Words:
    """The IEEE 754 encoding of `value`."""
    return cast("Words", np.uint64(_WORD_FORMAT.unpack(_FLOAT_FORMAT.pack(value))[0]))


def from_bits(bits: Words) -> Lanes:
    """The float whose IEEE 754 encoding is `bits`."""
    return np.float64(_FLOAT_FORMAT.unpack(_WORD_FORMAT.pack(bits))[0])


def slice_rows[RowsView](rows: RowsView, start: int, count: int) -> RowsView:
    """The `count` rows of `rows` from index `start`."""
    return cast("RowsView", cast("Any", rows).slice(start, count))


def call_function(function: Any, arguments: tuple[Any, ...]) -> int:
    """Call a `NativeFunction` field and return its status. Rows are passed as pointers."""
    return int(function(*arguments))
