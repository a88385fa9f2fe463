"""The journal: every action and code of a run, in checksummed, append-only records.

After the magic line, each record is a kind (1 byte), a length and a CRC-32 of the kind and body
(4 bytes each, little-endian), and a body compressed with zlib. A FRAMES body is a range of rounds
followed by one row for each frame or, under scheduled play, for each segment of rounds.
"""

import math
import os
import struct
import time
import zlib
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from enum import Enum
from functools import lru_cache
from typing import IO, NamedTuple

import msgspec

from ftql_protocol.errors import InputError, RunError

MAGIC = b"ftql journal 2\n"
_VERSION_1_MAGIC = b"ftql journal 1\n"  # its records are a subset of version 2's
_MAGIC_PREFIX = b"ftql journal "
_RECORD_HEADER = struct.Struct("<cII")
_ROUND_RANGE = struct.Struct("<QQ")
_MAX_PENDING_BYTES = 1 << 20
_MIN_CHUNK_BYTES = 1 << 16
_COMPRESSION_LEVEL = 1
_RETAINED_FRACTION = 1 / 16  # of `max_bytes`, for agents that are a few frames behind

# A frame that took this long is synced before its codes are sent. Faster frames are synced in
# batches, because one sync would take longer than the frame.
SLOW_FRAME_SECONDS = 0.005


class RecordKind(bytes, Enum):
    SETTINGS = b"S"  # JSON
    PLAYER_CONFIGS = b"T"  # msgpack
    FRAMES = b"F"
    DEADLINE = b"D"  # msgpack; marks scheduled play in which players can miss frames
    EARLY_REPORTS = b"E"  # msgpack; those of the players that have left
    FINAL_REPORTS = b"R"  # msgpack; marks a finished run


class Chunk(NamedTuple):
    """The rows of the consecutive frames from `start_round` up to, but excluding, `end_round`."""

    start_round: int
    end_round: int
    rows: bytes


class _Record(NamedTuple):
    kind: bytes
    body: bytes
    end_offset: int


