"""The memory that kernels work on: named fields, with replicas on the last axis.

Replicas are divided into blocks of `Layout.lane_count`. A `State` subclass declares its fields by
annotation. Python sets them, and a kernel sees one block of them under the same attribute names.
"""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ftql_compiler.errors import KernelError
from ftql_compiler.fields import (
    CACHE_LINE_SLOTS,
    MAX_LANE_COUNT,
    SLOT_BYTES,
    Field,
    FieldKind,
    Storage,
    get_field_layout,
)
from ftql_compiler.mode import is_interpreting
from ftql_compiler.native import NativeFunction as NativeFunction
from ftql_compiler.primitives import Lanes

_MIN_VECTORIZED_REPLICA_COUNT = 4
_STATE_ATTRIBUTES = ("layout", "state_class", "interpreter_views")

# Arrays for Python code; these two are not field kinds.
type FloatArray = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]

# Arrays that all blocks share. A kernel indexes them as flat C arrays.
type LookupTable = NDArray[np.float64]  # takes lanes as an index, and gives lanes
type WordTable = NDArray[np.uint64]
type IntArray = NDArray[np.int64]
type ByteArray = NDArray[np.uint8]
type FloatPointer = NDArray[np.float64]
type ConstantIntArray = NDArray[np.int64]  # never written; a fused loop compiles its values in

type BlockIntArray = NDArray[np.int64]  # a kernel sees its block's item of the first axis, flat

type MutableInt = int  # unlike an `int` field, it may change, and is never compiled in


@dataclass(frozen=True)
class Layout:
    """How many replicas there are, and how many of them a kernel advances at once."""

    replica_count: int = 1
    lane_count: int = 1

    @classmethod
    def from_replica_count(cls, replica_count: int, lane_count: int = MAX_LANE_COUNT) -> Self:
        """Use `lane_count` lanes, or one lane for few replicas and for the interpreter."""
        if replica_count < _MIN_VECTORIZED_REPLICA_COUNT or is_interpreting():
            return cls(replica_count, 1)
        return cls(replica_count, lane_count)

    @cached_property
    def block_count(self) -> int:
        """The number of blocks. The last one may have unused lanes."""
        return ceil(self.replica_count / self.lane_count)

    def allocate_rows(self, count: int, fill: ArrayLike | None = None) -> Rows:
        """Allocate `count` floats per replica: zeros, or `fill` broadcast to (count,)."""
        memory, address = _allocate_aligned(self.block_count * count * self.lane_count)
        array = memory.reshape(self.block_count, count, self.lane_count)
        if isinstance(fill, float):
            memory.fill(fill)
        elif fill is not None:
            array[:] = np.asarray(fill).reshape(-1, 1)
        return Rows(self, array, array, 0, address)

    def allocate_scratch(self, count: int) -> Scratch:
        """Allocate `count` floats for each block."""
        return self.allocate_rows(ceil(count / self.lane_count))


@dataclass(eq=False)
class Rows:
    """A vector per replica. A kernel indexes it by an integer, or by each lane's own index."""

    layout: Layout
    array: FloatArray  # (block, row, lane)
    base_array: FloatArray  # the allocation of which `array` is a slice
    start: int  # the index in `base_array` of the first row
    base_address: int

    def __getitem__(self, row: int | Lanes) -> Lanes:
        """Read a row. Outside a kernel, this reads replica 0."""
        return float(self.array[0, int(row), 0])

    def __setitem__(self, row: int | Lanes, value: Lanes) -> None:
        """Write a row. Outside a kernel, this writes replica 0."""
        self.array[0, int(row), 0] = value

    def __len__(self) -> int:
        return int(self.array.shape[1])

    @property
    def address(self) -> int:
        """The address of the first row in block 0."""
        return int(self.base_address + self.start * self.layout.lane_count * SLOT_BYTES)

    @cached_property
    def addresses(self) -> IntArray:
        """The address of the first row in each block."""
        return compute_block_addresses(self.base_array, self.address)

    @property
    def block_stride(self) -> int:
        """The number of floats from one block's first row to the next block's."""
        return self.array.strides[0] // SLOT_BYTES

    def get_base_rows(self) -> Rows:
        """All the rows of `base_array`."""
        return Rows(self.layout, self.base_array, self.base_array, 0, self.base_address)

    def slice(self, start: int, count: int) -> Rows:
        """A view of `count` rows from index `start`."""
        array = self.array[:, start : start + count]
        return Rows(self.layout, array, self.base_array, self.start + start, self.base_address)

    def read(self) -> FloatArray:
        """A copy with the shape (replica_count, row_count)."""
        by_replica = np.array(self.array.transpose(0, 2, 1), order="C")
        return by_replica.reshape(-1, len(self))[: self.layout.replica_count]

    def write(self, values: ArrayLike) -> None:
        """Store `values`, broadcast to the shape (replica_count, row_count)."""
        block_count, row_count, lane_count = self.array.shape
        by_replica = self.array.transpose(0, 2, 1).reshape(block_count * lane_count, row_count)
        by_replica[: self.layout.replica_count] = values
        self.array[:] = by_replica.reshape(block_count, lane_count, row_count).transpose(0, 2, 1)


