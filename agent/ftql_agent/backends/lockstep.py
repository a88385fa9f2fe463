"""Runs a player on packed frames: codes in, actions out."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ftql_agent.learners.base import Learner
from ftql_agent.player import Player
from ftql_compiler.program import Program
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import MalformedFrameError
from ftql_protocol.framing import Framing, RecordReader
from ftql_protocol.messages import HistoryChunk


class LockstepBackend:
    """A player's compiled programs, and the record in which they pack and unpack frames.

    Args:
        config: The player's config, from the coordinator.
        custom_learners: The user's learner classes that `config` may name.
        custom_quantizers: Likewise, the quantizer classes.

    Attributes:
        frame_round_count: The rounds in the next frame, or 0 when all rounds are played.
        awaits_codes: Whether the player has sent actions whose codes have not arrived.
        played_last_frame: False if the player missed the last frame, and so got no codes.
    """

    def __init__(
        self,
        config: PlayerConfig,
        custom_learners: Mapping[str, Learner],
        custom_quantizers: Mapping[str, type] | None = None,
    ) -> None:
        self.config = config
        self.buffers = FrameBuffers.from_config(config)
        self.player = player = Player(
            config, self.buffers, custom_learners, custom_quantizers=custom_quantizers
        )
        self._framing = framing = Framing(config)
        self._record = bytearray(framing.record_size)
        record = np.frombuffer(self._record, np.uint8)
        pack_steps = framing.build_uplink_steps(self.buffers, record, pack=True)
        unpack_step = framing.build_downlink_step(self.buffers, record, pack=False)
        self._action_program = Program(
            [*player.schedule.steps, *player.action_steps, *pack_steps], config.batch_size
        )
        self._pack_program = Program(pack_steps, config.batch_size)
        self._update_program = Program(
            [unpack_step, *player.update_steps, *player.snapshot_steps], config.batch_size
        )
        self._replayer: tuple[RecordReader, Program] | None = None
        self._deferred_records = b""
        self.completed_rounds = 0
        self.frame_round_count = 0
        self.awaits_codes = False
        self.played_last_frame = False
        self._advance_rounds(0)

    @property
    def history_rounds(self) -> int:
        """The round at which the next history must start."""
        frame_count = len(self._deferred_records) // self._framing.record_size
        return self.completed_rounds + frame_count * self.config.batch_size

    @property
    def frame_start(self) -> int:
        """The first round of the next frame on the player's own clock, which is the run's."""
        return self.completed_rounds

    @property
    def next_round(self) -> int:
        """The same round on the run's clock."""
        return self.completed_rounds

    @property
    def awaited_round_count(self) -> int:
        """The rounds that the coordinator must still play before it sends the awaited frame."""
        return self.frame_round_count

    def restart_history(self) -> None:
        """Expect history from `completed_rounds` on, as on a new connection."""
        self._deferred_records = b""

    def sample_actions(self) -> None:
        """Write the learner's sample for the next frame to `buffers.actions`."""
        self._action_program.run(self.completed_rounds, self.frame_round_count)

    def pack_actions(self, actions: ArrayLike | None = None) -> bytes:
        """Return the next uplink frame, with the learner's sample unless `actions` replace it."""
        self.sample_actions()
        self.awaits_codes = True
        if actions is not None:
            self.buffers.actions.write(actions)
            self._pack_program.run(self.completed_rounds, self.frame_round_count)
        return self._uplink.header + self._record[self._uplink_slice]

    def apply_feedback(self, frame: bytes) -> bool:
        """Update the learner if `frame` holds the expected codes, and return whether it does."""
        payload = self._downlink.extract_payload(frame)
        if payload is None:
            return False
        self._record[self._downlink_slice] = payload
        self._update_program.run(self.completed_rounds, self.frame_round_count)
        self._advance_rounds(self.frame_round_count)
        self.awaits_codes = False
        self.played_last_frame = True
        return True

    def learn_and_act(self, frame: bytes) -> bytes | None:
        """Do `apply_feedback` and `pack_actions` with fewer Python calls.

        Returns None, and changes nothing, unless `frame` holds codes and a full frame follows.
        """
        start_round = self.completed_rounds
        round_count = self.frame_round_count
        if start_round + 2 * round_count > self.config.round_count:
            return None
        payload = self._downlink.extract_payload(frame)
        if payload is None:
            return None
        self._record[self._downlink_slice] = payload
        self._update_program.run(start_round, round_count)
        self.completed_rounds = start_round + round_count
        self.played_last_frame = True
        self._action_program.run(start_round + round_count, round_count)
        return self._uplink.header + self._record[self._uplink_slice]

    def replay_history(self, chunk: HistoryChunk) -> None:
        """Update the learner from history records, exactly as from live frames.

        With real losses, a record's acknowledgements are in the next played one. Unless `chunk`
        is live, the records from the last played one on are therefore kept for the next call.
        """
        config = self.config
        records = self._deferred_records + chunk.records
        record_size = self._framing.record_size
        frame_count, extra_bytes = divmod(len(records), record_size)
        remaining_rounds = config.round_count - self.completed_rounds
        round_count = min(frame_count * config.batch_size, remaining_rounds)
        rows = np.frombuffer(records, np.uint8, frame_count * record_size).reshape(-1, record_size)
        if extra_bytes or not self._framing.are_valid_records(rows, round_count):
            raise MalformedFrameError("the history does not hold this player's records")
        self.awaits_codes = False
        delivered = self.player.delivered.read()
        if config.link.has_real_losses:
            if not chunk.is_live and rows[:, 0].any():
                frame_count = int(np.flatnonzero(rows[:, 0])[-1])
                round_count = frame_count * config.batch_size
            self._deferred_records = records[frame_count * record_size :]
            records = self._framing.align_acknowledgements(rows, delivered)[:frame_count].tobytes()
        if not frame_count:
            return
        if not self._replayer:
            self._replayer = self._build_replayer()
        reader, program = self._replayer
        reader.load_records(records, self.completed_rounds)
        program.run(self.completed_rounds, round_count)
        self._advance_rounds(round_count)
        self.played_last_frame = bool(records[-record_size])
        self.player.delivered.write(delivered)

    def _advance_rounds(self, round_count: int) -> None:
        self.completed_rounds += round_count
        remaining_rounds = self.config.round_count - self.completed_rounds
        frame_round_count = min(self.config.batch_size, remaining_rounds)
        if frame_round_count != self.frame_round_count:
            self.frame_round_count = frame_round_count
            self._uplink = self._framing.get_uplink_envelope(frame_round_count)
            self._downlink = self._framing.get_downlink_envelope(frame_round_count)
            downlink_offset = self._framing.downlink_offset
            self._uplink_slice = slice(1, 1 + self._uplink.size)  # after the presence flag
            self._downlink_slice = slice(downlink_offset, downlink_offset + self._downlink.size)

    def _build_replayer(self) -> tuple[RecordReader, Program]:
        player = self.player
        record = np.zeros(self._framing.record_size, np.uint8)
        reader = RecordReader.from_target(record, self.config.batch_size)
        unused_strategy = self.buffers.strategy.layout.allocate_rows(len(self.buffers.strategy))
        buffers = replace(self.buffers, strategy=unused_strategy, received=player.delivered)
        unpack_steps = self._framing.build_uplink_steps(buffers, record, pack=False)
        unpack_codes = self._framing.build_downlink_step(self.buffers, record, pack=False)
        update_steps = [
            step.with_enable_flag(record)
            for step in (*unpack_steps, unpack_codes, *player.update_steps)
        ]
        steps = [reader.build_step(), *player.schedule.steps, *update_steps, *player.snapshot_steps]
        return reader, Program(steps, self.config.batch_size)
