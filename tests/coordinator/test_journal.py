"""The journal's durability, and its tolerance of a corrupt tail."""

import io
import os
import random
from types import SimpleNamespace

import pytest

from ftql_coordinator.storage.journal import MAGIC, SLOW_FRAME_SECONDS, Journal, RecordKind
from ftql_protocol.errors import RunError


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """A durable journal on a fake clock. `synced_data` is what would survive a power cut."""
    path = tmp_path / "journal.bin"
    disk = SimpleNamespace(now=0.0, synced_data=b"", sync_count=0)

    def record_sync(descriptor):
        disk.synced_data = path.read_bytes()
        disk.sync_count += 1
        disk.now += 10 * SLOW_FRAME_SECONDS

    monkeypatch.setattr(os, "fsync", record_sync)
    with path.open("w+b", buffering=0) as file:
        disk.journal = Journal(file, is_durable=True, clock=lambda: disk.now)
        yield disk


def count_synced_rounds(disk):
    return Journal(io.BytesIO(disk.synced_data)).completed_rounds


def write_rows(journal, values):
    for value in values:
        journal.append_row(bytearray([value] * 3), 1)
        journal.flush()


def read_first_column(journal):
    return list(b"".join(chunk.rows for chunk in journal.iter_chunks())[::3])


def test_slow_frame_is_synced_before_append_returns(disk):
    for round_count in range(1, 5):
        disk.now += 2 * SLOW_FRAME_SECONDS
        disk.journal.append_row(bytearray(3), 1)
        assert count_synced_rounds(disk) == round_count


def test_fast_frames_are_synced_in_batches_even_on_a_slow_disk(disk):
    for _ in range(100):
        disk.now += SLOW_FRAME_SECONDS / 2
        disk.journal.append_row(bytearray(3), 1)
    assert (disk.sync_count, count_synced_rounds(disk)) == (1, 1)
    disk.journal.flush()
    assert (disk.sync_count, count_synced_rounds(disk)) == (2, 100)


def test_final_reports_are_synced(disk):
    disk.journal.write_metadata(RecordKind.FINAL_REPORTS, b"\x90")
    assert Journal(io.BytesIO(disk.synced_data)).is_finished


def test_failed_sync_is_a_run_error(disk, monkeypatch):
    def fail_sync(descriptor):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(os, "fsync", fail_sync)
    with pytest.raises(RunError, match="cannot write the journal: Input/output error"):
        disk.journal.append_row(bytearray(3), 1)


def test_small_records_share_a_chunk_until_a_metadata_record():
    file = io.BytesIO()
    journal = Journal(file)
    write_rows(journal, range(200))
    journal.write_metadata(RecordKind.SETTINGS, b"{}")
    write_rows(journal, range(200, 250))
    for reader in (journal, Journal(file)):
        assert [chunk[:2] for chunk in reader.iter_chunks()] == [(0, 200), (200, 250)]
        assert read_first_column(reader) == list(range(250))
        assert reader.read_chunk(199)[:2] == (0, 200)


def test_reopen_drops_the_reports_and_a_short_last_frame():
    file = io.BytesIO()
    journal = Journal(file)
    for value, round_count in [(1, 4), (2, 4), (3, 1)]:
        journal.append_row(bytearray([value] * 3), round_count)
        journal.flush()
    journal.write_metadata(RecordKind.FINAL_REPORTS, b"\x90")
    journal.reopen(batch_size=4)
    journal.append_row(bytearray([9] * 3), 4)
    journal.flush()
    for reader in (journal, Journal(file)):
        assert (reader.completed_rounds, reader.is_finished) == (12, False)
        assert read_first_column(reader) == [1, 2, 9]


def test_truncation_or_corruption_at_any_byte_keeps_the_earlier_records():
    file = io.BytesIO()
    journal = Journal(file)
    record_ends = [len(MAGIC)]
    for value in range(4):
        write_rows(journal, [value])
        record_ends.append(len(file.getvalue()))
    intact = file.getvalue()
    for offset in range(len(MAGIC), len(intact)):
        valid_count = sum(end <= offset for end in record_ends[1:])
        corrupted = intact[:offset] + bytes([intact[offset] ^ 4]) + intact[offset + 1 :]
        for data in (intact[:offset], corrupted):
            reader = Journal(io.BytesIO(data))
            assert read_first_column(reader) == list(range(valid_count))
            assert reader.read_corrupt_tail() == data[record_ends[valid_count] :]


def test_bounded_journal_discards_only_old_rows():
    max_bytes = 2_000_000
    rows = [random.Random(round_index).randbytes(50_000) for round_index in range(130)]
    file = io.BytesIO()
    journal = Journal(file, max_bytes=max_bytes)
    for round_index, row in enumerate(rows):
        journal.append_row(row, 1)
        journal.flush()
        assert len(file.getvalue()) <= max_bytes
        assert journal.first_round <= max(round_index - 2, 0)
    retained_rows = b"".join(chunk.rows for chunk in journal.iter_chunks())
    assert retained_rows == b"".join(rows[journal.first_round :])
    with pytest.raises(RunError, match="has discarded"):
        journal.read_chunk(journal.first_round - 1)
