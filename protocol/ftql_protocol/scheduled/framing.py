"""Round frames under scheduled play, which hold only the replicas at a frame boundary."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ftql_compiler.program import Program
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import PlayerConfig
from ftql_protocol.framing import Envelope
from ftql_protocol.scheduled.frame_boundaries import Frame
from ftql_protocol.scheduled.variable_packing import (
    PackingMode,
    VariableSection,
    build_variable_step,
)

_get_envelope = lru_cache(maxsize=1024)(Envelope.from_bit_count)


class MessagePacker:
    """Converts between one direction's payloads and the rows of some of a player's replicas.

    Args:
        sections: The payload's sections, in order.
        max_bits_per_replica: A bound on one replica's part of a payload.
        is_sender: Whether this end packs the payloads. The other end unpacks them.
    """

    def __init__(
        self, sections: Sequence[VariableSection], max_bits_per_replica: int, is_sender: bool
    ) -> None:
        layout = sections[0].rows.layout
        self._round_counts = np.zeros((layout.block_count, layout.lane_count), np.int64)
        self._cursor = np.zeros(1, np.int64)
        self._payload = bytearray((layout.replica_count * max_bits_per_replica + 7) // 8)
        self._sections = [section._replace(round_counts=self._round_counts) for section in sections]
        self._program = self._build_program("pack" if is_sender else "unpack")
        self._measure_program = self._program if is_sender else self._build_program("measure")

    def pack(self, frames: Sequence[Frame]) -> bytes | None:
        """Return the round frame for `frames`, or None if they have no bits."""
        envelope = self.measure(frames)
        return envelope.header + self._payload[: envelope.size] if envelope else None

    def measure(self, frames: Sequence[Frame]) -> Envelope | None:
        """Select `frames`, and return their message's envelope, or None if they have no bits."""
        self._round_counts.fill(0)
        for frame in frames:
            self._round_counts[frame.block] = frame.round_count
        self._cursor[0] = 0
        self._measure_program.run(0, 1)
        bit_count = self._cursor.item()
        return _get_envelope(bit_count) if bit_count else None

    def unpack(self, payload: bytes) -> None:
        """Write the rows of the frames last measured, from a payload of their envelope."""
        self._payload[: len(payload)] = payload
        self._cursor[0] = 0
        self._program.run(0, 1)

    def _build_program(self, mode: PackingMode) -> Program:
        buffer = np.frombuffer(self._payload, np.uint8)
        steps = [
            build_variable_step(mode, section, buffer, self._cursor) for section in self._sections
        ]
        return Program(steps, 1)


def build_uplink_packer(
    config: PlayerConfig, buffers: FrameBuffers, is_sender: bool
) -> MessagePacker:
    """Return the packer of `buffers.received` and `buffers.actions`."""
    sections = [
        VariableSection(buffers.received, 1, values_per_frame=config.acknowledgement_count),
        VariableSection(buffers.actions, config.action_bits, values_per_round=1),
    ]
    max_bits = config.acknowledgement_count + config.batch_size * config.action_bits
    return MessagePacker(sections, max_bits, is_sender)


def build_downlink_packer(
    config: PlayerConfig, buffers: FrameBuffers, is_sender: bool
) -> MessagePacker:
    """Return the packer of `buffers.codes`."""
    section = VariableSection(
        buffers.codes,
        config.quantizer.bits,
        values_per_round=0 if config.uses_windows else config.codes_per_round,
        values_per_frame=config.code_row_count if config.uses_windows else 0,
        widths=buffers.code_widths,
    )
    return MessagePacker([section], config.code_row_count * config.quantizer.max_bits, is_sender)


def unpack_actions(
    packer: MessagePacker,
    config: PlayerConfig,
    buffers: FrameBuffers,
    frames: Sequence[Frame],
    message: bytes,
) -> bool:
    """Unpack an uplink round frame into `buffers`, and return whether it is valid.

    Even if it is not, `buffers.actions` stay in range, as kernels assume.
    """
    envelope = packer.measure(frames)
    payload = envelope.extract_payload(message) if envelope else None
    if payload is None:
        return False
    packer.unpack(payload)
    actions = buffers.actions.array
    if config.action_count == 1 << config.action_bits or actions.max() < config.action_count:
        return True
    np.minimum(actions, config.action_count - 1, out=actions)
    return False
