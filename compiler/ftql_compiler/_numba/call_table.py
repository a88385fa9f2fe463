"""Run steps from a compiled loop over a table of C function addresses.

Steps are joined by address, so each kernel is compiled once, whatever it is combined with.
"""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ftql_compiler._numba import loader
from ftql_compiler.interrupts import propagate_interrupts
from ftql_compiler.native import get_function_address
from ftql_compiler.primitives import call_function
from ftql_compiler.state import BlockIntArray, ByteArray, IntArray, Layout, State
from ftql_compiler.steps import Step, bind_kernel

_STEP_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 3)

# The table's columns. A flag is an offset from _FLAGS; an error is 1 + the step's index, or 0.
_ADDRESS, _ARGUMENT, _FLAG, _ERROR, _COLUMN_COUNT = range(5)
_FLAGS = np.array([1, 0], np.uint8)
_ENABLED = 0
_DISABLED = 1
_UNROLL_COUNT = 8  # separate call sites let the processor predict each call's target


class _LoopState(State):
    calls: IntArray  # (group, call, column)
    flags: ByteArray
    group_count: int
    group_size: int  # call_count × _COLUMN_COUNT
    batch_size: int


def _run_calls(state: _LoopState, start_round: int, round_count: int) -> int:
    calls = state.calls
    flags = state.flags
    batch_size = state.batch_size
    end_round = start_round + round_count
    for group in range(state.group_count):
        group_start = group * state.group_size
        group_end = group_start + state.group_size
        frame_start = start_round
        while True:
            remaining = end_round - frame_start
            frame_rounds = remaining if remaining < batch_size else batch_size
            row = group_start
            while row < group_end:
                for _ in range(_UNROLL_COUNT):
                    if row < group_end and flags[calls[row + _FLAG]]:
                        arguments = (calls[row + _ARGUMENT], frame_start, frame_rounds)
                        status = call_function(calls[row + _ADDRESS], arguments)
                        if calls[row + _ERROR] and status:
                            return int(calls[row + _ERROR])
                    row += _COLUMN_COUNT
            frame_start += batch_size
            if frame_start >= end_round:
                break
    return 0


class _GroupState(State):
    requests: BlockIntArray
    request_size: int
    group_starts: IntArray  # [group + 1]: an index into `calls`
    calls: BlockIntArray  # (call, column)
    flags: ByteArray
    failed_step_number: IntArray  # one item


def _run_requests(state: _GroupState, start_round: int, round_count: int) -> int:
    requests = state.requests
    calls = state.calls
    for request in range(requests[0]):
        index = 1 + request * state.request_size
        row = state.group_starts[requests[index]]
        while row < state.group_starts[requests[index] + 1]:
            if state.flags[calls[row + _FLAG]]:
                arguments = (calls[row + _ARGUMENT], requests[index + 1], requests[index + 2])
                status = call_function(calls[row + _ADDRESS], arguments)
                if calls[row + _ERROR] and status:
                    state.failed_step_number[0] = calls[row + _ERROR]
                    return 1
            row += _COLUMN_COUNT
    return 0


@cache
def _load_loop_function() -> Any:
    return _STEP_PROTOTYPE(loader.load_kernel(_run_calls, _LoopState, 1).address)


class CallTable:
    """One call for each block of each step. Creating the table loads or compiles the kernels."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._c_callbacks: list[Any] = []
        self.calls_python = False
        self._block_counts = np.array([len(step.arguments) for step in steps], np.int64)
        step_rows = [self._build_row(step, index) for index, step in enumerate(steps)]
        by_step = np.array(step_rows, np.int64).reshape(len(steps), _COLUMN_COUNT)
        self._calls = np.repeat(by_step, self._block_counts, axis=0)
        if steps:
            self._calls[:, _ARGUMENT] = np.concatenate([step.arguments for step in steps])

    def _build_row(self, step: Step, step_index: int) -> tuple[int, int, int, int]:
        flag = _ENABLED
        if step.enable_flag is not None:
            flag = step.enable_flag.ctypes.data - _FLAGS.ctypes.data
        return self._load_address(step), 0, flag, step_index + 1 if step.get_error else 0

    def _load_address(self, step: Step) -> int:
        if step.callback is not None:
            self.calls_python = True
            self._c_callbacks.append(_STEP_PROTOTYPE(step.callback))
            return get_function_address(self._c_callbacks[-1])
        if step.kernel is None:
            return step.address
        self.calls_python |= step.calls_python
        state = step.state
        for name, function in state.get_functions().items():
            state.get_slots(name)[:] = function.address
            self.calls_python |= not function.is_compiled
        return loader.load_kernel(step.kernel, state.state_class, state.layout.lane_count).address

    def build_loop(self, batch_size: int) -> Callable[[int, int], int]:
        """A loop that makes all the calls in each frame."""
        return self._bind_loop(self._calls[np.newaxis], batch_size)

    def split_loops(
        self, batch_size: int, block_count: int, part_count: int
    ) -> list[Callable[[int, int], int]]:
        """Up to `part_count` loops, each over its own blocks.

        A group of one or two blocks runs all the rounds before the next group starts, and so stays
        in the processor's cache.
        """
        step_count = len(self._block_counts)
        table = self.arrange_calls(block_count)
        blocks_per_group = 2 if block_count % 2 == 0 and block_count >= 2 * part_count else 1
        by_group = table.reshape(step_count, -1, blocks_per_group, _COLUMN_COUNT).swapaxes(0, 1)
        groups = np.ascontiguousarray(by_group).reshape(len(by_group), -1, _COLUMN_COUNT)
        parts = np.array_split(groups, min(part_count, len(groups)))
        return [self._bind_loop(part, batch_size) for part in parts]

    def arrange_calls(self, block_count: int) -> IntArray:
        """The calls as (step, block, column), disabled for the blocks that a step lacks."""
        table = np.zeros((len(self._block_counts), block_count, _COLUMN_COUNT), np.int64)
        table[:, :, _FLAG] = _DISABLED
        table[np.arange(block_count) < self._block_counts[:, np.newaxis]] = self._calls
        return table

    def _bind_loop(self, groups: IntArray, batch_size: int) -> Callable[[int, int], int]:
        state = _LoopState(
            Layout(),
            calls=groups,
            flags=_FLAGS,
            group_count=len(groups),
            group_size=groups[0].size,
            batch_size=batch_size,
        )
        loop = partial(_load_loop_function(), int(state.get_addresses()[0]))
        if self.calls_python:
            loop = partial(propagate_interrupts, loop)
        vars(loop)["memory"] = (state, self._c_callbacks)  # the loop holds only their addresses
        return loop


def bind_step_groups(
    groups: Sequence[Sequence[Step]], requests: BlockIntArray, request_size: int
) -> Step:
    """The compiled form of `step_groups.bind_step_groups`."""
    steps = [step for group in groups for step in group]
    table = CallTable(steps)
    state = _GroupState(
        Layout(len(requests)),
        requests=requests,
        request_size=request_size,
        group_starts=_COLUMN_COUNT * np.cumsum([0, *map(len, groups)]),
        calls=np.ascontiguousarray(table.arrange_calls(len(requests)).swapaxes(0, 1)),
        flags=_FLAGS,
        failed_step_number=np.zeros(1, np.int64),
    )

    def get_step_error() -> BaseException:
        get_error = steps[state.failed_step_number[0] - 1].get_error
        assert get_error is not None
        return get_error()  # type: ignore[no-any-return]

    step = bind_kernel(_run_requests, state, get_step_error)
    return replace(step, memory=table, calls_python=table.calls_python)
