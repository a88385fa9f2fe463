"""Runs the feedback pipeline on packed frames: actions in, codes out, and both journalled."""

from collections.abc import Sequence

import numpy as np

from ftql_compiler.program import Program, Step, bind_kernel
from ftql_compiler.state import ByteArray, Layout, State
from ftql_coordinator.environments.base import EnvironmentConfig
from ftql_coordinator.pipelines.lockstep import LockstepPipeline
from ftql_coordinator.storage.journal import Chunk, Journal
from ftql_coordinator.storage.recovery import CHANGED_PAYOFFS_MESSAGE, INVALID_ACTIONS_MESSAGE
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import InputError
from ftql_protocol.framing import PRESENT, Framing, RecordReader

_MAX_HISTORY_BYTES = 1 << 20


class RecordView:
    """The position of one player's record in the row, for frames of `round_count` rounds."""

    __slots__ = (
        "_envelope",
        "_framing",
        "_parsed_frames",
        "_round_count",
        "downlink",
        "downlink_header",
        "uplink",
    )

    def __init__(self, framing: Framing, offset: int, round_count: int) -> None:
        self._framing = framing
        self._round_count = round_count
        self._envelope = framing.get_uplink_envelope(round_count)
        self._parsed_frames: dict[bytes, bytes] = {}
        downlink_envelope = framing.get_downlink_envelope(round_count)
        downlink_offset = offset + framing.downlink_offset
        self.uplink = slice(offset, offset + len(PRESENT) + self._envelope.size)
        self.downlink = slice(downlink_offset, downlink_offset + downlink_envelope.size)
        self.downlink_header = downlink_envelope.header

    def parse_actions(self, frame: bytes) -> bytes | None:
        """Return the bytes for the row's `uplink` slice, or None if `frame` is not valid."""
        if parsed := self._parsed_frames.get(frame):
            return parsed
        payload = self._envelope.extract_payload(frame)
        if payload is None:
            return None
        payloads = np.frombuffer(payload, np.uint8)[None]
        if not self._framing.are_valid_payloads(payloads, self._round_count):
            return None
        if len(payload) == 1:  # so the cache has at most 256 entries
            self._parsed_frames[frame] = PRESENT + payload
        return PRESENT + payload


class _ComparisonState(State):
    computed_row: ByteArray
    stored_row: ByteArray
    size: int


def _compare_rows(state: _ComparisonState, start_round: int, round_count: int) -> int:
    """Return 1 if the rows differ, and else 0."""
    for index in range(state.size):
        if state.computed_row[index] != state.stored_row[index]:
            return 1
    return 0


