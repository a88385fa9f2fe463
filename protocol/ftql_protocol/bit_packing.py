"""Packing of integers or floats into a bit string, least significant bit first."""

from typing import NamedTuple

import numpy as np

from ftql_compiler.primitives import inline
from ftql_compiler.program import Step, bind_kernel
from ftql_compiler.state import ByteArray, FloatPointer, IntArray, Layout, Rows, State
from ftql_protocol.config import FLOAT_BITS


class Section(NamedTuple):
    """A run of equally wide values in a frame, ordered by replica.

    Attributes:
        start_bit: The bit offset of the first value.
        bits: The width of a value.
        values_per_round: Values per replica for each round of the frame.
        values_per_frame: Further values per replica, whatever the frame's length.
    """

    start_bit: int
    bits: int
    values_per_round: int = 0
    values_per_frame: int = 0

    def get_end_bit(self, replica_count: int, round_count: int) -> int:
        """Return the bit offset that follows the section in a frame of `round_count` rounds."""
        values_per_replica = round_count * self.values_per_round + self.values_per_frame
        return self.start_bit + replica_count * values_per_replica * self.bits


class PackingState(State):
    """The values of a section, and the buffer that holds their bits."""

    buffer: ByteArray
    bits: int
    values_per_round: int
    values_per_frame: int
    replica_count: int
    lane_count: int
    block_stride: int  # in values
    values: FloatPointer
    bit_patterns: IntArray  # `values` reinterpreted as integers

    def bind_rows(self, rows: Rows) -> None:
        """Set the fields that describe `rows`, which hold the values."""
        self.set("replica_count", rows.layout.replica_count)
        self.set("lane_count", rows.layout.lane_count)
        self.set("block_stride", rows.block_stride)
        self.set("values", rows.array)
        self.set("bit_patterns", rows.array.view(np.int64))


class _SectionState(PackingState):
    start_bit: int


@inline
def write_bits(buffer: ByteArray, bit_offset: int, bits: int, value: int) -> None:
    """Write `value` and clear the rest of its last byte, which makes the padding zero."""
    index = bit_offset >> 3
    used_bits = bit_offset & 7
    buffer[index] = (buffer[index] & ((1 << used_bits) - 1)) | (value << used_bits)
    for written_bits in range(8 - used_bits, bits, 8):
        index += 1
        remaining_bits = bits - written_bits
        mask = 0xFF if remaining_bits >= 8 else (1 << remaining_bits) - 1
        buffer[index] = (value >> written_bits) & mask


@inline
def read_bits(buffer: ByteArray, bit_offset: int, bits: int) -> int:
    """Read a value of 1 to 64 bits."""
    index = bit_offset >> 3
    used_bits = bit_offset & 7
    # Signed throughout, because numba promotes a mix of signed and unsigned integers to float.
    value = np.int64(buffer[index]) >> used_bits
    for shift in range(8 - used_bits, bits, 8):
        index += 1
        value |= np.int64(buffer[index]) << shift
    return int(value if bits == FLOAT_BITS else value & ((1 << bits) - 1))


def _pack_section(state: _SectionState, start_round: int, round_count: int) -> None:
    bit_offset = state.start_bit
    bits = state.bits
    lane_count = state.lane_count
    for replica in range(state.replica_count):
        index = replica // lane_count * state.block_stride + replica % lane_count
        for _ in range(round_count * state.values_per_round + state.values_per_frame):
            value = state.bit_patterns[index] if bits == FLOAT_BITS else int(state.values[index])
            write_bits(state.buffer, bit_offset, bits, value)
            bit_offset += bits
            index += lane_count


def _unpack_section(state: _SectionState, start_round: int, round_count: int) -> None:
    bit_offset = state.start_bit
    bits = state.bits
    lane_count = state.lane_count
    for replica in range(state.replica_count):
        index = replica // lane_count * state.block_stride + replica % lane_count
        for _ in range(round_count * state.values_per_round + state.values_per_frame):
            if bits == FLOAT_BITS:
                state.bit_patterns[index] = read_bits(state.buffer, bit_offset, bits)
            else:
                state.values[index] = read_bits(state.buffer, bit_offset, bits)
            bit_offset += bits
            index += lane_count


def _build_state(section: Section, rows: Rows, buffer: ByteArray) -> _SectionState:
    state = _SectionState(Layout(), buffer=buffer, **section._asdict())
    state.bind_rows(rows)
    return state


def build_pack_step(section: Section, rows: Rows, buffer: ByteArray) -> Step:
    """Return a step that writes `rows` to `buffer`. A frame's sections must be packed in order."""
    return bind_kernel(_pack_section, _build_state(section, rows, buffer))


def build_unpack_step(section: Section, rows: Rows, buffer: ByteArray) -> Step:
    """Return a step that reads `rows` from `buffer`."""
    return bind_kernel(_unpack_section, _build_state(section, rows, buffer))
