"""Decides which connection controls a player.

An open connection keeps its player, however slow its agent is. A ROUTER socket reports a closed
connection only when a send to it fails, so a join for an occupied slot stays pending while the
current connection is probed. The join is accepted if that connection turns out to be closed. It
is rejected if the connection answers, or outlasts the TCP timeout that closes a dead host's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ftql_coordinator.network.events import Event, TakeoverRejected
from ftql_coordinator.network.outbox import Outbox
from ftql_coordinator.network.player_slot import PlayerSlot
from ftql_protocol import messages
from ftql_protocol.errors import MalformedFrameError, VersionMismatchError

TCP_TIMEOUT_SECONDS = 8.0  # the server closes a connection whose data is unacknowledged this long
_PROBE_INTERVAL_SECONDS = 0.5
# Probes are counted, not timed, so that a busy coordinator cannot skip the last ones.
_MAX_PROBE_COUNT = int(1.25 * TCP_TIMEOUT_SECONDS / _PROBE_INTERVAL_SECONDS)


@dataclass
class _PendingTakeover:
    """A join for a slot that another agent's connection occupies."""

    connection: bytes
    join: messages.Join
    next_probe_time: float
    probe_count: int = 0


class JoinHandler:
    """Handles the frames of connections that have no slot.

    Args:
        slots: The player slots, by player index.
        outbox: Where replies and probes are queued.
        on_accept: Called with the connection and message of each join that may take its slot.
        on_event: Called with each event to log.
    """

    def __init__(
        self,
        slots: Sequence[PlayerSlot],
        outbox: Outbox,
        on_accept: Callable[[bytes, messages.Join], None],
        on_event: Callable[[Event], None],
    ) -> None:
        self._slots = slots
        self._outbox = outbox
        self._on_accept = on_accept
        self._on_event = on_event
        self._takeovers: dict[int, _PendingTakeover] = {}

    def handle_frame(
        self, connection: bytes, frame: bytes, now: float, authenticated_player: int | None
    ) -> None:
        """Handle a join or a pending agent's ping. Raise MalformedFrameError for other frames."""
        try:
            message = messages.decode_uplink(frame)
        except VersionMismatchError as error:
            self._outbox.reject_join(connection, error)
            return
        is_pending = any(pending.connection == connection for pending in self._takeovers.values())
        match message:
            case messages.Ping() if is_pending:
                self._outbox.send_message(connection, messages.Waiting(players=()))
            case messages.Join() if not is_pending:
                if reason := self._find_rejection_reason(message.player, authenticated_player):
                    self._outbox.reject_join(connection, reason)
                else:
                    self._handle_join(connection, message, now)
            case _:
                raise MalformedFrameError("a connection must start with exactly one join")

    def handle_probe_reply(self, player: int) -> None:
        """Reject the pending join for `player`, whose agent has sent a ping."""
        takeover = self._takeovers.get(player)
        # A dead agent's last pings may still be queued when the first probe is sent.
        if takeover and takeover.probe_count > 1:
            self._reject_takeover(player)

    def handle_disconnect(self, player: int) -> None:
        """Accept the pending join for `player`, whose connection has closed."""
        if takeover := self._takeovers.pop(player, None):
            self._on_accept(takeover.connection, takeover.join)

    def send_due_probes(self, now: float) -> None:
        """Send the probes that are due at time `now`."""
        for player, takeover in list(self._takeovers.items()):
            if now < takeover.next_probe_time:
                continue
            if takeover.probe_count < _MAX_PROBE_COUNT:
                self._send_probe(takeover, now)
            else:
                self._reject_takeover(player)

    def _find_rejection_reason(self, player: int, authenticated_player: int | None) -> str | None:
        if player >= len(self._slots):
            return f"there is no player {player}: use 0 to {len(self._slots) - 1}"
        if authenticated_player not in (None, player):
            return f"this key is player {authenticated_player}'s, not player {player}'s"
        return None

    def _handle_join(self, connection: bytes, join: messages.Join, now: float) -> None:
        slot = self._slots[join.player]
        is_same_agent = slot.matches_token(join.token)
        if is_same_agent and connection in slot.replaced_connections:
            raise MalformedFrameError("a join from a replaced connection")
        if is_same_agent or not slot.connection:
            self._on_accept(connection, join)
        elif takeover := self._takeovers.get(join.player):
            # The latest join is the most likely to come from an agent that is still running.
            self._send_rejection(takeover)
            takeover.connection = connection
            takeover.join = join
        else:
            takeover = self._takeovers[join.player] = _PendingTakeover(connection, join, now)
            self._send_probe(takeover, now)

    def _send_probe(self, takeover: _PendingTakeover, now: float) -> None:
        takeover.probe_count += 1
        takeover.next_probe_time = now + _PROBE_INTERVAL_SECONDS
        self._outbox.send_message(self._slots[takeover.join.player].connection, messages.Probe())

    def _reject_takeover(self, player: int) -> None:
        self._send_rejection(self._takeovers.pop(player))
        self._on_event(TakeoverRejected(player))

    def _send_rejection(self, takeover: _PendingTakeover) -> None:
        reason = f"player {takeover.join.player} is taken by another agent"
        self._outbox.reject_join(takeover.connection, reason)