class LockstepProcessor:
    """Processes frames in `row`, which holds each player's record in order.

    Args:
        environment_config: The game and its noise.
        player_configs: The finalized config of each player.
        journal: Where rows are stored. Rows that it already holds are replayed. Without one,
            history is available only to agents that have kept their state.

    Attributes:
        frame_round_count: The rounds in the open frame, or 0 when all rounds are played.
    """

    def __init__(
        self,
        environment_config: EnvironmentConfig,
        player_configs: Sequence[PlayerConfig],
        journal: Journal | None,
    ) -> None:
        self.player_configs = player_configs
        self._journal = journal
        self._batch_size = player_configs[0].batch_size
        self._round_count = player_configs[0].round_count
        self._framings = [Framing(config) for config in player_configs]
        self._record_offsets = np.cumsum([0, *(framing.record_size for framing in self._framings)])
        self.row = bytearray(int(self._record_offsets[-1]))
        self._row_array = np.frombuffer(self.row, np.uint8)
        records = np.split(self._row_array, self._record_offsets[1:-1])
        self.pipeline = LockstepPipeline(environment_config, player_configs, presence_flags=records)
        self._steps = self._build_steps(records)
        self._program = Program(self._steps, self._batch_size)
        self._last_absences: dict[int, range] = {}  # each player's latest missed rounds
        self.completed_rounds = journal.completed_rounds if journal else 0
        self.frame_round_count = min(self._batch_size, self._round_count - self.completed_rounds)
        if journal and journal.completed_rounds:
            self._replay_journal(journal)

    def build_record_view(self, player: int) -> RecordView:
        """Locate a player's part of the open frame."""
        offset = int(self._record_offsets[player])
        return RecordView(self._framings[player], offset, self.frame_round_count)

    def mark_absent(self, player: int) -> None:
        """Record that `player` misses the open frame."""
        self.row[self._record_offsets[player]] = 0
        end_round = self.completed_rounds + self.frame_round_count
        self._last_absences[player] = range(self._find_absence_start(player), end_round)

    def process_frame(self) -> None:
        """Compute the codes for the actions in `row`, and open the next frame."""
        round_count = self.frame_round_count
        self._program.run(self.completed_rounds, round_count)
        self.completed_rounds += round_count
        if journal := self._journal:
            if round_count < self._batch_size:
                journal.flush()  # a short frame gets its own record, which `reopen` can drop
            journal.append_row(self.row, round_count)
        if self.completed_rounds + round_count > self._round_count:
            self.frame_round_count = self._round_count - self.completed_rounds

    def has_history(self, player: int, start_round: int) -> bool:
        """Return whether the player's records from `start_round` on are available."""
        return bool(self._journal) or start_round >= self._find_last_played_frame(player)

    def read_history(self, player: int, start_round: int) -> tuple[bytes, int]:
        """Return some of a player's records from `start_round` on, and their end round."""
        columns = slice(*self._record_offsets[player : player + 2])
        if not self._journal:
            return self._rebuild_history(player, start_round, columns)
        chunk = self._journal.read_chunk(start_round)
        rows = np.frombuffer(chunk.rows, np.uint8).reshape(-1, len(self.row))
        first_row = self._count_frames(start_round - chunk.start_round)
        return rows[first_row:, columns].tobytes(), chunk.end_round

    def _rebuild_history(self, player: int, start_round: int, columns: slice) -> tuple[bytes, int]:
        """Serve an agent that kept its state, without a journal.

        It lacks at most the last frame that it played, which is still in `row`, and the frames
        that it missed after that, whose records carry no data.
        """
        remaining_rounds = self.completed_rounds - start_round
        if start_round == self._find_last_played_frame(player):
            record = PRESENT + self.row[columns][len(PRESENT) :]
            return record, start_round + min(self._batch_size, remaining_rounds)
        record_size = self._framings[player].record_size
        max_frame_count = max(_MAX_HISTORY_BYTES // record_size, 1)
        round_count = min(remaining_rounds, max_frame_count * self._batch_size)
        return bytes(self._count_frames(round_count) * record_size), start_round + round_count

    def _count_frames(self, round_count: int) -> int:
        return (round_count + self._batch_size - 1) // self._batch_size

    def _find_absence_start(self, player: int) -> int:
        """Return the round at which the last frame that `player` played ended."""
        absence = self._last_absences.get(player)
        if absence and absence.stop == self.completed_rounds:
            return absence.start
        return self.completed_rounds

    def _find_last_played_frame(self, player: int) -> int:
        """Return the start round of the last frame that `player` played; negative if none."""
        return (self._count_frames(self._find_absence_start(player)) - 1) * self._batch_size

    def _build_steps(self, records: Sequence[ByteArray]) -> list[Step]:
        unpack_steps: list[Step] = []
        pack_steps: list[Step] = []
        for framing, buffers, record in zip(
            self._framings, self.pipeline.buffers, records, strict=True
        ):
            for step in framing.build_uplink_steps(buffers, record, pack=False):
                unpack_steps.append(step.with_enable_flag(record))
            pack_step = framing.build_downlink_step(buffers, record, pack=True)
            pack_steps.append(pack_step.with_enable_flag(record))
        return [*unpack_steps, *self.pipeline.steps, *pack_steps]

    def _replay_journal(self, journal: Journal) -> None:
        """Process the journal's actions again, and check that they give the journal's codes."""
        stored_row = np.zeros_like(self._row_array)
        readers = [
            RecordReader.from_target(target, self._batch_size)
            for target in (self._row_array, stored_row)
        ]
        comparison = _ComparisonState(
            Layout(), computed_row=self._row_array, stored_row=stored_row, size=len(stored_row)
        )
        compare_step = bind_kernel(
            _compare_rows, comparison, lambda: InputError(CHANGED_PAYOFFS_MESSAGE)
        )
        read_steps = [reader.build_step() for reader in readers]
        program = Program([*read_steps, *self._steps, compare_step], self._batch_size)
        for chunk in journal.iter_chunks():
            self._validate_chunk(chunk)
            for reader in readers:
                reader.load_records(chunk.rows, chunk.start_round)
            program.run(chunk.start_round, chunk.end_round - chunk.start_round)

    def _validate_chunk(self, chunk: Chunk) -> None:
        """Reject edited rows. They can have valid checksums, and kernels do not check bounds."""
        if len(chunk.rows) % len(self.row):
            raise InputError(INVALID_ACTIONS_MESSAGE)
        rows = np.frombuffer(chunk.rows, np.uint8).reshape(-1, len(self.row))
        player_records = np.split(rows, self._record_offsets[1:-1], axis=1)
        for framing, records in zip(self._framings, player_records, strict=True):
            if not framing.are_valid_records(records, chunk.end_round - chunk.start_round):
                raise InputError(INVALID_ACTIONS_MESSAGE)
