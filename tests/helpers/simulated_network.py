"""A coordinator and its agents connected in memory, with a fake clock and injectable faults."""

import io
import random
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from itertools import count

import numpy as np

from ftql_agent.backends.factory import create_backend
from ftql_agent.reconnect import ClientCommand, ConnectionEvent, ReconnectPolicy
from ftql_agent.session import AgentSession
from ftql_coordinator.network.join_handler import TCP_TIMEOUT_SECONDS
from ftql_coordinator.network.session import CoordinatorSession
from ftql_coordinator.network.timeouts import TimeoutConfig
from ftql_coordinator.storage.journal import Journal
from ftql_coordinator.storage.recovery import load_player_configs
from ftql_protocol import messages
from ftql_protocol.errors import InputError

PING = messages.encode_message(messages.Ping())
MALFORMED_FRAMES = [b"", b"\xc1", b"\xff\xff", b"\x80", b"\x81\xa4type\xa4nope", b"\xc4\x09short"]
_MAX_STEP_COUNT = 20_000
_DELIVERY_SECONDS = 0.002
_AGENT_TIMEOUT_SECONDS = 1000.0


@dataclass(eq=False)
class Connection:
    """A TCP connection. `sent` and `received` log the frames at the agent's end."""

    routing_id: bytes
    uplink: deque = field(default_factory=deque)
    downlink: deque = field(default_factory=deque)
    sent: list = field(default_factory=list)
    received: list = field(default_factory=list)
    is_cut: bool = False  # if so, it carries no new frames
    close_time: float | None = None  # from then on, the coordinator's sends fail

    def send(self, frame):
        if frame is not None and not self.is_cut:
            self.uplink.append(frame)
            self.sent.append(frame)


