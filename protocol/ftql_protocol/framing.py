"""Round frames: their sections, their msgpack envelope, and the journal record of both."""

from dataclasses import dataclass
from typing import Self

import msgpack
import numpy as np

from ftql_compiler.program import Step, bind_kernel
from ftql_compiler.state import ByteArray, FloatArray, Layout, State
from ftql_protocol.bit_packing import Section, build_pack_step, build_unpack_step
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import FLOAT_BITS, PlayerConfig

PROBABILITY_SUM_TOLERANCE = 1e-6
PRESENT = b"\x01"  # the first byte of the record of a player that played the frame
FIXINT_BITS = 7  # msgpack encodes an integer of up to this many bits as one byte
_BIN_HEADER_SIZES = {b"\xc4": 2, b"\xc5": 3, b"\xc6": 5}  # by the first byte


@dataclass(frozen=True, slots=True)
class Envelope:
    """The msgpack encoding of a payload: a positive fixint up to 7 bits, otherwise a bin.

    Attributes:
        bit_count: The payload's length in bits.
        size: The payload's length in bytes.
        header: The bytes that precede the payload.
        padding_mask: The bits of the last byte that must be zero.
    """

    bit_count: int
    size: int
    header: bytes
    padding_mask: int

    @classmethod
    def from_bit_count(cls, bit_count: int) -> Self:
        """Return the envelope of a payload of `bit_count` bits, which must be positive."""
        size = (bit_count + 7) // 8
        header = b"" if bit_count <= FIXINT_BITS else msgpack.packb(bytes(size))[:-size]
        last_byte_bits = (bit_count - 1) % 8 + 1
        return cls(bit_count, size, header, padding_mask=(0xFF << last_byte_bits) & 0xFF)

    def extract_payload(self, frame: bytes) -> bytes | None:
        """Return the payload, or None if the header, length or padding of `frame` is wrong."""
        size = self.size
        if len(frame) < size or frame[:-size] != self.header or frame[-1] & self.padding_mask:
            return None
        return frame[-size:]


def is_round_frame(frame: bytes) -> bool:
    """Return whether `frame` is a msgpack fixint or bin, of any length."""
    if len(frame) == 1:
        return frame[0] < 1 << FIXINT_BITS
    header_size = _BIN_HEADER_SIZES.get(frame[:1], len(frame))
    return int.from_bytes(frame[1:header_size]) == len(frame) - header_size > 0


def get_payload(frame: bytes) -> bytes:
    """Return the payload of a round frame, without its msgpack header."""
    return frame[_BIN_HEADER_SIZES.get(frame[:1], 0) :]


def are_valid_strategies(data: bytes, strategy_count: int, action_count: int) -> bool:
    """Return whether `data` holds `strategy_count` probability vectors of little-endian float64."""
    if len(data) != 8 * strategy_count * action_count:
        return False
    probabilities = np.frombuffer(data, "<f8").reshape(strategy_count, action_count)
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        return False
    return bool((abs(probabilities.sum(axis=1) - 1) < PROBABILITY_SUM_TOLERANCE).all())


