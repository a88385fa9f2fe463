"""How a compiled kernel accesses a `State`: numba's types for its fields and rows."""

import hashlib
import operator
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.errors import TypingError
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, models, register_model, type_callable

from ftql_compiler._numba.lanes import FLOAT, LLVM_ELEMENTS, WORD, LanesType, emit_arithmetic_fence
from ftql_compiler.fields import (
    MAX_LANE_COUNT,
    Field,
    FieldKind,
    Storage,
    format_constant_store_error,
)
from ftql_compiler.primitives import call_function, slice_rows

_INT64 = ir.IntType(64)
_MAX_REGISTER_LANE_COUNT = 4  # in a fused loop, rows of up to this many lanes stay in registers


class RowsType(types.Type):  # type: ignore[misc]
    """Rows of lanes: an address and a row count."""

    def __init__(self, row_type: LanesType) -> None:
        self.row_type = row_type
        super().__init__(f"Rows({row_type})")


class StateType(types.Type):  # type: ignore[misc]
    """A pointer to one block of a state."""

    def __init__(self, fields: tuple[Field, ...], lane_count: int) -> None:
        self.fields = {field.name: field for field in fields}
        self.field_types = {field.name: _get_field_type(field.kind, lane_count) for field in fields}
        # numba identifies a type by its name.
        layout_hash = hashlib.sha256(repr(fields).encode()).hexdigest()[:16]
        super().__init__(f"State_{layout_hash}x{lane_count}")


def _get_field_type(kind: FieldKind, lane_count: int) -> Any:
    element = FLOAT if kind.element == "float64" else WORD
    scalar_type = getattr(types, kind.element)
    return {
        Storage.SCALAR: scalar_type,
        Storage.FUNCTION: scalar_type,
        Storage.POINTER: types.CPointer(scalar_type),
        Storage.LANES: LanesType(element, lane_count),
        Storage.ROWS: RowsType(LanesType(element, lane_count)),
        Storage.SCALAR_ROWS: RowsType(LanesType(element, 1)),
    }[kind.storage]


@register_model(RowsType)
class _RowsModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, rows: RowsType) -> None:
        members = [("base", types.CPointer(types.int64)), ("count", types.int64)]
        super().__init__(manager, rows, members)


@register_model(StateType)
class _StateModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, state: StateType) -> None:
        super().__init__(manager, state, _INT64.as_pointer())


@infer_getattr
class _FieldTemplate(AttributeTemplate):  # type: ignore[misc]
    key = StateType

    def generic_resolve(self, state: StateType, name: str) -> Any:
        return state.field_types.get(name)


def _emit_pointer(builder: Any, base: Any, slot: Any, llvm_type: Any) -> Any:
    return builder.bitcast(builder.gep(base, [slot], inbounds=True), llvm_type.as_pointer())


def _set_alias_region(builder: Any, instruction: Any, region: str) -> Any:
    """Tell LLVM that fields and rows never overlap, so that it can vectorize a loop over rows."""
    add_node = builder.module.add_metadata
    region_node = add_node([region, add_node(["State"]), _INT64(0)])
    instruction.set_metadata("tbaa", add_node([region_node, region_node, _INT64(0)]))
    return instruction


def _emit_load(builder: Any, pointer: Any, region: str = "row") -> Any:
    return _set_alias_region(builder, builder.load(pointer, align=8), region)


def _emit_store(builder: Any, value: Any, pointer: Any, region: str = "row") -> None:
    _set_alias_region(builder, builder.store(value, pointer, align=8), region)


@imputils.lower_getattr_generic(StateType)  # type: ignore[untyped-decorator]
def _lower_field_load(context: Any, builder: Any, state: StateType, base: Any, name: str) -> Any:
    llvm_type = context.get_value_type(state.field_types[name])
    pointer = _emit_pointer(builder, base, _INT64(state.fields[name].offset), llvm_type)
    return _emit_load(builder, pointer, "field")


