"""The kinds of field that a state can have, and where each field lies in memory."""

from annotationlib import get_annotations
from enum import Enum
from functools import cache
from typing import Any, Literal, NamedTuple

from ftql_compiler.errors import KernelError

SLOT_BYTES = 8
CACHE_LINE_SLOTS = 8
MAX_LANE_COUNT = 16  # several SIMD registers, so that their latencies overlap

type Element = Literal["float64", "int64", "uint64", "uint8"]


class Storage(Enum):
    """What a field's slots hold."""

    SCALAR = "scalar"  # one number for the block
    LANES = "lanes"  # one number for each lane
    ROWS = "rows"  # the address and the count of rows that have one number for each lane
    SCALAR_ROWS = "scalar rows"  # the same for rows of one number, which every lane reads
    POINTER = "pointer"  # the address of a flat array
    FUNCTION = "function"  # the address of a C function


class FieldKind(Enum):
    """One row for each annotation that a `State` accepts."""

    INT = ("int", Storage.SCALAR, "int64")
    FLOAT = ("float", Storage.SCALAR, "float64")
    MUTABLE_INT = ("MutableInt", Storage.SCALAR, "int64", True)
    LANES = ("Lanes", Storage.LANES, "float64", True)
    WORDS = ("Words", Storage.LANES, "uint64", True)
    ROWS = ("Rows", Storage.ROWS, "float64")
    DYNAMIC_ROWS = ("DynamicRows", Storage.ROWS, "float64")
    SCRATCH = ("Scratch", Storage.SCALAR_ROWS, "float64")
    LOOKUP_TABLE = ("LookupTable", Storage.SCALAR_ROWS, "float64")
    WORD_TABLE = ("WordTable", Storage.SCALAR_ROWS, "uint64")
    INT_ARRAY = ("IntArray", Storage.POINTER, "int64")
    CONSTANT_INT_ARRAY = ("ConstantIntArray", Storage.POINTER, "int64")
    BLOCK_INT_ARRAY = ("BlockIntArray", Storage.POINTER, "int64")
    BYTE_ARRAY = ("ByteArray", Storage.POINTER, "uint8")
    FLOAT_POINTER = ("FloatPointer", Storage.POINTER, "float64")
    NATIVE_FUNCTION = ("NativeFunction", Storage.FUNCTION, "int64")

    def __init__(
        self, annotation: str, storage: Storage, element: Element, is_mutable: bool = False
    ) -> None:
        self.annotation = annotation
        self.storage = storage
        self.element = element
        self.is_mutable = is_mutable  # whether a kernel may assign to the field itself
        self.has_rows = storage in (Storage.ROWS, Storage.SCALAR_ROWS)

    def count_slots(self, lane_count: int) -> int:
        """The number of 8-byte slots that a field of this kind occupies."""
        if self.storage is Storage.LANES:
            return lane_count
        return 2 if self.has_rows else 1


class Field(NamedTuple):
    """A field of a state. It occupies `slot_count` slots of each block, from slot `offset`."""

    name: str
    kind: FieldKind
    offset: int
    slot_count: int


def format_constant_store_error(field: Field) -> str:
    """The message for a kernel that assigns to a field that is not mutable."""
    return (
        f"a kernel assigns to the constant field {field.name}: {field.kind.annotation}; "
        "only MutableInt, Lanes and Words fields are assignable"
    )


def _get_field_kind(state_class: type, name: str, annotation: Any) -> FieldKind:
    for kind in FieldKind:
        if kind.annotation == getattr(annotation, "__name__", None):
            return kind
    expected = ", ".join(kind.annotation for kind in FieldKind)
    raise KernelError(f"{state_class.__name__}.{name} is {annotation}, expected one of {expected}")


@cache
def get_field_layout(state_class: Any, lane_count: int) -> tuple[dict[str, Field], int]:
    """Return the fields of a `State` subclass by name, and the number of slots in a block.

    A base class's fields have the same offsets in every subclass, so the subclasses share the
    compiled kernels that use only those. Each class starts on a cache line, with its lanes first.
    """
    fields: dict[str, Field] = {}
    offset = 0
    for declaring_class in reversed(state_class.__mro__):
        kinds = {
            name: _get_field_kind(declaring_class, name, annotation)
            for name, annotation in get_annotations(declaring_class).items()
        }
        for name in sorted(kinds, key=lambda name: kinds[name].storage is not Storage.LANES):
            fields[name] = Field(name, kinds[name], offset, kinds[name].count_slots(lane_count))
            offset += fields[name].slot_count
        offset += -offset % CACHE_LINE_SLOTS
    return fields, offset
