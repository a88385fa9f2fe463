"""The rewards that a user's environment returned, so that a resumed run need not ask again.

The file has one fixed-size record for each round and replica, in that order: each player's reward
as a little-endian float64, and then a CRC-32 of the record's index, the actions and those rewards.
"""

import os
import struct
import zlib
from pathlib import Path
from typing import IO

import numpy as np

from ftql_compiler.state import FloatArray
from ftql_protocol.errors import InputError, RunError

_REWARD_DTYPE = np.dtype("<f8")
_CHECKSUM = struct.Struct("<I")


class RewardLog:
    """Each record is written as soon as its step returns, so it survives a killed process.

    Args:
        file: An unbuffered file, open for reading and writing.
        replica_count: The number of records per round.
        journalled_rounds: The rounds in the run's journal, whose records must all be present.
    """

    def __init__(self, file: IO[bytes], replica_count: int, journalled_rounds: int) -> None:
        self._descriptor = file.fileno()
        self._path = Path(file.name)
        self._replica_count = replica_count
        self._journalled_rounds = journalled_rounds
        self._stored_size = os.fstat(self._descriptor).st_size

    def read_rewards(
        self, round_index: int, replica: int, actions: tuple[int, ...]
    ) -> FloatArray | None:
        """Return [player]: the rewards, if an earlier process stepped this round with `actions`."""
        index = round_index * self._replica_count + replica
        size = len(actions) * _REWARD_DTYPE.itemsize + _CHECKSUM.size
        if (index + 1) * size <= self._stored_size:
            record = os.pread(self._descriptor, size, index * size)
            body = record[: -_CHECKSUM.size]
            if record == _build_record(index, actions, body):
                return np.frombuffer(body, _REWARD_DTYPE)
        if round_index < self._journalled_rounds:
            raise InputError(f"{self._path} lacks the rewards of round {round_index}")
        return None

    def write_rewards(
        self, round_index: int, replica: int, actions: tuple[int, ...], rewards: FloatArray
    ) -> None:
        """Store the [player] `rewards` that `actions` earned."""
        index = round_index * self._replica_count + replica
        record = _build_record(index, actions, rewards.astype(_REWARD_DTYPE).tobytes())
        offset = index * len(record)
        try:
            while record:
                written_size = os.pwrite(self._descriptor, record, offset)
                record = record[written_size:]
                offset += written_size
        except OSError as error:
            raise RunError(f"cannot write {self._path}: {error.strerror}") from None

    def sync(self) -> None:
        """Make the records survive a power failure."""
        os.fsync(self._descriptor)


def _build_record(index: int, actions: tuple[int, ...], body: bytes) -> bytes:
    key = struct.pack(f"<{len(actions) + 1}q", index, *actions)
    return body + _CHECKSUM.pack(zlib.crc32(key + body))
