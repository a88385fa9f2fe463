"""The exchange of round frames under scheduled play, where a segment awaits only some players.

An agent sends its actions as soon as it can, so they wait in a queue until their round opens. A
player that is not itself scheduled keeps the frames and history records of lockstep play.
"""

from collections import deque
from collections.abc import Sequence
from itertools import batched

import msgspec

from ftql_coordinator.network.outbox import Outbox
from ftql_coordinator.network.player_slot import PlayerSlot
from ftql_coordinator.network.states import SlotEvent, SlotState
from ftql_coordinator.processors.history_chunks import limit_lockstep_history
from ftql_coordinator.processors.scheduled import ScheduledProcessor
from ftql_protocol.framing import Framing, is_round_frame
from ftql_protocol.messages import HistoryChunk

# An agent whose last frames have no codes can report before they are played.
_LIVE_STATES = (SlotState.AWAITING_ACTIONS, SlotState.REPORTED)


class ScheduledExchange:
    """Has the interface of `LockstepExchange`, with a segment as the open frame."""

    def __init__(
        self, processor: ScheduledProcessor, slots: Sequence[PlayerSlot], outbox: Outbox
    ) -> None:
        self.processor = processor
        self._slots = slots
        self._outbox = outbox
        self._queues: list[deque[bytes]] = [deque() for _ in slots]
        self._missing_players = set(processor.starting_frames)
        # Players whose history can be sent only once their current frame has ended.
        self._deferred_players: set[int] = set()
        # The players that joined a new run, until their agents are ready to play.
        self._starting_players = {slot.player for slot in slots if slot.connection}

    @property
    def missing_player_count(self) -> int:
        return len(self._missing_players)

    @property
    def can_close_without_players(self) -> bool:
        """Whether a deadline may close the open segment, which needs a player that is on time."""
        self._starting_players = {
            player
            for player in self._starting_players
            if self._slots[player].state is SlotState.AWAITING_ACTIONS
        }
        return not self._starting_players and any(
            slot.state in _LIVE_STATES and slot.player not in self._missing_players
            for slot in self._slots
        )

    def list_missing_players(self) -> list[int]:
        return sorted(self._missing_players)

    def has_history(self, player: int, start_round: int) -> bool:
        return True

    def receive_actions(self, slot: PlayerSlot, frame: bytes) -> bool:
        if not is_round_frame(frame):
            return False
        player = slot.player
        config = self.processor.player_configs[player]
        self._starting_players.discard(player)
        if slot.state is SlotState.AWAITING_ACTIONS:
            if player not in self._missing_players:
                return self._enqueue_actions(player, frame)
            if not self.processor.load_actions(player, frame):
                return False
            self._missing_players.remove(player)
            return True
        if slot.state is SlotState.LATE:
            # More actions may be in flight. The agent's request for more history follows them all.
            self.send_history(slot, can_be_live=not config.is_scheduled)
        elif slot.state is not SlotState.REPLAYING or not config.is_scheduled:
            return False
        self._outbox.count_overhead(frame)
        return True

    def release_slot(self, slot: PlayerSlot) -> None:
        self._queues[slot.player].clear()
        self._deferred_players.discard(slot.player)
        if slot.player in self.processor.starting_frames:
            self._missing_players.add(slot.player)

    def send_history(self, slot: PlayerSlot, can_be_live: bool = True) -> None:
        processor = self.processor
        start_round = slot.synced_rounds
        config = processor.player_configs[slot.player]
        is_scheduled = config.is_scheduled
        max_bytes = slot.max_history_bytes
        if is_scheduled:
            messages, end_round = processor.read_history(slot.player, start_round, max_bytes)
            records = msgspec.msgpack.encode(messages)
        else:
            records, end_round = self._read_lockstep_history(slot.player, start_round)
            rounds = range(start_round, end_round)
            records, end_round = limit_lockstep_history(records, rounds, config, max_bytes)
        is_live = can_be_live and end_round == processor.completed_rounds
        if end_round == start_round < processor.completed_rounds:
            self._deferred_players.add(slot.player)
            return
        self._deferred_players.discard(slot.player)
        slot.synced_rounds = end_round
        slot.record_history(is_live, has_rounds_left=bool(processor.frame_round_count))
        chunk = HistoryChunk(
            start_round=start_round,
            end_round=end_round if is_scheduled else msgspec.UNSET,
            records=records,
            is_live=is_live,
        )
        self._outbox.send_message(slot.connection, chunk)

    def mark_absent_players(self) -> None:
        for player in self._missing_players:
            self.processor.mark_absent(player)
            slot = self._slots[player]
            if slot.state is SlotState.AWAITING_ACTIONS:
                slot.apply_event(SlotEvent.MISS_DEADLINE)
                if self.processor.player_configs[player].has_variable_widths:
                    slot.synced_rounds = 0

    def close_frame(self) -> None:
        processor = self.processor
        for player, frame in processor.process_segment().items():
            slot = self._slots[player]
            if frame and slot.state is SlotState.AWAITING_ACTIONS:
                slot.synced_rounds = processor.completed_rounds
                self._outbox.frames.append((slot.connection, frame))
        self._missing_players = {
            player for player in processor.starting_frames if not self._load_queued_actions(player)
        }
        for player in list(self._deferred_players):
            self.send_history(self._slots[player])

    def _enqueue_actions(self, player: int, frame: bytes) -> bool:
        config = self.processor.player_configs[player]
        # With fixed widths, each replica's actions are followed by codes.
        max_frame_count = config.round_count if config.has_variable_widths else config.replica_count
        if not config.is_scheduled or len(self._queues[player]) >= max_frame_count:
            return False
        self._queues[player].append(frame)
        return True

    def _load_queued_actions(self, player: int) -> bool:
        queue = self._queues[player]
        while queue:
            frame = queue.popleft()
            if self.processor.load_actions(player, frame):
                return True
            self._outbox.drop_frame(frame)
        return False

    def _read_lockstep_history(self, player: int, start_round: int) -> tuple[bytes, int]:
        """Return the records of some whole frames from `start_round` on, and their end round."""
        processor = self.processor
        config = processor.player_configs[player]
        messages, end_round = processor.read_history(player, start_round)
        while end_round < min(start_round + config.batch_size, processor.completed_rounds):
            more_messages, end_round = processor.read_history(player, end_round)
            messages += more_messages
        frame_count = len(messages) // 2
        framing = Framing(config)
        pairs = batched(messages[: 2 * frame_count], 2, strict=True)
        records = b"".join(framing.build_record(uplink, downlink) for uplink, downlink in pairs)
        return records, min(start_round + frame_count * config.batch_size, config.round_count)