class Framing:
    """The layout of one player's frames and journal records.

    A record is a presence byte (1 if the player took part in the frame), the uplink payload and
    the downlink payload.

    Attributes:
        downlink_offset: The byte offset of the downlink payload in a record.
        record_size: The length of a record in bytes.
    """

    def __init__(self, config: PlayerConfig) -> None:
        self.config = config
        replica_count = config.replica_count
        self._strategy = Section(
            start_bit=0,
            bits=FLOAT_BITS,
            values_per_frame=config.action_count if config.reports_strategy else 0,
        )
        self._acknowledgements = Section(
            start_bit=self._strategy.get_end_bit(replica_count, 0),
            bits=1,
            values_per_frame=config.acknowledgement_count,
        )
        self._actions = Section(
            start_bit=self._acknowledgements.get_end_bit(replica_count, 0),
            bits=config.action_bits,
            values_per_round=1,
        )
        self._codes = Section(
            start_bit=0, bits=config.quantizer.bits, values_per_round=config.codes_per_round
        )
        self._bit_values = 1 << np.arange(config.action_bits)
        self.downlink_offset = 1 + self.get_uplink_envelope(config.batch_size).size
        self.record_size = self.downlink_offset + self.get_downlink_envelope(config.batch_size).size

    def get_uplink_envelope(self, round_count: int) -> Envelope:
        """Return the envelope of an uplink frame of `round_count` rounds."""
        bit_count = self._actions.get_end_bit(self.config.replica_count, round_count)
        return Envelope.from_bit_count(bit_count)

    def get_downlink_envelope(self, round_count: int) -> Envelope:
        """Return the envelope of a downlink frame of `round_count` rounds."""
        bit_count = self._codes.get_end_bit(self.config.replica_count, round_count)
        return Envelope.from_bit_count(bit_count)

    def are_valid_payloads(self, payloads: ByteArray, round_count: int) -> bool:
        """Return whether uplink payloads hold valid actions and strategies, as kernels assume.

        Args:
            payloads: Shape (frames, payload bytes).
            round_count: The number of rounds in each frame.
        """
        config, section = self.config, self._actions
        if config.reports_strategy:
            strategies = payloads[:, : self._acknowledgements.start_bit // 8].tobytes()
            strategy_count = len(payloads) * config.replica_count
            if not are_valid_strategies(strategies, strategy_count, config.action_count):
                return False
        if config.action_count == 1 << section.bits:
            return True
        end_bit = section.get_end_bit(config.replica_count, round_count)
        bits = np.unpackbits(payloads, axis=1, bitorder="little")[:, section.start_bit : end_bit]
        actions = bits.reshape(-1, section.bits) @ self._bit_values
        return bool(actions.max(initial=0) < config.action_count)

    def are_valid_records(self, records: ByteArray, round_count: int) -> bool:
        """Return whether `records`, one per row, are valid and cover `round_count` rounds."""
        batch_size = self.config.batch_size
        full_frame_count, remaining_rounds = divmod(round_count, batch_size)
        if len(records) != full_frame_count + bool(remaining_rounds):
            return False
        groups = (
            (records[:full_frame_count], batch_size),
            (records[full_frame_count:], remaining_rounds),
        )
        return all(
            self.are_valid_payloads(group[group[:, 0] > 0, 1 : self.downlink_offset], frame_rounds)
            for group, frame_rounds in groups
        )

    def build_record(self, uplink: bytes | None, downlink: bytes | None) -> bytes:
        """Return the record of a frame's two round frames, which are None if it was missed."""
        if not (uplink and downlink):
            return bytes(self.record_size)
        uplink_part = (PRESENT + get_payload(uplink)).ljust(self.downlink_offset, b"\0")
        return (uplink_part + get_payload(downlink)).ljust(self.record_size, b"\0")

    def align_acknowledgements(self, records: ByteArray, delivered: FloatArray) -> ByteArray:
        """Return `records`, one per row, with each played one acknowledging its own codes.

        The last played record's acknowledgements are in no record, and come from `delivered`,
        which has the shape (replica_count, batch_size).
        """
        section = self._acknowledgements
        columns = slice(8 + section.start_bit, 8 + self._actions.start_bit)  # after the presence
        played_rows = np.flatnonzero(records[:, 0])
        bits = np.unpackbits(records, axis=1, bitorder="little")
        bits[played_rows[:-1], columns] = bits[played_rows[1:], columns]
        bits[played_rows[-1:], columns] = delivered.ravel()
        return np.packbits(bits, axis=1, bitorder="little")

    def build_uplink_steps(
        self, buffers: FrameBuffers, record: ByteArray, pack: bool
    ) -> list[Step]:
        """Return steps that pack `buffers` into `record`, or unpack it. The actions come last."""
        sections = [
            (self._strategy, buffers.strategy),
            (self._acknowledgements, buffers.received),
            (self._actions, buffers.actions),
        ]
        build_step = build_pack_step if pack else build_unpack_step
        return [
            build_step(section, rows, record[1:])
            for section, rows in sections
            if section.values_per_round or section.values_per_frame
        ]

    def build_downlink_step(self, buffers: FrameBuffers, record: ByteArray, pack: bool) -> Step:
        """Return a step that packs `buffers.codes` into `record`, or unpacks them from it."""
        build_step = build_pack_step if pack else build_unpack_step
        return build_step(self._codes, buffers.codes, record[self.downlink_offset :])


class RecordReader(State):
    """Copies one stored record per frame into the buffer where a live record would arrive."""

    records: ByteArray
    start_round: int  # the number of rounds completed before the first record
    batch_size: int
    target: ByteArray
    record_size: int

    @classmethod
    def from_target(cls, target: ByteArray, batch_size: int) -> Self:
        """Return a reader of records that have the length of `target`."""
        return cls(Layout(), target=target, record_size=len(target), batch_size=batch_size)

    def load_records(self, records: bytes, start_round: int) -> None:
        """Set the records to read. The first is the frame that begins at `start_round`."""
        self.set("records", np.frombuffer(records, np.uint8))
        self.set("start_round", start_round)

    def build_step(self) -> Step:
        """Return the step that copies the current frame's record."""
        return bind_kernel(_copy_record, self)


def _copy_record(state: RecordReader, start_round: int, round_count: int) -> None:
    offset = (start_round - state.start_round) // state.batch_size * state.record_size
    for index in range(state.record_size):
        state.target[index] = state.records[offset + index]