@imputils.lower_setattr_generic(StateType)  # type: ignore[untyped-decorator]
def _lower_field_store(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    state, value_type = signature.args
    field = state.fields[name]
    if not field.kind.is_mutable:
        raise TypingError(format_constant_store_error(field))
    value = context.cast(builder, values[1], value_type, state.field_types[name])
    pointer = _emit_pointer(builder, values[0], _INT64(field.offset), value.type)
    _emit_store(builder, value, pointer, "field")


class _SubscriptEmitter:
    """Emits `rows[index]`, where the index is one number or differs from lane to lane."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self._context = context
        self._builder = builder
        self._row_type = signature.args[0].row_type
        self._index_type = signature.args[1]
        self._index = values[1]
        self._lane_count = getattr(self._index_type, "lane_count", 1)
        # Up to this row count, blending all rows is faster than one access per lane. Narrower
        # blocks belong to fused loops, whose kernels share the computation of the addresses.
        self._max_blended_rows = 4 if self._lane_count == MAX_LANE_COUNT else 2
        self._base, self._row_count = cgutils.unpack_tuple(builder, values[0], 2)

    def emit_get(self, result_type: LanesType) -> Any:
        builder = self._builder
        if self._lane_count == 1:
            return _emit_load(builder, self._emit_row_pointer(self._emit_scalar_index()))
        result = cgutils.alloca_once_value(builder, result_type.llvm_type(None))
        with builder.if_else(self._emit_has_few_rows()) as (few_rows, many_rows):
            with few_rows:
                for index in self._unroll_rows():
                    row = _emit_load(builder, self._emit_row_pointer(_INT64(index)))
                    row = self._context.cast(builder, row, self._row_type, result_type)
                    if index > 0:
                        row = self._emit_blend(index, row, builder.load(result))
                    builder.store(row, result)
            with many_rows:
                row = result_type.llvm_type(None)
                for lane, pointer in enumerate(self._emit_lane_pointers()):
                    row = builder.insert_element(row, _emit_load(builder, pointer), _INT64(lane))
                builder.store(row, result)
        return builder.load(result)

    def emit_set(self, value: Any) -> None:
        builder = self._builder
        if self._lane_count == 1:
            _emit_store(builder, value, self._emit_row_pointer(self._emit_scalar_index()))
            return
        with builder.if_else(self._emit_has_few_rows()) as (few_rows, many_rows):
            with few_rows:
                for index in self._unroll_rows():
                    pointer = self._emit_row_pointer(_INT64(index))
                    previous = _emit_load(builder, pointer)
                    if self._lane_count > _MAX_REGISTER_LANE_COUNT:
                        # Prevents a masked store, which is slow on AMD processors.
                        previous = emit_arithmetic_fence(builder, self._row_type, previous)
                    _emit_store(builder, self._emit_blend(index, value, previous), pointer)
            with many_rows:
                for lane, pointer in enumerate(self._emit_lane_pointers()):
                    _emit_store(builder, builder.extract_element(value, _INT64(lane)), pointer)

    def _emit_scalar_index(self) -> Any:
        if isinstance(self._index_type, LanesType):
            return self._builder.fptosi(self._index, _INT64)
        return self._index

    def _emit_has_few_rows(self) -> Any:
        return self._builder.icmp_unsigned("<=", self._row_count, _INT64(self._max_blended_rows))

    def _unroll_rows(self) -> Iterator[int]:
        """Emit the caller's code once for each row that exists, which is faster than a loop."""
        with ExitStack() as branches:
            for index in range(self._max_blended_rows):
                if index > 0:
                    exists = self._builder.icmp_unsigned(">", self._row_count, _INT64(index))
                    branches.enter_context(self._builder.if_then(exists))
                yield index

    def _emit_row_pointer(self, index: Any) -> Any:
        slot = self._builder.mul(index, _INT64(self._row_type.lane_count))
        return _emit_pointer(self._builder, self._base, slot, self._row_type.llvm_type)

    def _emit_blend(self, index: int, if_equal: Any, otherwise: Any) -> Any:
        """Select `if_equal` in the lanes whose index is `index`, and `otherwise` in the rest."""
        if index == 0 and self._max_blended_rows == 2:  # one comparison then serves both rows
            return self._emit_blend(1, otherwise, if_equal)
        constant = self._index_type.llvm_type([float(index)] * self._lane_count)
        is_equal = self._builder.fcmp_ordered("==", self._index, constant)
        return self._builder.select(is_equal, if_equal, otherwise)

    def _emit_lane_pointers(self) -> list[Any]:
        builder = self._builder
        row_size = self._row_type.lane_count
        element_type = LLVM_ELEMENTS[self._row_type.element]
        pointers = []
        for lane in range(self._lane_count):
            index = builder.fptosi(builder.extract_element(self._index, _INT64(lane)), _INT64)
            slot = builder.add(builder.mul(index, _INT64(row_size)), _INT64(lane % row_size))
            pointers.append(_emit_pointer(builder, self._base, slot, element_type))
        return pointers


def _infer_row_load(rows: Any, index: Any) -> Any:
    if not isinstance(rows, RowsType):
        return None
    lane_count = max(rows.row_type.lane_count, getattr(index, "lane_count", 1))
    return LanesType(rows.row_type.element, lane_count)


def _lower_row_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _SubscriptEmitter(context, builder, signature, values).emit_get(signature.return_type)


def _infer_row_store(rows: Any, index: Any, value: Any) -> Any:
    return types.none(rows, index, rows.row_type) if isinstance(rows, RowsType) else None


def _lower_row_store(context: Any, builder: Any, signature: Any, values: Any) -> None:
    _SubscriptEmitter(context, builder, signature, values).emit_set(values[2])


def _lower_slice_rows(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows, start, count = values
    offset = builder.mul(start, _INT64(signature.args[0].row_type.lane_count))
    base = builder.gep(builder.extract_value(rows, 0), [offset])
    return builder.insert_value(builder.insert_value(rows, base, 0), count, 1)


def _lower_call_function(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address, argument_tuple = values
    arguments = [
        builder.extract_value(argument_tuple, [index, 0] if isinstance(kind, RowsType) else index)
        for index, kind in enumerate(signature.args[1])
    ]
    prototype = ir.FunctionType(_INT64, [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, prototype.as_pointer()), arguments)


type_callable(operator.getitem)(lambda context: _infer_row_load)
lower_builtin(operator.getitem, RowsType, types.Any)(_lower_row_load)
type_callable(operator.setitem)(lambda context: _infer_row_store)
lower_builtin(operator.setitem, RowsType, types.Any, LanesType)(_lower_row_store)
type_callable(slice_rows)(lambda context: lambda rows, start, count: rows)
lower_builtin(slice_rows, RowsType, types.Integer, types.Integer)(_lower_slice_rows)
type_callable(call_function)(lambda context: lambda function, arguments: types.int64)
lower_builtin(call_function, types.Integer, types.BaseTuple)(_lower_call_function)
