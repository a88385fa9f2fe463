"""Counts one player's messages under scheduled play, where their sizes can vary."""

from typing import NamedTuple

import numpy as np

from ftql_compiler.math import minimum
from ftql_compiler.primitives import Lanes, floor, inline, where
from ftql_compiler.program import bind_kernel
from ftql_compiler.state import IntArray, Rows, State
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import PlayerConfig
from ftql_protocol.framing import FIXINT_BITS


class MessageCounts(NamedTuple):
    """The messages in one direction, counted as if each replica had a connection of its own.

    Attributes:
        bit_counts: [size], a payload length that has the envelope of all messages of that size.
        message_counts: [replica, size].
        total_bits: The payload bits of all replicas.
    """

    bit_counts: IntArray
    message_counts: IntArray
    total_bits: int


class _CounterState(State):
    acknowledgement_count: int
    action_bits: int
    codes_per_round: int
    codes_per_frame: int
    code_bits: int  # 0 if there are code_widths
    code_widths: Rows
    uplink_bits: Lanes
    downlink_bits: Lanes
    uplink_sizes: Rows  # a histogram, indexed by `_compute_size_index`
    downlink_sizes: Rows
    shared_downlink_bits: Rows


@inline
def _compute_size_index(bit_count: Lanes) -> Lanes:
    """Return 0 for no message, 1 for a fixint, and otherwise 1 + the payload's bytes."""
    return where(
        bit_count <= FIXINT_BITS, minimum(bit_count, 1.0), 1.0 + floor((bit_count + 7) / 8)
    )


def _count_messages(state: _CounterState, start_round: int, round_count: int) -> None:
    uplink_bits = float(state.acknowledgement_count + round_count * state.action_bits)
    state.uplink_bits += uplink_bits
    state.uplink_sizes[_compute_size_index(uplink_bits)] += 1.0
    code_count = round_count * state.codes_per_round + state.codes_per_frame
    downlink_bits = float(code_count * state.code_bits)
    if not state.code_bits:
        for row in range(code_count):
            downlink_bits += state.code_widths[row]
    state.downlink_bits += downlink_bits
    state.downlink_sizes[_compute_size_index(downlink_bits)] += 1.0
    state.shared_downlink_bits[0] += downlink_bits


class MessageCounter:
    """Its `step` runs once a frame, after the encoder.

    Args:
        config: The player's configuration.
        buffers: The player's buffers.
        shared_downlink_bits: One row, to which the counters of all players add.
    """

    def __init__(
        self, config: PlayerConfig, buffers: FrameBuffers, shared_downlink_bits: Rows
    ) -> None:
        layout = shared_downlink_bits.layout
        max_uplink_bits = config.acknowledgement_count + config.batch_size * config.action_bits
        max_downlink_bits = config.code_row_count * config.quantizer.max_bits
        self._state = _CounterState(
            layout,
            acknowledgement_count=config.acknowledgement_count,
            action_bits=config.action_bits,
            codes_per_round=0 if config.uses_windows else config.codes_per_round,
            codes_per_frame=config.code_row_count if config.uses_windows else 0,
            code_bits=config.quantizer.bits if buffers.code_widths is None else 0,
            code_widths=buffers.code_widths or buffers.codes,
            uplink_sizes=layout.allocate_rows(_count_size_indices(max_uplink_bits)),
            downlink_sizes=layout.allocate_rows(_count_size_indices(max_downlink_bits)),
            shared_downlink_bits=shared_downlink_bits,
        )
        self.step = bind_kernel(_count_messages, self._state)

    def get_uplink_counts(self) -> MessageCounts:
        """Return the messages that the player sent."""
        return self._read_counts(self._state.uplink_sizes, "uplink_bits")

    def get_downlink_counts(self) -> MessageCounts:
        """Return the messages that the player was sent. A frame of no bits has none."""
        return self._read_counts(self._state.downlink_sizes, "downlink_bits")

    def _read_counts(self, sizes: Rows, bits_field: str) -> MessageCounts:
        return MessageCounts(
            bit_counts=np.maximum(8 * np.arange(len(sizes) - 1), 1),
            message_counts=sizes.read()[:, 1:].astype(np.int64),
            total_bits=int(self._state.read(bits_field).sum()),
        )


def _count_size_indices(max_bit_count: int) -> int:
    return 2 + (max_bit_count + 7) // 8
