"""A step that runs other steps on request, so that a kernel can decide which steps run.

A block's requests are a count, followed by that many triples (group, start_round, round_count).
"""

from collections.abc import Sequence

import numpy as np

from ftql_compiler.mode import is_interpreting
from ftql_compiler.primitives import inline
from ftql_compiler.state import BlockIntArray, IntArray, Layout
from ftql_compiler.steps import Step, bind_callback
lazy from ftql_compiler import interpreter
lazy from ftql_compiler._numba import call_table

REQUEST_SIZE = 3


def allocate_requests(block_count: int, capacity: int) -> BlockIntArray:
    """Allocate an empty list of up to `capacity` requests for each block."""
    return np.zeros((block_count, 1 + capacity * REQUEST_SIZE), np.int64)


@inline
def append_request(requests: BlockIntArray, group: int, start_round: int, round_count: int) -> None:
    """In a kernel, add a request to the block's list."""
    index = 1 + requests[0] * REQUEST_SIZE
    requests[0] += 1
    requests[index] = group
    requests[index + 1] = start_round
    requests[index + 2] = round_count


def read_requests(requests: BlockIntArray, block: int) -> IntArray:
    """Outside a kernel, return a view of a block's requests, with shape (count, REQUEST_SIZE)."""
    return requests[block, 1:].reshape(-1, REQUEST_SIZE)[: requests[block, 0]]


def bind_step_groups(groups: Sequence[Sequence[Step]], requests: BlockIntArray) -> Step:
    """Return a step that, for each of a block's requests, runs that block of a group's steps.

    They receive the request's `start_round` and `round_count`. Binding loads or compiles them.
    """
    if not is_interpreting():
        return call_table.bind_step_groups(groups, requests, REQUEST_SIZE)

    def run_requests(block: int, start_round: int, round_count: int) -> None:
        for group, frame_start, frame_rounds in read_requests(requests, block).tolist():
            interpreter.run_block_steps(groups[group], block, frame_start, frame_rounds)

    return bind_callback(run_requests, Layout(len(requests)))
