"""Runs a scheduled player on packed frames, in the order of its calendar.

The agent sends actions at each start of a frame, and waits for codes at each end that has bits.
It can therefore be ahead of the coordinator. Only codes and history confirm its progress, so it
keeps the boundaries after them, and returns to the first if the coordinator sends history.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ftql_agent.learners.base import Learner
from ftql_agent.player import Player
from ftql_compiler.program import Program, Step
from ftql_compiler.state import Layout
from ftql_compiler.step_groups import allocate_requests, bind_step_groups
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import MalformedFrameError, RunError
from ftql_protocol.framing import Envelope, get_payload
from ftql_protocol.messages import HistoryChunk
from ftql_protocol.scheduled.activity import select_layout
from ftql_protocol.scheduled.frame_boundaries import Frame, FrameBoundary, iter_boundaries
from ftql_protocol.scheduled.framing import (
    build_downlink_packer,
    build_uplink_packer,
    unpack_actions,
)

_INVALID_HISTORY = "the coordinator's history does not match this player's schedule"


class _FrameProgram:
    """Steps that run for the blocks of replicas that are at a frame boundary."""

    def __init__(self, steps: Sequence[Step], config: PlayerConfig, layout: Layout) -> None:
        self._are_blocks_in_step = config.activity == 1 or layout.block_count == 1
        self._requests = allocate_requests(layout.block_count, 1)
        if not self._are_blocks_in_step:
            steps = [bind_step_groups([steps], self._requests)]
        self._program = Program(steps, config.batch_size)

    def run(self, frames: Sequence[Frame]) -> None:
        if self._are_blocks_in_step:
            self._program.run(frames[0].start_round, frames[0].round_count)
            return
        self._requests.fill(0)
        for frame in frames:  # one request, for group 0
            self._requests[frame.block] = (1, 0, frame.start_round, frame.round_count)
        self._program.run(0, 1)


class ScheduledBackend:
    """The counterpart of `LockstepBackend` for a player whose config `is_scheduled`.

    Attributes:
        completed_rounds: The global rounds that codes or history have confirmed.
        history_rounds: The global round at which the next history must start.
        frame_start: The own round that follows the last frame that ended.
        played_last_frame: False if the player missed that frame.
    """

    def __init__(
        self,
        config: PlayerConfig,
        custom_learners: Mapping[str, Learner],
        custom_quantizers: Mapping[str, type] | None = None,
    ) -> None:
        self.config = config
        layout = select_layout([config])
        self.buffers = buffers = FrameBuffers.from_config(config, layout)
        self.player = player = Player(
            config, buffers, custom_learners, custom_quantizers=custom_quantizers
        )
        self._uplink_packer = build_uplink_packer(config, buffers, is_sender=True)
        self._downlink_packer = build_downlink_packer(config, buffers, is_sender=False)
        unused_rows = layout.allocate_rows(len(buffers.received))
        self._history_packer = build_uplink_packer(
            config, replace(buffers, received=unused_rows), is_sender=False
        )
        action_steps = [*player.schedule.steps, *player.action_steps]
        self._action_program = _FrameProgram(action_steps, config, layout)
        self._schedule_program = _FrameProgram(player.schedule.steps, config, layout)
        self._width_program = _FrameProgram(player.decoder.width_steps, config, layout)
        self._update_program = _FrameProgram(player.update_steps, config, layout)
        self._snapshot_program = Program(player.snapshot_steps, 1)
        self._snapshot_rounds = deque(rounds for rounds in config.snapshot_rounds if rounds)

        self._future_boundaries = iter_boundaries([config], layout)
        self._boundaries: deque[FrameBoundary] = deque()  # from `completed_rounds` on
        self._boundary_index = 0  # of the next one to handle
        self._missed_blocks: frozenset[int] = frozenset()  # whose current frame is missed
        self._confirmed_missed_blocks = self._missed_blocks
        self._expected_envelope: Envelope | None = None
        self._deferred_records: list[bytes | None] = []
        self.completed_rounds = 0
        self.history_rounds = 0
        self.frame_start = 0
        self.played_last_frame = False

    @property
    def awaits_codes(self) -> bool:
        """Whether the player can send nothing until codes arrive."""
        return self._expected_envelope is not None

    @property
    def frame_round_count(self) -> int:
        """The rounds in the next frame, or 0 when all the player's rounds are played."""
        boundary = self._peek_boundary()
        return boundary.frames[0][0].round_count if boundary else 0

    @property
    def next_round(self) -> int:
        """The global round of the next frame boundary, or else the player's last round."""
        boundary = self._peek_boundary()
        return boundary.round_index if boundary else self.config.departure_round - 1

    @property
    def awaited_round_count(self) -> int:
        """The rounds that the coordinator must still play before it sends the awaited frame."""
        return max(self.next_round + 1 - self.completed_rounds, 0)

    def restart_history(self) -> None:
        """Return to `completed_rounds`, and expect history from there on."""
        self._boundary_index = 0
        self._missed_blocks = self._confirmed_missed_blocks
        self._expected_envelope = None
        self._deferred_records.clear()
        self.history_rounds = self.completed_rounds

    def sample_actions(self) -> None:
        """Write the learner's sample for the next frame to `buffers.actions`."""
        self._action_program.run(self._get_frames())

    def pack_actions(self, actions: ArrayLike | None = None) -> bytes:
        """Return the next uplink frame, with the learner's sample unless `actions` replace it."""
        frames = self._get_frames()
        self._action_program.run(frames)
        if actions is not None:
            self.buffers.actions.slice(0, frames[0].round_count).write(actions)
        message = self._uplink_packer.pack(frames)
        assert message  # an action has at least one bit
        self._start_frames(frames, is_played=True)
        self._skip_ends_without_codes()
        return message

    def apply_feedback(self, message: bytes) -> bool:
        """Update the learner if `message` holds the expected codes, and return whether it does."""
        envelope = self._expected_envelope
        payload = envelope.extract_payload(message) if envelope else None
        if payload is None:
            return False
        end_round = self.next_round + 1
        self._end_frames(payload)
        self._confirm_rounds(end_round)
        self._skip_ends_without_codes()
        return True

    def replay_history(self, chunk: HistoryChunk) -> None:
        """Update the learner from history, exactly as from live frames.

        With real losses, a frame's acknowledgements come later, so all chunks are replayed at once.
        """
        try:
            records = msgspec.msgpack.decode(chunk.records, type=list[bytes | None])
        except msgspec.DecodeError as error:
            raise MalformedFrameError(str(error)) from None
        if chunk.end_round is msgspec.UNSET or chunk.end_round < chunk.start_round:
            raise MalformedFrameError("the history has no valid end")
        if self.history_rounds == self.completed_rounds:
            self.restart_history()
        self._deferred_records += records
        self.history_rounds = chunk.end_round
        if chunk.is_live or not self.config.link.has_real_losses:
            self._replay_records(self._deferred_records, chunk.end_round)
            self._deferred_records.clear()
        if chunk.is_live:
            self._skip_ends_without_codes()

    def _peek_boundary(self) -> FrameBoundary | None:
        if self._boundary_index == len(self._boundaries):
            boundary = next(self._future_boundaries, None)
            if boundary is None:
                return None
            self._boundaries.append(boundary)
        return self._boundaries[self._boundary_index]

    def _get_frames(self) -> list[Frame]:
        boundary = self._peek_boundary()
        assert boundary
        return boundary.frames[0]

    def _list_played_frames(self) -> list[Frame]:
        return [frame for frame in self._get_frames() if frame.block not in self._missed_blocks]

    def _confirm_rounds(self, end_round: int) -> None:
        for _ in range(self._boundary_index):
            self._boundaries.popleft()
        self._boundary_index = 0
        self._confirmed_missed_blocks = self._missed_blocks
        self.completed_rounds = self.history_rounds = end_round

    def _start_frames(self, frames: Sequence[Frame], is_played: bool) -> None:
        if not is_played:
            self._missed_blocks |= {frame.block for frame in frames}
        elif self._missed_blocks:
            self._missed_blocks -= {frame.block for frame in frames}
        self._boundary_index += 1

    def _measure_codes(self) -> Envelope | None:
        """Compute the widths for the next boundary, an end. This must be done only once."""
        frames = self._list_played_frames()
        if frames and self.config.has_variable_widths:
            self._width_program.run(frames)
        return self._downlink_packer.measure(frames)

    def _end_frames(self, payload: bytes) -> None:
        played_frames = self._list_played_frames()
        if played_frames:
            self._record_snapshots(self.next_round)
            self._downlink_packer.unpack(payload)
            self._update_program.run(played_frames)
        first_frame = self._get_frames()[0]
        self.frame_start = first_frame.start_round + first_frame.round_count
        self.played_last_frame = bool(played_frames)
        self._expected_envelope = None
        self._boundary_index += 1

    def _skip_ends_without_codes(self) -> None:
        """Handle the ends that have no message, up to the next start or the next codes."""
        while (boundary := self._peek_boundary()) and not boundary.is_start:
            self._expected_envelope = self._measure_codes()
            if self._expected_envelope:
                return
            self._end_frames(b"")
        if not boundary:
            self._record_snapshots(self.config.round_count)

    def _record_snapshots(self, completed_rounds: int) -> None:
        while self._snapshot_rounds and self._snapshot_rounds[0] <= completed_rounds:
            self._snapshot_program.run(self._snapshot_rounds.popleft() - 1, 1)

    def _replay_records(self, records: Sequence[bytes | None], end_round: int) -> None:
        delivered = self.player.delivered.read()
        for index, record in enumerate(records):
            boundary = self._peek_boundary()
            if not boundary or boundary.round_index >= end_round:
                raise RunError(_INVALID_HISTORY)
            if boundary.is_start:
                self._replay_start(record)
                continue
            if self.config.link.has_real_losses and not self._missed_blocks:
                self.player.delivered.write(self._read_acknowledgements(records, index, delivered))
            envelope = self._measure_codes()
            payload = envelope.extract_payload(record or b"") if envelope else b""
            if payload is None:
                raise RunError(_INVALID_HISTORY)
            self._end_frames(payload)
        if self._peek_boundary() and self.next_round < end_round:
            raise RunError(_INVALID_HISTORY)
        self.player.delivered.write(delivered)
        self._confirm_rounds(end_round)

    def _replay_start(self, record: bytes | None) -> None:
        frames = self._get_frames()
        if record is not None:
            self._schedule_program.run(frames)
            if not unpack_actions(self._history_packer, self.config, self.buffers, frames, record):
                raise RunError(_INVALID_HISTORY)
        self._start_frames(frames, is_played=record is not None)

    def _read_acknowledgements(
        self, records: Sequence[bytes | None], end_index: int, default: ArrayLike
    ) -> ArrayLike:
        """Return the acknowledgements in the next played frame of a player with one replica."""
        for index in range(end_index + 1, len(records), 2):  # starts and ends alternate
            if record := records[index]:
                payload = np.frombuffer(get_payload(record), np.uint8)
                return np.unpackbits(
                    payload, count=self.config.acknowledgement_count, bitorder="little"
                )
        return default
