"""Fields, rows and pointers, as Python and kernels see them."""

import numpy as np
import pytest

from ftql_compiler.errors import KernelError
from ftql_compiler.mode import interpret_kernels
from ftql_compiler.primitives import Lanes, Words, inline, slice_rows
from ftql_compiler.program import Program, bind_kernel
from ftql_compiler.state import ByteArray, IntArray, Layout, LookupTable, MutableInt, Rows, State


def run_kernel(kernel, state, round_count=1):
    Program([bind_kernel(kernel, state)], 1).run(0, round_count)


class CounterState(State):
    increment: int
    total: Lanes


class DerivedState(CounterState):
    call_count: MutableInt
    key: Words


@inline
def add_scaled(total, increment, scale=1.0):
    return total + increment * scale


def advance_counters(state, start_round, round_count):
    state.total = add_scaled(add_scaled(state.total, state.increment), scale=10.0, increment=1)
    state.call_count -= 1
    state.key += 1


def test_subclass_inherits_fields(layout):
    state = DerivedState(layout, increment=-2, total=0.5, key=2**64 - 1)
    run_kernel(advance_counters, state, round_count=3)
    assert state.read("total").tolist() == [0.5 + 3 * (10 - 2)] * 20
    assert state.read("key").tolist() == [2] * 20
    assert state.read("call_count").tolist() == [-3] * layout.block_count


def test_kernel_sees_field_that_is_set_between_runs(layout):
    state = DerivedState(layout, increment=1)
    program = Program([bind_kernel(advance_counters, state)], 1)
    program.run(0, 1)
    state.set("increment", 100)
    program.run(1, 1)
    assert state.read("total")[0] == 11 + 110


def test_blocks_occupy_whole_cache_lines_and_no_more():
    addresses = CounterState(Layout(32, 16)).get_addresses()
    assert addresses[0] % 64 == 0
    assert addresses[1] - addresses[0] == 192  # 17 slots of 8 bytes, rounded up


def assign_constant(state, start_round, round_count):
    state.increment = 2


def test_store_to_constant_field_is_an_error(backend):
    with pytest.raises(KernelError, match="assigns to the constant field increment: int"):
        run_kernel(assign_constant, CounterState(Layout()))


def test_unknown_annotation_is_an_error():
    with pytest.raises(KernelError, match=r"InvalidState\.name is .*str.*expected one of int, "):

        class InvalidState(State):
            name: str


class IndexState(State):
    indices: Rows
    values: Rows
    table: LookupTable


def add_table_entry(state, start_round, round_count):
    index = state.indices[0]
    state.values[index] += state.table[index]


@pytest.mark.parametrize("row_count", [2, 4, 7])
def test_each_lane_uses_its_own_index(layout, row_count):
    table = 10.0 + np.arange(row_count)
    indices = np.arange(20) % row_count
    state = IndexState(
        layout,
        indices=layout.allocate_rows(1),
        values=layout.allocate_rows(row_count, 1.0),
        table=table,
    )
    state.indices.write(indices[:, np.newaxis])
    run_kernel(add_table_entry, state)
    assert state.values.read().tolist() == (1 + np.diag(table)[indices]).tolist()


@pytest.mark.parametrize("index", [-1, 2, np.nan])
def test_interpreter_checks_row_index(index):
    layout = Layout()
    state = IndexState(
        layout,
        indices=layout.allocate_rows(1, index),
        values=layout.allocate_rows(3).slice(0, 2),
        table=np.zeros(3),
    )
    with interpret_kernels(), pytest.raises(IndexError, match="out of bounds for size 2"):
        run_kernel(add_table_entry, state)


def write_slice(state, start_round, round_count):
    slice_rows(state.values, 1, 2)[1] = 5.0


def test_slices_compose(layout):
    rows = layout.allocate_rows(5)
    run_kernel(write_slice, IndexState(layout, values=rows.slice(1, 4)))
    assert rows.read().tolist() == [[0, 0, 0, 5, 0]] * 20


class PointerState(State):
    buffer: ByteArray
    integers: IntArray


def store_wide_values(state, start_round, round_count):
    state.integers[0] = state.buffer[0] << 56
    state.buffer[1] = state.buffer[0] + 3


def test_pointer_stores_wrap_to_element_size(backend):
    state = PointerState(
        Layout(), buffer=np.array([255, 0], np.uint8), integers=np.zeros(1, np.int64)
    )
    run_kernel(store_wide_values, state)
    assert state.buffer.tolist() == [255, 2]
    assert state.integers.tolist() == [-(2**56)]


def test_interpreter_rejects_layout_with_several_lanes():
    state = DerivedState(Layout(16, 16))
    with interpret_kernels(), pytest.raises(KernelError, match="needs lane_count=1"):
        run_kernel(advance_counters, state)
