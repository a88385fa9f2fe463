"""Shortens chunks of history to the size that an agent requested in its join."""

from collections.abc import Sequence

from ftql_protocol.config import PlayerConfig

_MAX_MSGPACK_HEADER_BYTES = 5  # of an array or a bin


def limit_lockstep_history(
    records: bytes, rounds: range, config: PlayerConfig, max_bytes: float
) -> tuple[bytes, int]:
    """Return the first records that fit in `max_bytes`, or one if none does, and their end round.

    `records` has one record of a fixed size for each frame in `rounds`.
    """
    if len(records) <= max_bytes:
        return records, rounds.stop
    record_size = len(records) // len(rounds[:: config.batch_size])
    frame_count = max(int(max_bytes) // record_size, 1)
    end_round = min(rounds.start + frame_count * config.batch_size, rounds.stop)
    return records[: frame_count * record_size], end_round


def limit_scheduled_history(
    entries: Sequence[tuple[int, bytes | None]], end_round: int, max_bytes: float
) -> tuple[list[bytes | None], int]:
    """Return the records of the first rounds that fit in `max_bytes`, and their end round.

    `entries` are a player's records with their rounds, in order. Its first round always fits.
    """
    size = _MAX_MSGPACK_HEADER_BYTES
    for round_index, record in entries:
        size += _MAX_MSGPACK_HEADER_BYTES + len(record or b"")
        if size > max_bytes and round_index > entries[0][0]:
            end_round = round_index
            break
    return [record for round_index, record in entries if round_index < end_round], end_round