type DynamicRows = Rows  # rarely accessed; a fused loop neither copies them nor fixes their count
type Scratch = Rows  # memory of each block, which a kernel sees as single numbers


class State:
    """Named fields for a kernel. A subclass inherits its base's fields; all start at zero.

    `FieldKind` lists the annotations that a field can have. In Python, an attribute holds the
    value that was last set; `read` returns what kernels have stored since.
    """

    def __init__(self, layout: Layout, **values: Any) -> None:
        self.layout = layout
        self.state_class = cast("type", type(self))  # mypy rejects type[State] as a cache key
        self.interpreter_views: dict[int, Any] = {}  # by block
        self._fields, slot_count = get_field_layout(self.state_class, layout.lane_count)
        memory, address = _allocate_aligned(layout.block_count * slot_count)
        self._float_slots = memory.reshape(layout.block_count, slot_count)
        # Item i is slot i of every block. With one block it is a scalar, which is faster to store.
        self._float_columns = memory if layout.block_count == 1 else self._float_slots.T
        self._int_columns = self._float_columns.view(np.int64)
        self._addresses = compute_block_addresses(self._float_slots, address)
        self._functions: dict[str, NativeFunction] = {}
        for name, value in values.items():
            self.set(name, value)

    def __init_subclass__(cls) -> None:
        fields, _ = get_field_layout(cast("type", cls), 1)
        for name in fields:
            if name in _STATE_ATTRIBUTES or hasattr(State, name):
                raise KernelError(f"the field {cls.__name__}.{name} hides an attribute of State")

    def set(self, name: str, value: Any) -> None:
        """Set a field in every block.

        A mutable field takes a scalar, or an array of the shape that `get_slots` returns.
        """
        _, kind, offset, _ = self._fields[name]
        storage = kind.storage
        if kind.is_mutable:
            self.get_slots(name)[:] = value
        elif storage is Storage.SCALAR:
            columns = self._float_columns if kind is FieldKind.FLOAT else self._int_columns
            columns[offset] = value
        elif storage is Storage.FUNCTION:
            self._functions[name] = value  # a compiled program stores the address
        else:
            self._int_columns[offset] = self._get_array_addresses(kind, value)
            if kind.has_rows:
                self._int_columns[offset + 1] = len(value)
        setattr(self, name, value)  # also keeps an array alive
        self.interpreter_views.clear()

    def _get_array_addresses(self, kind: FieldKind, value: Rows | NDArray[Any]) -> IntArray | int:
        block_count = self.layout.block_count
        if isinstance(value, Rows):
            return value.address if block_count == 1 else value.addresses[:block_count]
        if kind is FieldKind.BLOCK_INT_ARRAY and block_count > 1:
            return compute_block_addresses(value[:block_count], value.ctypes.data)
        return value.ctypes.data

    def read(self, name: str) -> NDArray[Any]:
        """The current value of a mutable field: one per replica, or per block for a MutableInt."""
        return self.get_slots(name).flatten()[: self.layout.replica_count]

    def get_slots(self, name: str) -> NDArray[Any]:
        """A view of a field's memory, with the shape (block_count, slot_count)."""
        _, kind, offset, slot_count = self._fields[name]
        return self._float_slots[:, offset : offset + slot_count].view(kind.element)

    def iter_fields(self) -> Iterator[tuple[Field, Any]]:
        """Yield each field with its current value; 0 for a field that was never set."""
        for name, field in self._fields.items():
            yield field, self.read(name) if field.kind.is_mutable else getattr(self, name, 0)

    def get_addresses(self) -> IntArray:
        """The address of each block."""
        return self._addresses

    def get_functions(self) -> dict[str, NativeFunction]:
        """The values of the NativeFunction fields, by name."""
        return self._functions


def _allocate_aligned(slot_count: int) -> tuple[FloatArray, int]:
    """Return zeroed memory that starts on a cache line, and its address."""
    memory = np.zeros(slot_count + CACHE_LINE_SLOTS)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))  # faster than `memory.ctypes`
    start = -address // SLOT_BYTES % CACHE_LINE_SLOTS
    return memory[start : start + slot_count], address + start * SLOT_BYTES


def compute_block_addresses(blocks: NDArray[Any], first_address: int) -> IntArray:
    """The address of each item on the first axis of `blocks`, given that of the first."""
    stride = blocks.strides[0] or 1  # an empty array's stride may be 0
    return np.arange(first_address, first_address + stride * len(blocks), stride)
