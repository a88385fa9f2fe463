"""Steps: kernels bound to their states, and Python callbacks.

A kernel is `kernel(state, start_round, round_count)`: for one block of replicas, it processes the
frame of `round_count` rounds that follows `start_round` completed ones.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from ftql_compiler.state import ByteArray, IntArray, Layout, State

type Kernel = Callable[[Any, int, int], int | None]
type ErrorFactory = Callable[[], BaseException]


@dataclass(frozen=True, eq=False)
class Step:
    """A function that a `Program` calls once for each block and frame.

    It is a `kernel` with its `state`, a `callback`, or the `address` of a fused loop.
    """

    arguments: IntArray  # the C function's first argument for each block
    kernel: Any = None
    state: Any = None
    callback: Callable[[int, int, int], int] | None = None
    address: int = 0
    memory: object = None  # keeps alive what the step knows only by address
    get_error: ErrorFactory | None = None  # explains a status other than 0
    enable_flag: ByteArray | None = None
    calls_python: bool = False  # a kernel that calls other steps, of which some call Python

    def with_enable_flag(self, enable_flag: ByteArray) -> Step:
        """The same step, skipped in frames where the first byte of `enable_flag` is 0."""
        return replace(self, enable_flag=enable_flag)


def bind_kernel(kernel: Kernel, state: State, get_error: ErrorFactory | None = None) -> Step:
    """Bind `kernel` to `state`. Nothing is compiled until a `Program` needs the step.

    If the kernel returns a status other than 0, `Program.run` raises `get_error()`.
    """
    return Step(state.get_addresses(), kernel, state, get_error=get_error)


def bind_callback(callback: Callable[[int, int, int], None], layout: Layout) -> Step:
    """A step that calls `callback(block, start_round, round_count)` for each block of `layout`.

    `Program.run` raises what the callback raises.
    """
    errors: list[BaseException] = []

    def call_and_catch(block: int, start_round: int, round_count: int) -> int:
        try:
            callback(block, start_round, round_count)
        except BaseException as error:  # an exception cannot unwind through the C caller
            errors.append(error)
            return 1
        return 0

    return Step(np.arange(layout.block_count), callback=call_and_catch, get_error=errors.pop)


def interleave_steps(chains: Iterable[Sequence[Step]]) -> list[Step]:
    """Take one step from each independent chain in turn, so that the processor overlaps them."""
    return [step for steps in zip_longest(*chains) for step in steps if step]