class SimulatedNetwork:
    """Frames keep their order on a connection, as on TCP. The seed determines all other order.

    A player in `paused_players` is busy: its connection stays open, but it handles no frame.
    """

    def __init__(
        self, experiment, seed=0, deadline=None, timeout=1000.0, has_journal=True, period=0.0
    ):
        self.experiment = experiment
        self.random = random.Random(seed)
        self.timeouts = TimeoutConfig(timeout, deadline, period)
        self.now = 0.0
        self.journal_file = io.BytesIO() if has_journal else None
        self.connections = {}
        self.connections_by_player = {}
        self.agents = {}
        self.policies = {}
        self.paused_players = set()
        self._ids = count()
        self.start_coordinator()
        for player in range(len(experiment.player_configs)):
            self.start_agent(player)

    @property
    def digest(self):
        return self.session.processor.pipeline.metrics.digest.compute_digest()

    @property
    def missed_rounds(self):
        return self.session.processor.pipeline.get_missed_rounds()

    @property
    def strategies(self):
        return [np.frombuffer(slot.final_report.strategy).tolist() for slot in self.session.slots]

    def start_coordinator(self):
        experiment = self.experiment
        self.journal = Journal(self.journal_file) if self.journal_file else None
        stored_configs = []
        if self.journal:
            stored_configs = load_player_configs(self.journal, experiment.player_configs)
        self.session = CoordinatorSession(
            experiment.environment_config,
            experiment.player_configs,
            experiment.resolve_player_config,
            journal=self.journal,
            timeouts=self.timeouts,
            session_id=str(next(self._ids)),
            stored_configs=stored_configs,
        )

    def start_agent(self, player, **overrides):
        """Start a new agent, in place of the player's current one if it has one."""
        token = str(next(self._ids))
        self.agents[player] = AgentSession(
            player, messages.AgentOverrides(**overrides), create_backend, token
        )
        self.policies[player] = ReconnectPolicy("memory", player, _AGENT_TIMEOUT_SECONDS, False)
        self.reconnect(player)

    def open_connection(self):
        connection = Connection(b"%d" % next(self._ids))
        self.connections[connection.routing_id] = connection
        return connection

    def reconnect(self, player):
        if player in self.connections_by_player:
            self.drop_connection(player, is_silent=self.random.random() < 0.4)
        connection = self.connections_by_player[player] = self.open_connection()
        self.policies[player].start_attempt(self.now)
        self.policies[player].handle_event(ConnectionEvent.CONNECTED)
        connection.send(self.agents[player].start_join())

    def drop_connection(self, player, is_silent):
        """Lose some frames in flight. Neither end is told about a silent cut, as in a power cut."""
        connection = self.connections_by_player[player]
        connection.is_cut = True
        connection.downlink.clear()
        for _ in range(self.random.randint(0, len(connection.uplink))):
            connection.uplink.pop()
        if not is_silent:
            connection.close_time = self.now
            self.policies[player].handle_event(ConnectionEvent.DISCONNECTED)

    def crash_coordinator(self):
        """Restart the coordinator. Until an agent has exited, this may truncate the journal."""
        has_dismissed_agent = any(
            slot.final_report and not slot.connection for slot in self.session.slots
        )
        if not (self.session.is_finished or has_dismissed_agent):
            size = len(self.journal_file.getvalue())
            self.journal_file.truncate(max(0, size - self.random.choice([0, 1, 7, 30, 100])))
        for player in self.list_running_players():
            self.drop_connection(player, is_silent=self.random.random() < 0.1)
        self.connections.clear()
        self.start_coordinator()

    def repeat_control_message(self, player):
        connection = self.connections_by_player[player]
        log, queue = self.random.choice(
            [(connection.sent, connection.uplink), (connection.received, connection.downlink)]
        )
        control_frames = [frame for frame in log if messages.is_control_frame(frame)]
        if control_frames and not connection.is_cut:
            queue.append(self.random.choice(control_frames))

    def send_stale_frame(self):
        """Deliver an old frame again on a connection that neither end uses."""
        in_use = {slot.connection for slot in self.session.slots}
        in_use |= {connection.routing_id for connection in self.connections_by_player.values()}
        if stale_ids := [routing_id for routing_id in self.connections if routing_id not in in_use]:
            connection = self.connections[self.random.choice(stale_ids)]
            connection.close_time = self.now
            if frames := connection.sent[1:] if connection.uplink else connection.sent:
                connection.uplink.append(self.random.choice(frames))

    def send_malformed_frame(self, player):
        connection = self.connections_by_player[player]
        queue = self.random.choice([connection.uplink, connection.downlink])
        queue.append(self.random.choice(MALFORMED_FRAMES))

    def list_running_players(self):
        return [player for player, agent in self.agents.items() if not agent.is_finished]

    def run_step(self):
        """Deliver one frame or, if none is in flight, advance the clock to the next tick."""
        players = sorted(set(self.list_running_players()) - self.paused_players)
        deliveries = [
            partial(self.deliver_uplink, connection)
            for connection in self.connections.values()
            if connection.uplink
        ]
        deliveries += [
            partial(self._deliver_downlink, player)
            for player in players
            if self.connections_by_player[player].downlink
        ]
        if deliveries:
            self.now += _DELIVERY_SECONDS
            self.random.choice(deliveries)()
        else:
            self.now = max(self.now + _DELIVERY_SECONDS, self.session.next_tick_time)
            for player in players:
                self._apply_reconnect_policy(player)
        if self.now >= self.session.next_tick_time:
            self.session.process_timers(self.now)
        self.flush_outbox()

    def deliver_uplink(self, connection):
        self.session.handle_frame(connection.routing_id, connection.uplink.popleft(), self.now)

    def flush_outbox(self):
        for routing_id, frame in self.session.outbox.frames:
            connection = self.connections[routing_id]
            if not connection.is_cut:
                connection.downlink.append(frame)
            elif connection.close_time is None:
                connection.close_time = self.now + TCP_TIMEOUT_SECONDS
            elif self.now >= connection.close_time:
                self.session.handle_disconnect(routing_id)
        self.session.outbox.frames.clear()

    def run_until(self, condition):
        for _ in range(_MAX_STEP_COUNT):
            if condition():
                return
            self.run_step()
        raise AssertionError(f"the condition is still false after {_MAX_STEP_COUNT} steps")

    def run_to_round(self, round_count):
        self.run_until(lambda: self.session.completed_rounds >= round_count)

    def run_to_end(self):
        self.run_until(
            lambda: (
                self.session.is_finished and self.paused_players >= set(self.list_running_players())
            )
        )

    def _apply_reconnect_policy(self, player):
        expected_silence_seconds = self.agents[player].expected_silence_seconds
        match self.policies[player].choose_command(self.now, expected_silence_seconds):
            case ClientCommand.PING:
                self.connections_by_player[player].send(PING)
            case ClientCommand.RECONNECT:
                self.reconnect(player)
            case ClientCommand.TIME_OUT:
                raise AssertionError(f"player {player} timed out")

    def _deliver_downlink(self, player):
        connection = self.connections_by_player[player]
        agent = self.agents[player]
        frame = connection.downlink.popleft()
        connection.received.append(frame)
        dropped_frames = agent.dropped_frames
        try:
            reply = agent.handle_frame(frame)
            while reply:
                connection.send(reply)
                reply = agent.build_followup_frame()
        except InputError as error:
            # A dead agent's join can overtake its successor's, which a supervisor then restarts.
            assert "another agent" in str(error)
            self.start_agent(player)
        if agent.dropped_frames == dropped_frames:
            self.policies[player].record_valid_frame()
