"""The exchange of round frames in a run where every player takes part in every frame."""

from collections.abc import Sequence

from ftql_coordinator.network.outbox import Outbox
from ftql_coordinator.network.player_slot import PlayerSlot
from ftql_coordinator.network.states import SlotEvent, SlotState
from ftql_coordinator.processors.history_chunks import limit_lockstep_history
from ftql_coordinator.processors.lockstep import LockstepProcessor
from ftql_protocol.messages import HistoryChunk


class LockstepExchange:
    """Collects the actions of the open frame from the slots, and queues codes and history.

    Attributes:
        missing_player_count: The players whose actions the open frame lacks.
    """

    def __init__(
        self, processor: LockstepProcessor, slots: Sequence[PlayerSlot], outbox: Outbox
    ) -> None:
        self.processor = processor
        self._slots = slots
        self._outbox = outbox
        self.missing_player_count = len(slots)
        if processor.frame_round_count:
            self._update_record_views()

    @property
    def can_close_without_players(self) -> bool:
        """Whether a deadline may close the open frame, which needs some player's actions."""
        return self.missing_player_count < len(self._slots)

    def list_missing_players(self) -> list[int]:
        """Return the players whose actions the open frame lacks."""
        return [slot.player for slot in self._slots if slot.state != SlotState.AWAITING_FEEDBACK]

    def has_history(self, player: int, start_round: int) -> bool:
        """Return whether the player's records from `start_round` on are available."""
        return self.processor.has_history(player, start_round)

    def receive_actions(self, slot: PlayerSlot, frame: bytes) -> bool:
        """Handle `frame` if it holds actions in sequence, and return whether it does."""
        if slot.state is SlotState.AWAITING_ACTIONS:
            if record := slot.record_view.parse_actions(frame):
                self.processor.row[slot.record_view.uplink] = record
                slot.apply_event(SlotEvent.RECEIVE_ACTIONS)
                self.missing_player_count -= 1
                return True
        elif slot.state is SlotState.LATE and slot.missed_record_view.parse_actions(frame):
            self._outbox.count_overhead(frame)
            self.send_history(slot)
            return True
        return False

    def release_slot(self, slot: PlayerSlot) -> None:
        """Discard the actions of a slot that is about to lose its connection."""
        if slot.state is SlotState.AWAITING_FEEDBACK:
            self.missing_player_count += 1

    def send_history(self, slot: PlayerSlot) -> None:
        """Queue the slot's next chunk of history."""
        start_round = slot.synced_rounds
        records, end_round = self.processor.read_history(slot.player, start_round)
        config = self.processor.player_configs[slot.player]
        records, slot.synced_rounds = limit_lockstep_history(
            records, range(start_round, end_round), config, slot.max_history_bytes
        )
        is_live = slot.synced_rounds == self.processor.completed_rounds
        slot.record_history(is_live, has_rounds_left=bool(self.processor.frame_round_count))
        chunk = HistoryChunk(start_round=start_round, records=records, is_live=is_live)
        self._outbox.send_message(slot.connection, chunk)

    def mark_absent_players(self) -> None:
        """Record that the players without actions miss the open frame."""
        for slot in self._slots:
            if slot.state is not SlotState.AWAITING_FEEDBACK:
                self.processor.mark_absent(slot.player)
            if slot.state is SlotState.AWAITING_ACTIONS:
                slot.apply_event(SlotEvent.MISS_DEADLINE)
                slot.synced_rounds = self.processor.completed_rounds
                slot.missed_record_view = slot.record_view

    def close_frame(self) -> None:
        """Process the open frame, and queue its codes. This runs once in every frame."""
        processor = self.processor
        round_count = processor.frame_round_count
        processor.process_frame()
        row = processor.row
        frames = self._outbox.frames
        for slot in self._slots:
            if slot.state is SlotState.AWAITING_FEEDBACK:
                slot.apply_event(SlotEvent.SEND_FEEDBACK)
                view = slot.record_view
                frames.append((slot.connection, view.downlink_header + row[view.downlink]))
        self.missing_player_count = len(self._slots)
        if 0 < processor.frame_round_count < round_count:
            self._update_record_views()

    def _update_record_views(self) -> None:
        for slot in self._slots:
            slot.record_view = self.processor.build_record_view(slot.player)
