"""Programs: lists of steps that run frame after frame, compiled or interpreted.

A socket driver runs a few steps for each frame. The simulator runs all steps in one program.
"""

from collections.abc import Callable, Sequence
from functools import partial

from ftql_compiler.mode import is_interpreting
from ftql_compiler.steps import Kernel, Step, bind_callback, bind_kernel, interleave_steps
lazy from ftql_compiler import interpreter
lazy from ftql_compiler._numba import call_table

__all__ = [
    "Kernel",
    "Program",
    "Step",
    "bind_callback",
    "bind_kernel",
    "interleave_steps",
]

# loop(start_round, round_count) returns 0, or 1 + the index of the step that failed.
type _Loop = Callable[[int, int], int]


class Program:
    """Steps that run in order, once for each frame of `batch_size` rounds.

    Each step processes all of its blocks before the next step starts. Creating a program loads or
    compiles its kernels, unless `mode.is_interpreting()`.
    """

    def __init__(self, steps: Sequence[Step], batch_size: int, loop: _Loop | None = None) -> None:
        self._steps = tuple(steps)
        if loop is not None:
            self._loop = loop
        elif is_interpreting():
            self._loop = partial(interpreter.run_steps, self._steps, batch_size)
        else:
            self._loop = call_table.CallTable(self._steps).build_loop(batch_size)

    @classmethod
    def split(
        cls, steps: Sequence[Step], batch_size: int, block_count: int, part_count: int
    ) -> list[Program]:
        """Divide `block_count` blocks among up to `part_count` programs that can run at once."""
        if is_interpreting():  # the interpreter holds the GIL
            return [cls(steps, batch_size)]
        loops = call_table.CallTable(steps).split_loops(batch_size, block_count, part_count)
        return [cls(steps, batch_size, loop) for loop in loops]

    def run(self, start_round: int, round_count: int) -> None:
        """Run `round_count` rounds after `start_round` completed ones.

        Compiled kernels run without the GIL. With a `round_count` of 0, the steps run once on an
        empty frame.
        """
        if failed_step_number := self._loop(start_round, round_count):
            get_error = self._steps[failed_step_number - 1].get_error
            assert get_error is not None
            raise get_error()
