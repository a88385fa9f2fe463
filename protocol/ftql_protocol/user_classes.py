"""What the adapters of users' classes share: constructor arguments, replica groups and errors."""

import inspect
import traceback
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ftql_compiler.program import Program, Step, bind_callback
from ftql_compiler.state import FloatArray, Layout, Rows
from ftql_protocol.config import MAX_ROUNDS, PlayerConfig
from ftql_protocol.random_streams import Purpose, derive_stream_keys

USER_ERRORS = (Exception, SystemExit)  # all but KeyboardInterrupt
_NUMERIC_DTYPE_KINDS = "biuf"


def get_signature(function: Callable[..., object]) -> inspect.Signature:
    """Return a signature, whose annotations may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.STRING)


def select_named_arguments(
    function: Callable[..., object], arguments: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the `arguments` that `function` names as parameters."""
    parameters = get_signature(function).parameters
    return {name: value for name, value in arguments.items() if name in parameters}


def describe_user_error(error: BaseException) -> str:
    """Format an error that an adapter caught, with the last line that ran in the user's file."""
    description = f"{type(error).__name__}: {error}"
    frames = [
        (frame.f_code.co_filename, line_number)
        for frame, line_number in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(("ftql_", "ftql.", "contextlib"))
    ]
    if not frames:
        return description
    user_filename = frames[0][0]  # later frames can be in a library
    line_numbers = [line_number for filename, line_number in frames if filename == user_filename]
    return f"{description} ({user_filename}, line {line_numbers[-1]})"


def convert_result(method: str, result: Any, expected_shape: tuple[int, ...]) -> NDArray[Any]:
    """Return the `result` of a user's `method` as an array, or raise ValueError."""
    try:
        array = np.asarray(result)
    except ValueError:  # a ragged list
        array = np.asarray(None)
    is_numeric = array.dtype.kind in _NUMERIC_DTYPE_KINDS
    if is_numeric and array.shape == expected_shape:
        return array
    actual = f"shape {array.shape}" if is_numeric else f"{result!r:.80}"
    raise ValueError(f"{method}() must return real numbers of shape {expected_shape}, not {actual}")


@dataclass(frozen=True)
class ReplicaGroup:
    """The replicas that one instance of a vectorized class serves: all of them, or a single one.

    Attributes:
        blocks: The group's part of the first axis of `Rows.array`.
        lanes: Its part of the last axis.
    """

    first_replica: int
    replica_count: int
    blocks: slice
    lanes: slice

    def read_row(self, rows: Rows, row: int, dtype: type = np.float64) -> NDArray[Any]:
        """Return a copy of one row, with the shape (replica_count,)."""
        return rows.array[self.blocks, row, self.lanes].astype(dtype).ravel()[: self.replica_count]

    def read_rows(self, rows: Rows, first_row: int, row_count: int) -> FloatArray:
        """Return a copy of consecutive rows, with the shape (replica_count, row_count)."""
        by_lane = rows.array[self.blocks, first_row : first_row + row_count, self.lanes].mT
        return by_lane.copy().reshape(-1, row_count)[: self.replica_count]

    def write_row(self, rows: Rows, row: int, values: ArrayLike) -> None:
        """Store one number, or one for each replica."""
        if isinstance(values, np.ndarray):
            self.write_rows(rows, row, values[:, np.newaxis])
        else:
            rows.array[self.blocks, row, self.lanes] = values

    def write_rows(self, rows: Rows, first_row: int, values: NDArray[Any]) -> None:
        """Store `values`, of shape (replica_count, row_count). Unused lanes keep their values."""
        row_count = values.shape[1]
        by_lane = rows.array[self.blocks, first_row : first_row + row_count, self.lanes].mT
        full_block_count, remainder = divmod(self.replica_count, by_lane.shape[1])
        full_blocks = by_lane[:full_block_count]
        full_blocks[...] = values[: self.replica_count - remainder].reshape(full_blocks.shape)
        if remainder:
            by_lane[-1, :remainder] = values[-remainder:]


def split_replicas(layout: Layout) -> list[ReplicaGroup]:
    """Return one group for each replica."""
    groups = []
    for replica in range(layout.replica_count):
        block, lane = divmod(replica, layout.lane_count)
        groups.append(ReplicaGroup(replica, 1, slice(block, block + 1), slice(lane, lane + 1)))
    return groups


def group_replicas(config: PlayerConfig, layout: Layout) -> list[ReplicaGroup]:
    """Return the groups for the instances of a vectorized class."""
    if config.activity < 1:  # each replica then has its own clock
        return split_replicas(layout)
    return [ReplicaGroup(0, layout.replica_count, slice(None), slice(None))]


def create_generators(
    config: PlayerConfig, purpose: Purpose, groups: Sequence[ReplicaGroup]
) -> Iterator[np.random.Generator]:
    """Yield a generator for each group, seeded by the stream of its first replica."""
    keys = derive_stream_keys(config.seed, purpose, config.player, Layout(config.replica_count))
    for group in groups:
        yield np.random.default_rng(keys[group.first_replica, 0])


def bind_group_callbacks(callbacks: Sequence[Callable[[int, int], None]], layout: Layout) -> Step:
    """Return a step that calls each group's `callback(start_round, round_count)` once a frame.

    A group of all replicas is called with block 0, so its program must not be split by block.
    """

    def call_block(block: int, start_round: int, round_count: int) -> None:
        for callback in callbacks[block * layout.lane_count : (block + 1) * layout.lane_count]:
            callback(start_round, round_count)

    return bind_callback(call_block, Layout(len(callbacks), layout.lane_count))


def synchronize_blocks(config: PlayerConfig, steps: Sequence[Step]) -> list[Step]:
    """Adapt a player's `steps` for a caller that runs all of them on one block after another.

    An instance for all replicas needs every block to complete a step before the next one starts.
    """
    if config.activity < 1 or not any(step.callback for step in steps):
        return list(steps)
    program = Program(steps, batch_size=MAX_ROUNDS)

    def run_all_blocks(block: int, start_round: int, round_count: int) -> None:
        program.run(start_round, round_count)

    return [bind_callback(run_all_blocks, Layout())]
