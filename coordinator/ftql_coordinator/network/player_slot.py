"""What the coordinator knows about one player and its connection."""

import math
from collections import deque
from dataclasses import dataclass, field

from ftql_coordinator.network.states import SLOT_TRANSITIONS, SlotEvent, SlotState
from ftql_coordinator.processors.lockstep import RecordView
from ftql_protocol.config import PlayerConfig
from ftql_protocol.messages import FinalReport

_MAX_REPLACED_CONNECTIONS = 8


@dataclass(slots=True)
class PlayerSlot:
    """One player's state.

    Attributes:
        connection: The routing id of its connection, or empty.
        token: The token of the last agent that joined this session, or None if none has.
        replaced_connections: Its latest earlier connections, whose queued joins are stale.
        features: The protocol features of its agent.
        max_history_bytes: Its agent's limit on the records in one chunk of history.
        synced_rounds: The rounds that its agent has been sent, unless it plays in lockstep.
        record_view: Its part of the open frame.
        missed_record_view: While it is late, its part of the frame that it missed.
    """

    player: int
    state: SlotState = SlotState.DISCONNECTED
    config: PlayerConfig | None = None
    connection: bytes = b""
    token: str | None = None
    replaced_connections: deque[bytes] = field(
        default_factory=lambda: deque(maxlen=_MAX_REPLACED_CONNECTIONS)
    )
    features: frozenset[str] = frozenset()
    max_history_bytes: float = math.inf
    synced_rounds: int = 0
    final_report: FinalReport | None = None
    record_view: RecordView = field(init=False)
    missed_record_view: RecordView = field(init=False)

    @property
    def can_report(self) -> bool:
        """Whether a final report is in sequence. A scheduled player's may come at any time."""
        if self.config and self.config.is_scheduled and self.state is SlotState.AWAITING_ACTIONS:
            return True
        return self.state is SlotState.AWAITING_REPORT

    def apply_event(self, event: SlotEvent) -> None:
        """Change state as SLOT_TRANSITIONS specifies."""
        self.state = SLOT_TRANSITIONS[self.state][event]

    def record_history(self, is_live: bool, has_rounds_left: bool) -> None:
        """Change state after a chunk of history has been queued."""
        self.apply_event(SlotEvent.SEND_LIVE_HISTORY if is_live else SlotEvent.SEND_PARTIAL_HISTORY)
        if is_live and not has_rounds_left:
            self.apply_event(SlotEvent.COMPLETE_ROUNDS)

    def matches_token(self, token: str) -> bool:
        """Return whether `token` identifies the agent that joined last."""
        return bool(token) and token == self.token
