"""Bit packing where replicas differ in their frames' lengths, or values in their widths.

The order is that of `bit_packing`: by replica, then by row, least significant bit first. Steps
share a cursor, the bit offset in the buffer, which each one advances and the caller resets to 0.
"""

from typing import Literal, NamedTuple

from ftql_compiler.primitives import inline
from ftql_compiler.program import Kernel, Step, bind_kernel
from ftql_compiler.state import ByteArray, FloatPointer, IntArray, Layout, Rows
from ftql_protocol.bit_packing import PackingState, read_bits, write_bits
from ftql_protocol.config import FLOAT_BITS

type PackingMode = Literal["pack", "unpack", "measure"]


class VariableSection(NamedTuple):
    """A run of values in a message.

    Attributes:
        rows: The values.
        bits: The width of every value, unless there are `widths`.
        values_per_round: Values per replica for each round of its frame.
        values_per_frame: Further values per replica, whatever its frame's length.
        widths: The width of each value, with the shape of `rows`. A value of width 0 is not
            packed, and unpacks as 0.
        round_counts: [replica], the length of its frame, or 0 to leave the replica out. By
            default every replica has the step's `round_count`.
    """

    rows: Rows
    bits: int
    values_per_round: int = 0
    values_per_frame: int = 0
    widths: Rows | None = None
    round_counts: IntArray | None = None


class _VariableState(PackingState):
    cursor: IntArray
    width_block_stride: int  # 0 if there are no `widths`
    widths: FloatPointer
    has_round_counts: int  # 0 or 1
    round_counts: IntArray


@inline
def _pack_value(state: _VariableState, index: int, bits: int) -> None:
    if bits:
        value = state.bit_patterns[index] if bits == FLOAT_BITS else int(state.values[index])
        write_bits(state.buffer, state.cursor[0], bits, value)


@inline
def _unpack_value(state: _VariableState, index: int, bits: int) -> None:
    if bits == FLOAT_BITS:
        state.bit_patterns[index] = read_bits(state.buffer, state.cursor[0], bits)
    else:
        state.values[index] = read_bits(state.buffer, state.cursor[0], bits) if bits else 0


@inline
def _skip_value(state: _VariableState, index: int, bits: int) -> None:
    pass


def _build_kernel(process_value: Kernel) -> Kernel:
    def process_section(state: _VariableState, start_round: int, round_count: int) -> None:
        for replica in range(state.replica_count):
            frame_rounds = state.round_counts[replica] if state.has_round_counts else round_count
            if not frame_rounds:
                continue
            block = replica // state.lane_count
            for row in range(frame_rounds * state.values_per_round + state.values_per_frame):
                offset = row * state.lane_count + replica % state.lane_count
                bits = state.bits
                if state.width_block_stride:
                    bits = int(state.widths[block * state.width_block_stride + offset])
                process_value(state, block * state.block_stride + offset, bits)
                state.cursor[0] += bits

    return process_section


_KERNELS: dict[PackingMode, Kernel] = {
    "pack": _build_kernel(_pack_value),
    "unpack": _build_kernel(_unpack_value),
    "measure": _build_kernel(_skip_value),
}


def build_variable_step(
    mode: PackingMode, section: VariableSection, buffer: ByteArray, cursor: IntArray
) -> Step:
    """Return a step that processes `section` for all replicas, from the bit offset `cursor[0]`.

    It does not check the length of `buffer`. "measure" only advances the cursor, and so gives
    the length that a message must have before it is unpacked.
    """
    state = _VariableState(
        Layout(),
        buffer=buffer,
        cursor=cursor,
        bits=section.bits,
        values_per_round=section.values_per_round,
        values_per_frame=section.values_per_frame,
    )
    state.bind_rows(section.rows)
    if section.widths is not None:
        state.set("widths", section.widths.array)
        state.set("width_block_stride", section.widths.block_stride)
    if section.round_counts is not None:
        state.set("round_counts", section.round_counts)
        state.set("has_round_counts", 1)
    return bind_kernel(_KERNELS[mode], state)
