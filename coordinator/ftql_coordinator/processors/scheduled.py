"""Runs the scheduled pipeline on packed frames, one segment of rounds at a time.

A segment is the rounds between two messages: frames start only in its first round, and end only
in its last. Its row in the journal is a `Segment`, encoded with msgpack.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import msgpack
import msgspec
import numpy as np

from ftql_compiler.program import Program
from ftql_coordinator.environments.base import EnvironmentConfig
from ftql_coordinator.pipelines.scheduled import ScheduledPipeline
from ftql_coordinator.processors.history_chunks import limit_scheduled_history
from ftql_coordinator.storage.journal import Chunk, Journal
from ftql_coordinator.storage.recovery import CHANGED_PAYOFFS_MESSAGE, INVALID_ACTIONS_MESSAGE
from ftql_protocol.config import MAX_BATCH_SIZE, PlayerConfig
from ftql_protocol.errors import InputError
from ftql_protocol.scheduled.frame_boundaries import Frame, iter_boundaries
from ftql_protocol.scheduled.framing import (
    build_downlink_packer,
    build_uplink_packer,
    unpack_actions,
)

_CACHED_CHUNK_COUNT = 4

type Record = bytes | None  # a round frame, or None if there was none


class Segment(msgspec.Struct, array_like=True):
    """The messages of the rounds from `start_round` up to, but excluding, `end_round`.

    Attributes:
        uplinks: By player that starts a frame: its message, or None if it missed the deadline.
        downlinks: By player that ends a frame: its message, or None if that has no bits.
    """

    start_round: int
    end_round: int
    uplinks: dict[int, Record]
    downlinks: dict[int, Record]


class ScheduledProcessor:
    """The counterpart of `LockstepProcessor` for scheduled play.

    Args:
        environment_config: The game and its noise.
        player_configs: The finalized config of each player.
        journal: Where segments are stored. Those that it already holds are replayed.
        has_deadline: Whether players can miss frames.

    Attributes:
        frame_round_count: The rounds in the open segment, or 0 when all rounds are played.
        starting_frames: By player, the frames that start in the open segment.
        uplink_sizes: The number of round frames received so far, by their length in bytes.
        downlink_sizes: The same, for those sent.
    """

    def __init__(
        self,
        environment_config: EnvironmentConfig,
        player_configs: Sequence[PlayerConfig],
        journal: Journal,
        has_deadline: bool,
    ) -> None:
        self.player_configs = player_configs
        self._journal = journal
        self._round_count = player_configs[0].round_count
        self._presence = np.ones((len(player_configs), player_configs[0].replica_count), np.uint8)
        presence = self._presence if has_deadline else None
        self.pipeline = ScheduledPipeline(
            environment_config, player_configs, presence, has_remote_agents=True
        )
        self._program = Program(self.pipeline.steps, 1)
        self._lane_count = self.pipeline.layout.lane_count
        # A user's environment may be slow, or need its rounds paced one by one.
        self._max_segment_rounds = MAX_BATCH_SIZE if self.pipeline.environment.is_compiled else 1
        self._uplink_packers = []
        self._downlink_packers = []
        for config, buffers in zip(player_configs, self.pipeline.buffers, strict=True):
            self._uplink_packers.append(build_uplink_packer(config, buffers, is_sender=False))
            self._downlink_packers.append(build_downlink_packer(config, buffers, is_sender=True))
        self._boundaries = iter_boundaries(player_configs, self.pipeline.layout)
        self._next_boundary = next(self._boundaries, None)
        self._uplinks: dict[int, Record] = {}
        self._index_chunk = lru_cache(_CACHED_CHUNK_COUNT)(_index_chunk)
        self.uplink_sizes: Counter[int] = Counter()
        self.downlink_sizes: Counter[int] = Counter()
        self.completed_rounds = 0
        self._replay_journal()
        self._open_segment(self._max_segment_rounds)

    def load_actions(self, player: int, message: bytes) -> bool:
        """Take `message` as the player's actions in the open segment, if it is valid."""
        is_valid = unpack_actions(
            self._uplink_packers[player],
            self.player_configs[player],
            self.pipeline.buffers[player],
            self.starting_frames[player],
            message,
        )
        if is_valid:
            self._uplinks[player] = message
        return is_valid

    def mark_absent(self, player: int) -> None:
        """Record that `player` misses the frames that it should start in the open segment."""
        self._uplinks[player] = None
        # The digest may cover these rows, which can hold actions that were loaded and discarded.
        for frame in self.starting_frames[player]:
            self.pipeline.buffers[player].actions.array[frame.block] = 0.0

    def process_segment(self) -> dict[int, Record]:
        """Play the open segment, open the next one, and return the `Segment.downlinks`."""
        round_count = self.frame_round_count
        segment = self._play_segment()
        if segment.end_round == self._round_count:
            self._journal.flush()  # a short last frame gets its own record, which `reopen` can drop
        self._journal.append_row(msgspec.msgpack.encode(segment), round_count)
        self._open_segment(self._max_segment_rounds)
        return segment.downlinks

    def read_history(
        self, player: int, start_round: int, max_bytes: float = math.inf
    ) -> tuple[list[Record], int]:
        """Return some of a player's records from `start_round` on, and their end round.

        There is one for each of its frame boundaries.
        """
        chunk = self._journal.read_chunk(start_round)
        entries = self._index_chunk(chunk).get(player, ())
        entries = [entry for entry in entries if entry[0] >= start_round]
        return limit_scheduled_history(entries, chunk.end_round, max_bytes)

    def _open_segment(self, max_round_count: int) -> None:
        start_round = self.completed_rounds
        end_round = min(start_round + max_round_count, self._round_count)
        self.starting_frames: dict[int, list[Frame]] = {}
        self._ending_frames: dict[int, list[Frame]] = {}
        boundary = self._next_boundary
        if boundary and boundary.is_start and boundary.round_index == start_round:
            self.starting_frames = boundary.frames
            boundary = next(self._boundaries, None)
        if boundary and boundary.round_index < end_round:
            end_round = boundary.round_index
            if not boundary.is_start:
                end_round += 1
                self._ending_frames = boundary.frames
                boundary = next(self._boundaries, None)
        self._next_boundary = boundary
        self._uplinks = {}
        self.frame_round_count = end_round - start_round

    def _play_segment(self) -> Segment:
        presence = self._presence[:, :: self._lane_count]  # by block
        for player, frames in self.starting_frames.items():
            uplink = self._uplinks[player]
            for frame in frames:
                presence[player, frame.block] = uplink is not None
            if uplink:
                self.uplink_sizes[len(uplink)] += 1
        start_round = self.completed_rounds
        self._program.run(start_round, self.frame_round_count)
        self.completed_rounds += self.frame_round_count
        downlinks = {}
        for player, frames in self._ending_frames.items():
            played_frames = [frame for frame in frames if presence[player, frame.block]]
            downlinks[player] = downlink = self._downlink_packers[player].pack(played_frames)
            if downlink:
                self.downlink_sizes[len(downlink)] += 1
        return Segment(start_round, self.completed_rounds, self._uplinks, downlinks)

    def _replay_journal(self) -> None:
        """Process the journal's actions again, and check that they give the journal's codes."""
        for chunk in self._journal.iter_chunks():
            for segment in _iter_segments(chunk):
                if not segment.start_round == self.completed_rounds < segment.end_round:
                    raise InputError(INVALID_ACTIONS_MESSAGE)
                self._open_segment(segment.end_round - segment.start_round)
                if segment.uplinks.keys() != self.starting_frames.keys():
                    raise InputError(INVALID_ACTIONS_MESSAGE)
                for player, uplink in segment.uplinks.items():
                    if uplink is None:
                        self.mark_absent(player)
                    elif not self.load_actions(player, uplink):
                        raise InputError(INVALID_ACTIONS_MESSAGE)
                if not self.frame_round_count or self._play_segment() != segment:
                    raise InputError(CHANGED_PAYOFFS_MESSAGE)
            if self.completed_rounds != chunk.end_round:
                raise InputError(INVALID_ACTIONS_MESSAGE)


def _iter_segments(chunk: Chunk) -> Iterator[Segment]:
    unpacker = msgpack.Unpacker(strict_map_key=False, max_buffer_size=len(chunk.rows) + 1)
    unpacker.feed(chunk.rows)
    try:
        for fields in unpacker:
            yield msgspec.convert(fields, Segment, builtin_types=(bytes,))
    except ValueError, TypeError, msgspec.ValidationError:
        raise InputError(INVALID_ACTIONS_MESSAGE) from None


def _index_chunk(chunk: Chunk) -> dict[int, list[tuple[int, Record]]]:
    """Return each player's records in `chunk`, in order, with their global rounds."""
    entries: dict[int, list[tuple[int, Record]]] = {}
    for segment in _iter_segments(chunk):
        for player, record in segment.uplinks.items():
            entries.setdefault(player, []).append((segment.start_round, record))
        for player, record in segment.downlinks.items():
            entries.setdefault(player, []).append((segment.end_round - 1, record))
    return entries
