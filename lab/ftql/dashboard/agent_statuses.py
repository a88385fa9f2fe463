"""Which agents are connected, late or gone."""

import time
from collections import defaultdict
from collections.abc import Sequence

from ftql.dashboard.snapshot import AgentStatus
from ftql_coordinator.network.player_slot import PlayerSlot
from ftql_coordinator.network.session import CoordinatorSession
from ftql_coordinator.network.states import SessionState, SlotState
from ftql_protocol import messages

_LATE_SECONDS = 1.0  # an agent for which play has waited this long is late
_MAX_LISTED_NAMES = 3
_LOGGED_CHANGES = {
    (AgentStatus.CONNECTED, AgentStatus.GONE): "disconnected",
    (AgentStatus.LATE, AgentStatus.GONE): "disconnected",
    (AgentStatus.GONE, AgentStatus.CONNECTED): "reconnected",
    (AgentStatus.GONE, AgentStatus.LATE): "reconnected",
}


class AgentTracker:
    """Derives each agent's status from its slot.

    Attributes:
        statuses: [player], as of the last update.
    """

    def __init__(self, player_names: Sequence[str]) -> None:
        self._player_names = player_names
        self.statuses = [AgentStatus.WAITING] * len(player_names)
        self._position: tuple[SessionState, int] | None = None
        self._progress_time = 0.0

    def update(self, session: CoordinatorSession) -> list[str]:
        """Update `statuses`, probe the agents if any is late, and return the log lines."""
        now = time.monotonic()
        position = (session.state, session.completed_rounds)
        if position != self._position:
            self._position = position
            self._progress_time = now
        is_stalled = now - self._progress_time >= _LATE_SECONDS
        awaited_players = set(session.list_awaited_players()) if is_stalled else set()

        names_by_change = defaultdict(list)
        for slot in session.slots:
            status = _classify_slot(slot, is_awaited=slot.player in awaited_players)
            if slot.connection and (awaited_players or status is AgentStatus.LATE):
                # Only a failed send reveals a closed connection. Agents ignore this message.
                session.outbox.send_message(slot.connection, messages.Waiting(players=()))
            if change := _LOGGED_CHANGES.get((self.statuses[slot.player], status)):
                names_by_change[change].append(self._player_names[slot.player])
            self.statuses[slot.player] = status
        return [f"{_format_names(names)} {change}" for change, names in names_by_change.items()]


def _classify_slot(slot: PlayerSlot, *, is_awaited: bool) -> AgentStatus:
    if slot.final_report:  # it may close its connection now
        return AgentStatus.CONNECTED
    if slot.state is SlotState.DISCONNECTED:
        return AgentStatus.WAITING if slot.token is None else AgentStatus.GONE
    if is_awaited or slot.state in (SlotState.LATE, SlotState.REPLAYING):
        return AgentStatus.LATE
    return AgentStatus.CONNECTED


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= _MAX_LISTED_NAMES else f"{len(names):,} agents"
