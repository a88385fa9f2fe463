"""The state through which a step calls a game's kernel, with the parameters of the current round.

Blocks of replicas run at different rounds on different threads. If the game changes over time,
each block therefore has its own copy of the parameters, and applies the changes as it reaches them.
"""

from math import ceil
from typing import Any

import numpy as np

from ftql_compiler.math import log
from ftql_compiler.primitives import Words, inline
from ftql_compiler.state import (
    ConstantIntArray,
    FloatPointer,
    IntArray,
    Layout,
    MutableInt,
    NativeFunction,
    Rows,
    State,
)
from ftql_games.timeline import GameTimeline, KernelGetter
from ftql_protocol.random_streams import Purpose, derive_stream_keys, draw_uniform

_NO_MORE_CHANGES = np.iinfo(np.int64).max  # ends `change_rounds`


class GameKernelState(State):
    """A game's kernel and its arguments. `build_kernel_fields` returns the fields' values."""

    function: NativeFunction
    int_parameters: ConstantIntArray
    float_parameters: FloatPointer
    scratch: Rows
    lane_count: int

    has_changes: int
    parameter_words: IntArray  # the block's memory of both kinds of parameter
    change_rounds: IntArray
    change_indices: IntArray  # into `parameter_words`
    change_words: IntArray
    applied_change_count: MutableInt

    random_row_count: int
    random_rows: Rows  # the end of `scratch`
    fading_key: Words


@inline
def prepare_round(state: GameKernelState, round_index: int) -> None:
    """Set the kernel's parameters and random rows for `round_index`, which must not decrease."""
    if state.has_changes:
        change = state.applied_change_count
        while state.change_rounds[change] <= round_index:
            state.parameter_words[state.change_indices[change]] = state.change_words[change]
            change += 1
        state.applied_change_count = change
    for row in range(state.random_row_count):
        position = round_index * state.random_row_count + row
        state.random_rows[row] = -log(1.0 - draw_uniform(state.fading_key, position))


def build_kernel_fields(
    timeline: GameTimeline, get_kernel: KernelGetter, layout: Layout, seed: int
) -> dict[str, Any]:
    """Return the fields of a `GameKernelState`, for the kernel that `get_kernel` selects."""
    kernel = get_kernel(timeline.get_game(0))
    scratch_row_count = timeline.count_scratch_rows(get_kernel)
    scratch = layout.allocate_rows(scratch_row_count + kernel.random_row_count)
    fields = {
        "function": kernel.function,
        "int_parameters": kernel.int_parameters,
        "float_parameters": kernel.float_parameters,
        "scratch": scratch,
        "lane_count": layout.lane_count,
        "random_row_count": kernel.random_row_count,
        "random_rows": scratch.slice(scratch_row_count, kernel.random_row_count),
        "fading_key": derive_stream_keys(seed, Purpose.FADING, 0, layout),
    }
    if timeline.is_constant:
        return fields
    return fields | _build_change_fields(timeline, get_kernel, layout)


def _build_change_fields(
    timeline: GameTimeline, get_kernel: KernelGetter, layout: Layout
) -> dict[str, Any]:
    int_changes, float_changes = timeline.compute_parameter_changes(get_kernel)
    int_row_count = ceil(len(int_changes.initial_values) / layout.lane_count)
    float_offset = int_row_count * layout.lane_count
    float_end = float_offset + len(float_changes.initial_values)
    memory = layout.allocate_scratch(float_end)
    words = memory.array.reshape(layout.block_count, -1).view(np.int64)
    words[:, : len(int_changes.initial_values)] = int_changes.initial_values
    words[:, float_offset:float_end] = float_changes.initial_values.view(np.int64)

    rounds = np.concatenate([int_changes.rounds, float_changes.rounds])
    indices = np.concatenate([int_changes.indices, float_offset + float_changes.indices])
    change_words = np.concatenate([int_changes.values, float_changes.values.view(np.int64)])
    order = np.argsort(rounds, kind="stable")
    return {
        "int_parameters": memory,
        "float_parameters": memory.slice(int_row_count, len(memory) - int_row_count),
        "has_changes": True,
        "parameter_words": memory,
        "change_rounds": np.append(rounds[order], _NO_MORE_CHANGES),
        "change_indices": indices[order],
        "change_words": change_words[order],
    }
