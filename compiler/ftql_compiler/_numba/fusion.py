"""Compile a list of steps into one loop that is specialized for their shape.

The loop copies a block's states and rows to its stack, with each size as a constant, and calls the
same kernels on the copies. LLVM then inlines the kernels, unrolls their loops and keeps the values
that pass between them in registers. Seeds, payoffs and rates are read when the loop starts, so
runs that differ only in those share one compilation.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ftql_compiler._numba import loader
from ftql_compiler.fields import SLOT_BYTES, Field, FieldKind, Storage, get_field_layout
from ftql_compiler.native import NativeFunction
from ftql_compiler.state import IntArray, Rows, State, compute_block_addresses
from ftql_compiler.steps import Step

_MAX_STACK_BYTES = 1 << 18  # rows beyond this stay on the heap
_MAX_CONSTANT_ARRAY_SIZE = 256  # a longer array is read while the loop runs

_LOOP_TEMPLATE = """
{declarations}
define i64 @fused_loop(ptr %heap_addresses, i64 %start_round, i64 %round_count) {{
  %end_round = add i64 %start_round, %round_count
  {prologue}
  br label %preheader
preheader:
  br label %frame
frame:
  %frame_start = phi i64 [%start_round, %preheader], [%next_start, %latch]
  %remaining = sub i64 %end_round, %frame_start
  %limited = call i64 @llvm.smin(i64 %remaining, i64 {batch_size})
  %frame_rounds = call i64 @llvm.smax(i64 %limited, i64 1)
  {body}
  br label %latch
latch:
  %next_start = add i64 %frame_start, {batch_size}
  %has_next = icmp slt i64 %next_start, %end_round
  br i1 %has_next, label %frame, label %exit
exit:
  {epilogue}
  ret i64 0
failed:
  ret i64 1
}}"""


class _LoopBuilder:
    """Builds the loop's LLVM IR. `%heap3` is the address in column 3, and `%stack3` its copy."""

    def __init__(self, steps: Sequence[Step], batch_size: int) -> None:
        self.columns: list[IntArray] = []  # each holds one address for each block
        self.callees: dict[str, loader.MachineCode] = {}
        self._block_count = max(len(step.arguments) for step in steps)
        self._stack_bytes_left = _MAX_STACK_BYTES
        self._state_columns: dict[State, int] = {}
        self._array_columns: dict[int, int | None] = {}  # by id; None if it stays on the heap
        self._declarations: list[str] = []
        self._prologue: list[str] = []
        self._body: list[str] = []
        self._epilogue: list[str] = []
        for index, step in enumerate(steps):
            self._add_call(step, f"step{index}")
        self.source = _LOOP_TEMPLATE.format(
            batch_size=batch_size,
            declarations="\n".join(self._declarations),
            prologue="\n".join(self._prologue),
            body="\n".join(self._body),
            epilogue="\n".join(self._epilogue),
        )

    def _add_call(self, step: Step, label: str) -> None:
        state = step.state
        if state not in self._state_columns:
            self._state_columns[state] = self._copy_state(state)
        column = self._state_columns[state]
        callee = self._declare_callee(
            loader.load_kernel(step.kernel, state.state_class, state.layout.lane_count)
        )
        lines = [
            f"%{label}.status = call i64 {callee}"
            f"(ptr %stack{column}, i64 %frame_start, i64 %frame_rounds)"
        ]
        if step.get_error:
            lines += [
                f"%{label}.is_ok = icmp eq i64 %{label}.status, 0",
                f"br i1 %{label}.is_ok, label %{label}.ok, label %failed",
                f"{label}.ok:",
            ]
        self._body += self._guard_lines(state, column, label, lines)

    def _guard_lines(self, state: State, column: int, label: str, lines: list[str]) -> list[str]:
        """Skip `lines` in the blocks that `state` lacks: some states cover only the first few."""
        if state.layout.block_count == self._block_count:
            return lines
        branch = f"br i1 %has_block{column}, label %{label}.begin, label %{label}.end"
        return [branch, f"{label}.begin:", *lines, f"br label %{label}.end", f"{label}.end:"]

    def _declare_callee(self, callee: loader.MachineCode) -> str:
        if callee.symbol not in self.callees:
            self.callees[callee.symbol] = callee
            self._declarations.append(f"declare void @{callee.symbol}()")
        return f"@{callee.symbol}"

    def _add_column(self, addresses: IntArray, slot_count: int) -> int:
        """Reserve stack memory for a copy. Blocks with no address read that of the first block."""
        column = len(self.columns)
        self.columns.append(np.full(self._block_count, addresses[0]))
        self.columns[column][: len(addresses)] = addresses
        self._prologue += [
            f"%column{column} = getelementptr ptr, ptr %heap_addresses, i64 {column}",
            f"%heap{column} = load ptr, ptr %column{column}",
            f"%stack{column} = alloca [{slot_count} x i64], align 64",
        ]
        return column

    def _copy_rows(self, rows: Rows) -> int | None:
        """Copy the allocation of `rows` to the stack if it fits, and return its column."""
        array = rows.base_array
        if id(array) not in self._array_columns:
            self._array_columns[id(array)] = None
            size = array[0].nbytes
            if len(array) == self._block_count and size <= self._stack_bytes_left // 2:
                self._stack_bytes_left -= size
                column = self._add_column(rows.get_base_rows().addresses, size // SLOT_BYTES)
                self._array_columns[id(array)] = column
                self._prologue.append(_format_memcpy(f"%heap{column}", f"%stack{column}", size))
                self._epilogue.append(_format_memcpy(f"%stack{column}", f"%heap{column}", size))
        return self._array_columns[id(array)]

    def _copy_state(self, state: State) -> int:
        """Copy the fields of `state` to the stack, and return its column."""
        lane_count = state.layout.lane_count
        _, slot_count = get_field_layout(state.state_class, lane_count)
        column = self._add_column(state.get_addresses(), slot_count)
        write_back: list[str] = []
        for field, value in state.iter_fields():
            stack = f"%stack{column}.{field.name}"
            heap = f"%heap{column}.{field.name}"
            self._prologue += [
                f"{stack} = getelementptr i64, ptr %stack{column}, i64 {field.offset}",
                f"{heap} = getelementptr i64, ptr %heap{column}, i64 {field.offset}",
            ]
            if constant := self._build_constant(stack, field.kind, value):
                self._prologue.append(f"store {constant}, ptr {stack}")
                continue
            self._prologue += _format_field_copy(field, heap, stack)
            if field.kind.is_mutable:
                write_back += _format_field_copy(field, stack, heap)
        if state.layout.block_count < self._block_count:
            has_block = np.arange(self._block_count) < state.layout.block_count
            flag_column = self._add_column(has_block.astype(np.int64), 0)
            self._prologue.append(f"%has_block{column} = icmp ne ptr %heap{flag_column}, null")
        self._epilogue += self._guard_lines(state, column, f"state{column}", write_back)
        return column

    def _build_constant(self, pointer: str, kind: FieldKind, value: Any) -> str | None:
        """The value of the field at `pointer` as a typed operand, if the shape determines it."""
        match kind, value:
            case FieldKind.INT, _:
                return f"i64 {int(value)}"
            case FieldKind.FLOAT, 0 | 1:  # these two values switch parts of a kernel off
                return f"double {float(value)}"
            case FieldKind.NATIVE_FUNCTION, NativeFunction():
                return f"ptr {self._declare_callee(loader.load_native_function(value.body))}"
            case FieldKind.CONSTANT_INT_ARRAY, np.ndarray() if (
                value.size <= _MAX_CONSTANT_ARRAY_SIZE
            ):
                name = pointer.replace("%", "@")
                items = ", ".join(f"i64 {item}" for item in value.flat)
                self._declarations.append(
                    f"{name} = private constant [{value.size} x i64] [{items}]"
                )
                return f"ptr {name}"
            case FieldKind.ROWS | FieldKind.SCRATCH, Rows():
                return self._build_rows_constant(pointer, value)
        return None

    def _build_rows_constant(self, pointer: str, rows: Rows) -> str | None:
        column = self._copy_rows(rows)
        if column is None:
            return None
        offset = rows.start * rows.layout.lane_count
        self._prologue += [
            f"{pointer}.start = getelementptr inbounds double, ptr %stack{column}, i64 {offset}",
            f"{pointer}.rows = insertvalue {{ptr, i64}} {{ptr null, i64 {len(rows)}}},"
            f" ptr {pointer}.start, 0",
        ]
        return f"{{ptr, i64}} {pointer}.rows"


def _format_memcpy(source: str, target: str, size: int) -> str:
    return f"call void @llvm.memcpy(ptr {target}, ptr {source}, i64 {size}, i1 0)"


def _format_field_copy(field: Field, source: str, target: str) -> list[str]:
    llvm_type = "double" if field.kind.element == "float64" else "i64"
    if field.kind.has_rows:
        llvm_type = "{ptr, i64}"
    elif field.kind.storage is Storage.POINTER:
        llvm_type = "ptr"
    elif field.slot_count > 1:
        llvm_type = f"<{field.slot_count} x {llvm_type}>"
    return [
        f"{source}.value = load {llvm_type}, ptr {source}, align 8",
        f"store {llvm_type} {source}.value, ptr {target}, align 8",
    ]


def _allow_unrolling(source: str) -> str:
    """Remove the metadata that keeps optimized loops from unrolling once their sizes are known."""
    return re.sub(r", !llvm\.loop !\d+", "", source)


def fuse_steps(steps: Sequence[Step], batch_size: int) -> Step:
    """See `optimizer.fuse_steps`."""
    builder = _LoopBuilder(steps, batch_size)

    def generate_sources(symbol: str) -> list[str]:
        callees = [_allow_unrolling(callee.source) for callee in builder.callees.values()]
        return [builder.source.replace("@fused_loop", f"@{symbol}"), *callees]

    # The kernels' own loops are vectorized already.
    loop = loader.load_function(
        loader.compute_key(builder.source), generate_sources, is_fused_loop=True
    )
    heap_addresses = np.stack(builder.columns, axis=1)
    return Step(
        compute_block_addresses(heap_addresses, heap_addresses.ctypes.data),
        address=loop.address,
        memory=(heap_addresses, steps),
        get_error=next((step.get_error for step in steps if step.get_error), None),
    )