class Journal:
    """Stores one row for each frame, and metadata records, in a seekable binary file.

    Args:
        file: An unbuffered file, empty or holding a journal. Reading stops at the first corrupt
            record, and the next write replaces everything from there on.
        name: How error messages refer to the file.
        is_durable: Whether writes are synced to the disk, and slow frames are written at once.
        clock: The time source, in seconds, that detects slow frames.
        max_bytes: For a file that is never reopened, the size at which old rows are discarded.

    Attributes:
        first_round: The first round whose row has not been discarded.
    """

    def __init__(
        self,
        file: IO[bytes],
        name: str = "the journal",
        is_durable: bool = False,
        clock: Callable[[], float] = time.monotonic,
        max_bytes: float = math.inf,
    ) -> None:
        self._max_bytes = max_bytes
        self.first_round = 0
        self._file = file
        self._name = name
        self._is_durable = is_durable
        self._clock = clock
        #: Called before each write, to sync other files that the records depend on.
        self.before_write: Callable[[], None] = lambda: None
        self._metadata: dict[bytes, bytes] = {}
        self.completed_rounds = 0  # includes the pending rows
        self._written_rounds = 0
        self._pending_rows = bytearray()
        self._last_append_time = -math.inf
        self._end_offset = len(MAGIC)
        self._final_reports_offset: int | None = None
        # Small records share a chunk, so that the index stays small when every frame is a record.
        self._chunk_start_rounds = array("Q")
        self._chunk_offsets = array("Q")
        self._last_chunk_size = _MIN_CHUNK_BYTES
        self._last_frames_start_round = 0
        self._last_frames_offset = 0
        self._read_cached_chunk = lru_cache(maxsize=4)(self._read_stored_chunk)
        self._scan_records()

    @property
    def is_empty(self) -> bool:
        return not self._metadata

    @property
    def is_finished(self) -> bool:
        return RecordKind.FINAL_REPORTS in self._metadata

    def read_metadata[Value](self, kind: RecordKind, value_type: type[Value]) -> Value | None:
        """Decode the latest record of `kind` as `value_type`. Return None if there is none."""
        if kind not in self._metadata:
            return None
        decode = msgspec.json.decode if kind is RecordKind.SETTINGS else msgspec.msgpack.decode
        try:
            return decode(self._metadata[kind], type=value_type)
        except msgspec.DecodeError as error:
            raise InputError(f"{self._name} is corrupt: {error}") from None

    def write_metadata(self, kind: RecordKind, body: bytes) -> None:
        """Write the pending rows, and then a record of `kind`."""
        self.flush()
        self._register_metadata(self._write_record(kind, body))

    def append_row(self, row: bytes | bytearray, round_count: int) -> None:
        """Add the row of a frame of `round_count` rounds."""
        self._pending_rows += row
        self.completed_rounds += round_count
        if self._is_durable:
            now = self._clock()
            if now - self._last_append_time >= SLOW_FRAME_SECONDS:
                self.flush()
                now = self._clock()  # a slow disk must not make the next frame count as slow
            self._last_append_time = now
        if len(self._pending_rows) >= _MAX_PENDING_BYTES:
            self.flush()

    def flush(self) -> None:
        """Write the pending rows."""
        if self.completed_rounds > self._written_rounds:
            round_range = _ROUND_RANGE.pack(self._written_rounds, self.completed_rounds)
            record = self._write_record(RecordKind.FRAMES, round_range + self._pending_rows)
            self._register_frames(record, self.completed_rounds)
            self._pending_rows.clear()
            if self._end_offset > self._max_bytes:
                self._discard_old_chunks()

    def reopen(self, batch_size: int) -> None:
        """Prepare to extend a run: drop its final reports, and a last frame that is short."""
        self._metadata.pop(RecordKind.FINAL_REPORTS, None)
        if self._final_reports_offset is not None:
            self._end_offset = self._final_reports_offset
            self._final_reports_offset = None
        if self.completed_rounds % batch_size:  # a short frame is alone in its record
            self.completed_rounds = self._written_rounds = self._last_frames_start_round
            self._end_offset = self._last_frames_offset
            if self._chunk_offsets[-1] == self._last_frames_offset:
                self._chunk_offsets.pop()
                self._chunk_start_rounds.pop()
            self._last_chunk_size = _MIN_CHUNK_BYTES
            self._read_cached_chunk.cache_clear()

    def read_chunk(self, round_index: int) -> Chunk:
        """Return the chunk that contains `round_index`, or else the pending rows."""
        if round_index >= self._written_rounds:
            return Chunk(self._written_rounds, self.completed_rounds, bytes(self._pending_rows))
        if round_index < self.first_round:
            raise RunError(
                f"an agent needs round {round_index + 1:,}, which {self._name} has discarded;"
                " use `out` to keep every round"
            )
        chunk_index = bisect_right(self._chunk_start_rounds, round_index) - 1
        return self._read_cached_chunk(*self._locate_chunk(chunk_index))

    def iter_chunks(self) -> Iterator[Chunk]:
        """Yield all the rows that have been written, in order."""
        for chunk_index in range(len(self._chunk_offsets)):
            yield self._read_stored_chunk(*self._locate_chunk(chunk_index))

    def read_corrupt_tail(self) -> bytes:
        """Return the bytes after the last valid record, which the next write replaces."""
        self._file.seek(self._end_offset)
        return self._file.read()

    def _discard_old_chunks(self) -> None:
        """Replace the file's records with its latest chunks."""
        min_offset = self._end_offset - _RETAINED_FRACTION * self._max_bytes
        first_index = max(bisect_right(self._chunk_offsets, min_offset) - 1, 0)
        shift = self._chunk_offsets[first_index] - len(MAGIC)
        self._file.seek(self._chunk_offsets[first_index])
        self._write_bytes(len(MAGIC), self._file.read())
        self._chunk_offsets = array(
            "Q", (offset - shift for offset in self._chunk_offsets[first_index:])
        )
        del self._chunk_start_rounds[:first_index]
        self.first_round = self._chunk_start_rounds[0]
        self._end_offset -= shift

    def _scan_records(self) -> None:
        self._file.seek(0)
        magic = self._file.read(len(MAGIC))
        if not (MAGIC.startswith(magic) or _VERSION_1_MAGIC.startswith(magic)):
            if magic.startswith(_MAGIC_PREFIX):
                raise InputError(f"{self._name} is from a newer ftql")
            raise InputError(f"{self._name} is not a journal")
        while record := self._read_record(self._end_offset):
            if record.kind != RecordKind.FRAMES:
                self._register_metadata(record)
                continue
            if len(record.body) < _ROUND_RANGE.size:
                break
            start_round, end_round = _ROUND_RANGE.unpack_from(record.body)
            if not self.completed_rounds == start_round < end_round:
                break
            self._register_frames(record, end_round)

    def _register_metadata(self, record: _Record) -> None:
        is_final = record.kind == RecordKind.FINAL_REPORTS
        self._final_reports_offset = self._end_offset if is_final else None
        self._metadata[record.kind] = record.body
        self._last_chunk_size = _MIN_CHUNK_BYTES  # a chunk holds only FRAMES records
        self._end_offset = record.end_offset

    def _register_frames(self, record: _Record, end_round: int) -> None:
        if self._last_chunk_size >= _MIN_CHUNK_BYTES:
            self._chunk_start_rounds.append(self._written_rounds)
            self._chunk_offsets.append(self._end_offset)
            self._last_chunk_size = 0
        self._last_chunk_size += len(record.body)
        self._last_frames_start_round = self._written_rounds
        self._last_frames_offset = self._end_offset
        # The rounds come first: a flush after a KeyboardInterrupt must not write them twice.
        self.completed_rounds = self._written_rounds = end_round
        self._end_offset = record.end_offset

    def _locate_chunk(self, chunk_index: int) -> tuple[int, int, int]:
        """Return a chunk's file offset, start round and end round."""
        start_rounds = self._chunk_start_rounds
        is_last = chunk_index == len(start_rounds) - 1
        end_round = self._written_rounds if is_last else start_rounds[chunk_index + 1]
        return self._chunk_offsets[chunk_index], start_rounds[chunk_index], end_round

    def _read_stored_chunk(self, offset: int, start_round: int, end_round: int) -> Chunk:
        parts = []
        next_round = start_round
        while next_round < end_round:
            record = self._read_record(offset)
            if not record or record.kind != RecordKind.FRAMES:
                raise RunError(f"{self._name} was changed by another program during the run")
            _, next_round = _ROUND_RANGE.unpack_from(record.body)
            parts.append(record.body[_ROUND_RANGE.size :])
            offset = record.end_offset
        return Chunk(start_round, end_round, b"".join(parts))

    def _read_record(self, offset: int) -> _Record | None:
        """Return the record at `offset`, or None if it is incomplete or corrupt."""
        file_size = self._file.seek(0, os.SEEK_END)
        self._file.seek(offset)
        header = self._file.read(_RECORD_HEADER.size)
        if len(header) < _RECORD_HEADER.size:
            return None
        kind, length, checksum = _RECORD_HEADER.unpack(header)
        compressed = self._file.read(min(length, file_size))
        if len(compressed) != length or zlib.crc32(kind + compressed) != checksum:
            return None
        try:
            return _Record(kind, zlib.decompress(compressed), offset + len(header) + length)
        except zlib.error:
            return None

    def _write_record(self, kind: RecordKind, body: bytes) -> _Record:
        compressed = zlib.compress(body, _COMPRESSION_LEVEL)
        checksum = zlib.crc32(kind.value + compressed)
        data = _RECORD_HEADER.pack(kind.value, len(compressed), checksum) + compressed
        offset = self._end_offset
        if offset == len(MAGIC):
            data = MAGIC + data
            offset = 0
        self._write_bytes(offset, data)
        return _Record(kind.value, body, self._file.tell())

    def _write_bytes(self, offset: int, data: bytes) -> None:
        """Replace everything from `offset` on with `data`."""
        try:
            self.before_write()
            self._file.seek(offset)
            self._file.truncate()
            while data:
                data = data[self._file.write(data) :]
            if self._is_durable:
                os.fsync(self._file.fileno())
        except OSError as error:
            raise RunError(f"cannot write {self._name}: {error.strerror}") from None
