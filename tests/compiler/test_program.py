"""The order of calls, enable flags, errors and native functions."""

import ctypes
import sys

import numpy as np
import pytest

from ftql_compiler.interrupts import propagate_interrupts
from ftql_compiler.native import compile_native_function, wrap_python_function
from ftql_compiler.primitives import Lanes, call_function
from ftql_compiler.program import Program, bind_callback, bind_kernel, interleave_steps
from ftql_compiler.state import FloatPointer, IntArray, Layout, NativeFunction, Rows, State


class SumState(State):
    total: Lanes


def add_round_numbers(state, start_round, round_count):
    for round_index in range(start_round, start_round + round_count):
        state.total += round_index + 1
    return 1 if start_round >= 100 else 0


def test_each_step_runs_all_blocks_in_each_frame(backend):
    calls = []
    steps = [
        bind_callback(lambda *arguments: calls.append(("a", *arguments)), Layout(2, 1)),
        bind_callback(lambda *arguments: calls.append(("b", *arguments)), Layout()),
    ]
    Program(steps, batch_size=3).run(10, 5)
    assert calls == [
        *[("a", 0, 10, 3), ("a", 1, 10, 3), ("b", 0, 10, 3)],
        *[("a", 0, 13, 2), ("a", 1, 13, 2), ("b", 0, 13, 2)],
    ]


def test_zero_rounds_run_one_empty_frame(backend):
    calls = []
    Program([bind_callback(lambda *arguments: calls.append(arguments), Layout())], 4).run(7, 0)
    assert calls == [(0, 7, 0)]


def test_enable_flag_is_read_in_each_frame(layout):
    state = SumState(layout)
    flag = np.zeros(1, np.uint8)

    def enable_odd_rounds(block, start_round, round_count):
        flag[0] = start_round % 2

    steps = [
        bind_callback(enable_odd_rounds, Layout()),
        bind_kernel(add_round_numbers, state).with_enable_flag(flag),
    ]
    Program(steps, 1).run(0, 5)
    assert state.read("total").tolist() == [2 + 4] * 20


def test_kernel_status_stops_the_program(layout):
    state = SumState(layout)
    program = Program([bind_kernel(add_round_numbers, state, lambda: LookupError("late"))], 1)
    with pytest.raises(LookupError, match="late"):
        program.run(99, 10)
    assert state.read("total")[0] == 100 + 101


def test_callback_error_propagates(backend):
    def raise_error(block, start_round, round_count):
        raise ValueError(f"round {start_round}")

    program = Program([bind_callback(raise_error, Layout())], 1)
    for start_round in (3, 4):
        with pytest.raises(ValueError, match=f"round {start_round}"):
            program.run(start_round, 2)


def test_interrupt_that_escapes_a_callback_is_raised():
    def raise_interrupt():
        raise KeyboardInterrupt

    hook = sys.unraisablehook
    with pytest.raises(KeyboardInterrupt):
        propagate_interrupts(ctypes.CFUNCTYPE(ctypes.c_int)(raise_interrupt))
    assert sys.unraisablehook is hook


@pytest.mark.parametrize("part_count", [1, 2, 3, 9])
def test_split_runs_each_block_once(backend, part_count):
    all_blocks = SumState(Layout(4, 1))
    first_block = SumState(Layout())
    steps = [bind_kernel(add_round_numbers, state) for state in (all_blocks, first_block)]
    for program in Program.split(steps, 2, block_count=4, part_count=part_count):
        program.run(0, 5)
    assert all_blocks.read("total").tolist() == [15] * 4
    assert first_block.read("total").tolist() == [15]


def test_interleave_steps_alternates_between_chains():
    assert interleave_steps(["abc", "x", "12"]) == list("ax1b2c")


class CallState(State):
    function: NativeFunction
    ints: IntArray
    floats: FloatPointer
    rows: Rows
    lane_count: int


def call_payoff_function(state, start_round, round_count):
    rows = state.rows
    arguments = (state.ints, state.floats, rows, rows, rows, state.lane_count)
    return call_function(state.function, arguments)


def divide_source(ints, floats, source, output, scratch, lane_count):
    for lane in range(lane_count):
        output[lane] = floats[ints[0]] / source[lane]
    return 0


def divide_source_by_address(*arguments):
    *addresses, lane_count = arguments
    ints = ctypes.cast(addresses[0], ctypes.POINTER(ctypes.c_int64))
    pointers = [ctypes.cast(address, ctypes.POINTER(ctypes.c_double)) for address in addresses[1:]]
    return divide_source(ints, *pointers, lane_count)


@pytest.mark.parametrize(
    "function",
    [compile_native_function(divide_source), wrap_python_function(divide_source_by_address)],
    ids=["native", "python"],
)
def test_kernel_calls_function(layout, function):
    state = CallState(
        layout,
        function=function,
        ints=np.array([1]),
        floats=np.array([0.0, 6.0]),
        rows=layout.allocate_rows(1, 4.0),
        lane_count=layout.lane_count,
    )
    Program([bind_kernel(call_payoff_function, state)], 1).run(0, 1)
    assert state.rows.read().tolist() == [[1.5]] * 20


def test_python_calls_native_function(backend):
    output = np.zeros((1, 2))
    arrays = (np.array([0]), np.array([6.0]), np.array([[4.0, 0.0]]), output, np.empty(0))
    assert compile_native_function(divide_source)(*arrays, 2) == 0
    assert output.tolist() == [[1.5, np.inf]]
