"""The coordinator's state machine: frames and the time go in, frames and events come out."""

import math
from collections.abc import Callable, Sequence, Set

import msgspec

from ftql_coordinator.environments.base import EnvironmentConfig
from ftql_coordinator.network import events
from ftql_coordinator.network.departures import Departures
from ftql_coordinator.network.exchanges import Exchange, create_exchange
from ftql_coordinator.network.final_reports import is_valid_report
from ftql_coordinator.network.join_handler import JoinHandler
from ftql_coordinator.network.outbox import Outbox
from ftql_coordinator.network.player_slot import PlayerSlot
from ftql_coordinator.network.scheduled_exchange import ScheduledExchange
from ftql_coordinator.network.states import SESSION_TRANSITIONS, SessionState, SlotEvent, SlotState
from ftql_coordinator.network.timeouts import StallTimer, TimeoutConfig
from ftql_coordinator.processors.lockstep import LockstepProcessor
from ftql_coordinator.processors.scheduled import ScheduledProcessor
from ftql_coordinator.storage.journal import Journal, RecordKind
from ftql_protocol import messages
from ftql_protocol.config import PlayerConfig, finalize_player_configs
from ftql_protocol.errors import InputError, LearnerError, MalformedFrameError, RunError
from ftql_protocol.features import Feature

TICK_SECONDS = 0.1
_FLUSH_INTERVAL_SECONDS = 0.25
_GRACE_SECONDS = 3.0  # added to the deadline while all players must rejoin, or report

type ConfigResolver = Callable[
    [int, messages.AgentOverrides, Set[str], PlayerConfig | None], PlayerConfig
]


class CoordinatorSession:
    """One coordinator process's part in a run, from the journal's end to the final reports.

    Args:
        environment_config: The game and its noise.
        default_configs: Each player's config if its agent has not joined when the run starts.
        resolve_config: Takes a player index, its agent's overrides and features and, once the run
            has started, its stored config. Returns its config, or raises InputError.
        journal: The run's journal. Without one, an agent that lost its state cannot rejoin.
        timeouts: The stall timeout, the frame deadline and the period.
        session_id: Identifies this session to agents. A restarted coordinator needs a new one.
        stored_configs: The player configs in `journal`, if its run has started.
        is_encrypted: Whether connections use CURVE, which changes the byte counts.

    Attributes:
        next_tick_time: When `process_timers` must next be called.
        needs_precise_ticks: Whether a tick can close a frame, and so must not be delayed.
        unnotified_players: Once finished, those that neither reported nor have joined since.
        elapsed_seconds: The time from this session's first frame to its latest.
    """

    def __init__(
        self,
        environment_config: EnvironmentConfig,
        default_configs: Sequence[PlayerConfig],
        resolve_config: ConfigResolver,
        *,
        journal: Journal | None,
        timeouts: TimeoutConfig,
        session_id: str,
        stored_configs: Sequence[PlayerConfig] = (),
        is_encrypted: bool = False,
    ) -> None:
        self._environment_config = environment_config
        self._default_configs = default_configs
        self._resolve_config = resolve_config
        self._journal = journal
        self._session_id = session_id
        self.timeouts = timeouts
        self.state = SessionState.JOINING
        self.slots = [PlayerSlot(config.player) for config in default_configs]
        self._initial_players = {
            config.player for config in default_configs if not config.starts_absent
        }
        self.outbox = Outbox(is_encrypted)
        self.next_tick_time = 0.0
        self.needs_precise_ticks = bool(timeouts.frame_deadline or timeouts.period)
        self.elapsed_seconds = 0.0
        self.unnotified_players: set[int] = set()
        # These three are set on leaving the JOINING state.
        self.processor: LockstepProcessor | ScheduledProcessor
        self._exchange: Exchange
        self._departures: Departures
        self._slots_by_connection: dict[bytes, PlayerSlot] = {}
        self._events: list[events.Event] = []
        self._join_handler = JoinHandler(
            self.slots, self.outbox, self._accept_join, self._events.append
        )
        self._stall_timer = StallTimer()
        self._first_frame_time = 0.0
        self._due_time = math.inf if timeouts.period else -math.inf  # of the open frame's end
        self._next_flush_time = 0.0
        self._ping_reply: messages.Waiting | None = None  # cached until the next tick
        if stored_configs:
            self._load_run(stored_configs)

    @property
    def completed_rounds(self) -> int:
        return 0 if self.state is SessionState.JOINING else self.processor.completed_rounds

    @property
    def dropped_frames(self) -> int:
        return self.outbox.dropped_frames

    @property
    def is_finished(self) -> bool:
        return self.state is SessionState.FINISHED

    @property
    def requires_all_players(self) -> bool:
        """Whether the run cannot finish if an agent exits now."""
        return not (self.is_finished or (self.timeouts.frame_deadline and self.completed_rounds))

    def handle_frame(
        self, connection: bytes, frame: bytes, now: float, authenticated_player: int | None = None
    ) -> None:
        """Handle a frame. With keys, `authenticated_player` owns the connection's key."""
        slot = self._slots_by_connection.get(connection)
        if slot and authenticated_player is not None and authenticated_player != slot.player:
            self.handle_disconnect(connection)  # another key reuses a closed connection's id
            slot = None
        has_started = self.state is not SessionState.JOINING
        if slot and has_started and self._exchange.receive_actions(slot, frame):
            is_complete = not self._exchange.missing_player_count
            if is_complete and now >= self._due_time and self.processor.frame_round_count:
                self._close_frame(now)
            return
        self.outbox.count_overhead(frame)
        try:
            if slot:
                self._handle_message(slot, frame)
            else:
                self._join_handler.handle_frame(connection, frame, now, authenticated_player)
        except MalformedFrameError:
            self.count_dropped_frame()

    def count_dropped_frame(self) -> None:
        self.outbox.dropped_frames += 1

    def handle_disconnect(self, connection: bytes) -> None:
        """Release the slot, if any, of a connection that has closed."""
        if slot := self._slots_by_connection.get(connection):
            self._release_slot(slot)
            self._join_handler.handle_disconnect(slot.player)

    def process_timers(self, now: float) -> None:
        """Apply the timers at time `now`. Raise RunError if the stall timeout has expired."""
        self.next_tick_time = now + TICK_SECONDS
        self._ping_reply = None
        if self._journal and now >= self._next_flush_time:
            self._next_flush_time = now + _FLUSH_INTERVAL_SECONDS
            self._journal.flush()
            if self.state is SessionState.PLAYING:
                self._release_departed_players()
        if self.state is SessionState.JOINING and self._have_initial_players_joined():
            self._start_run()
        if self.state in (SessionState.STARTING, SessionState.PLAYING):
            self._close_due_frame(now)
        if not self.is_finished:
            self._check_timeouts(now)
        self._join_handler.send_due_probes(now)

    def pop_events(self) -> list[events.Event]:
        """Return the events since the last call."""
        pending_events = self._events.copy()
        self._events.clear()
        return pending_events

    def abort_run(self, reason: object) -> None:
        """Tell all agents that the run has failed permanently."""
        self._broadcast_message(messages.Stopped(reason=messages.truncate_reason(reason)))

    def _enter_state(self, state: SessionState) -> None:
        assert state in SESSION_TRANSITIONS[self.state], (self.state, state)
        self.state = state

    def _broadcast_message(self, message: messages.DownlinkMessage) -> None:
        for connection in self._slots_by_connection:
            self.outbox.send_message(connection, message)

    def list_awaited_players(self) -> tuple[int, ...]:
        """Return the players whose join, actions or final report the run is waiting for."""
        if self.state in (SessionState.REPORTING, SessionState.FINISHED):
            return tuple(slot.player for slot in self.slots if not slot.final_report)
        if self.state is SessionState.JOINING:
            players = sorted(self._initial_players)
            return tuple(player for player in players if not self.slots[player].connection)
        return tuple(self._exchange.list_missing_players())

    def _close_due_frame(self, now: float) -> None:
        """Close a frame that only its period delayed, or that no message completes."""
        if now >= self._due_time and not self._exchange.missing_player_count:
            self._close_frame(now)
        if self._due_time == math.inf:
            self._due_time = now + self.timeouts.period * self.processor.frame_round_count
        if now < self._due_time:
            self.next_tick_time = min(self.next_tick_time, self._due_time)

    def _release_departed_players(self) -> None:
        for slot in self._departures.store_reports(self.completed_rounds):
            self.outbox.send_message(slot.connection, messages.RunFinished())
            self._release_slot(slot)
            self._join_handler.handle_disconnect(slot.player)

    def _check_timeouts(self, now: float) -> None:
        has_started = self.state is not SessionState.JOINING
        if has_started and self._stall_timer.has_recovered:
            self._events.append(events.StallEnded(self.completed_rounds))
        stall_seconds = self._stall_timer.measure_stall(now)
        if has_started and now < self._due_time:
            return
        if self.state is SessionState.REPORTING and self._has_enough_reports(stall_seconds):
            self._finish_run()
            return
        if self._enforce_deadline(now, stall_seconds):
            return
        if has_started:
            stall_seconds -= self.timeouts.period * self.processor.frame_round_count
        timeout = self.timeouts.stall_timeout
        if stall_seconds >= timeout or self._stall_timer.consume_warning(stall_seconds):
            completed_rounds = self.completed_rounds if has_started else None
            waiting = events.WaitingForPlayers(self.list_awaited_players(), completed_rounds)
            if stall_seconds >= timeout:
                raise RunError(f"timed out after {timeout:g} s of {waiting}")
            self._events.append(waiting)

    def _has_enough_reports(self, stall_seconds: float) -> bool:
        """Return whether all players have reported, except those that left and had time to."""
        can_skip_departed = stall_seconds >= _GRACE_SECONDS
        return all(
            slot.final_report or (can_skip_departed and slot.player in self._departures)
            for slot in self.slots
        )

    def _enforce_deadline(self, now: float, stall_seconds: float) -> bool:
        """Proceed without late players if the deadline has passed, and return whether it did."""
        deadline = self.timeouts.frame_deadline
        if not deadline or not self.completed_rounds:
            return False
        if self.state is not SessionState.PLAYING:
            deadline += _GRACE_SECONDS
        if stall_seconds < deadline:
            self.next_tick_time = min(self.next_tick_time, now + deadline - stall_seconds)
            return False
        if self.state is SessionState.REPORTING:
            self._finish_run()
            return True
        if not self._exchange.can_close_without_players:
            return False
        self._exchange.mark_absent_players()
        self._close_frame(now)
        return True

    def _handle_message(self, slot: PlayerSlot, frame: bytes) -> None:
        match messages.decode_uplink(frame):
            case messages.Ping():
                self._join_handler.handle_probe_reply(slot.player)
                if not self._ping_reply:
                    players = self.list_awaited_players()[: events.MAX_LISTED_PLAYERS]
                    self._ping_reply = messages.Waiting(players=players)
                self.outbox.send_message(slot.connection, self._ping_reply)
            case messages.HistoryRequest() if slot.state is SlotState.REPLAYING:
                # A replay is progress, but it must not extend the other players' deadline.
                if not (self.timeouts.frame_deadline and self.state is SessionState.PLAYING):
                    self._stall_timer.record_progress()
                self._exchange.send_history(slot)
            case messages.FinalReport() as report if slot.can_report:
                self._accept_report(slot, report)
            case messages.Failed(reason=reason):
                raise LearnerError(f"player {slot.player} failed: {reason}")
            case message:
                raise MalformedFrameError(f"{type(message).__name__} in state {slot.state.name}")

    def _accept_join(self, connection: bytes, join: messages.Join) -> None:
        slot = self.slots[join.player]
        has_started = self.state is not SessionState.JOINING
        features = frozenset(join.features)
        try:
            stored_config = slot.config if has_started else None
            config = self._resolve_config(slot.player, join.overrides, features, stored_config)
        except InputError as error:
            self.outbox.reject_join(connection, error)
            return
        synced_rounds = self._count_reusable_rounds(join, config)
        if has_started and not self._exchange.has_history(slot.player, synced_rounds):
            self.outbox.reject_join(connection, "this run has no journal to replay to a new agent")
            return
        if self._journal and synced_rounds < self._journal.first_round and not self.is_finished:
            reason = "the run has outgrown its temporary journal, and cannot replay to a new agent"
            self.outbox.reject_join(connection, reason)
            return
        if slot.connection:
            slot.replaced_connections.append(slot.connection)
            self._release_slot(slot)
        if slot.token is not None and not slot.matches_token(join.token):
            self._events.append(events.PlayerTakenOver(slot.player, self.completed_rounds))
        if not slot.config:
            self._stall_timer.record_progress()
        self.outbox.count_handshake()
        slot.apply_event(SlotEvent.JOIN)
        slot.config = config
        slot.token = join.token
        slot.features = features
        slot.max_history_bytes = join.max_history_bytes or math.inf
        slot.connection = connection
        slot.synced_rounds = synced_rounds
        self._slots_by_connection[connection] = slot
        if self.is_finished:
            self.unnotified_players.discard(slot.player)
            self.outbox.send_message(connection, messages.RunFinished())
        elif has_started:
            self._send_welcome(slot)
        elif self._have_initial_players_joined():
            self._start_run()

    def _have_initial_players_joined(self) -> bool:
        has_enough_connections = len(self._slots_by_connection) >= len(self._initial_players)
        return has_enough_connections and not self.list_awaited_players()

    def _count_reusable_rounds(self, join: messages.Join, config: PlayerConfig) -> int:
        """Return the rounds of the agent's own state that it may keep: all of them, or 0."""
        rounds = join.completed_rounds
        is_from_session = join.session == self._session_id and rounds <= self.completed_rounds
        is_frame_boundary = rounds % config.batch_size == 0 or rounds == config.round_count
        # With variable widths, an agent's state may be ahead of its last codes.
        can_continue = not config.has_variable_widths and (config.is_scheduled or is_frame_boundary)
        return rounds if is_from_session and can_continue else 0

    def _release_slot(self, slot: PlayerSlot) -> None:
        if self.state is not SessionState.JOINING:
            self._exchange.release_slot(slot)
        del self._slots_by_connection[slot.connection]
        slot.apply_event(SlotEvent.DISCONNECT)
        slot.connection = b""

    def _start_run(self) -> None:
        configs = finalize_player_configs(
            [slot.config or self._default_configs[slot.player] for slot in self.slots]
        )
        if self._journal:
            self._journal.write_metadata(RecordKind.PLAYER_CONFIGS, msgspec.msgpack.encode(configs))
        self._load_run(configs)
        self._stall_timer.record_progress()
        for slot in self._slots_by_connection.values():
            self._send_welcome(slot)

    def _load_run(self, configs: Sequence[PlayerConfig]) -> None:
        self._exchange = create_exchange(
            self._environment_config,
            configs,
            journal=self._journal,
            has_deadline=bool(self.timeouts.frame_deadline),
            slots=self.slots,
            outbox=self.outbox,
        )
        self.processor = self._exchange.processor
        self.needs_precise_ticks |= isinstance(self._exchange, ScheduledExchange)
        self._departures = Departures(configs, self.slots, self._journal)
        for slot, config in zip(self.slots, configs, strict=True):
            slot.config = config
        if self._journal and self._journal.is_finished:
            report_type = list[messages.FinalReport | None]
            reports = self._journal.read_metadata(RecordKind.FINAL_REPORTS, report_type)
            for slot, report in zip(self.slots, reports or (), strict=True):
                slot.final_report = report
            self._enter_state(SessionState.FINISHED)
        else:
            has_rounds_left = self.processor.frame_round_count
            self._enter_state(SessionState.STARTING if has_rounds_left else SessionState.REPORTING)

    def _send_welcome(self, slot: PlayerSlot) -> None:
        period = self.timeouts.period if Feature.PERIOD in slot.features else 0.0
        welcome = messages.Welcome(
            config=self.processor.player_configs[slot.player],
            session=self._session_id,
            completed_rounds=slot.synced_rounds,
            period_milliseconds=1000 * period or msgspec.UNSET,
        )
        self.outbox.send_message(slot.connection, welcome)
        self._exchange.send_history(slot)

    def _close_frame(self, now: float) -> None:
        """Process the open frame, and queue its codes. This runs once in every frame."""
        self._exchange.close_frame()
        if self.state is SessionState.STARTING:
            self._enter_state(SessionState.PLAYING)
            self._first_frame_time = now
        self.elapsed_seconds = now - self._first_frame_time
        self._stall_timer.record_progress()
        if self.needs_precise_ticks:
            self.next_tick_time = now  # the next deadline starts once these codes are sent
            self._due_time = now + self.timeouts.period * self.processor.frame_round_count
        if not self.processor.frame_round_count:
            self._start_reporting()

    def _start_reporting(self) -> None:
        self._enter_state(SessionState.REPORTING)
        for slot in self.slots:
            if slot.state is SlotState.AWAITING_ACTIONS:
                slot.apply_event(SlotEvent.COMPLETE_ROUNDS)

    def _accept_report(self, slot: PlayerSlot, report: messages.FinalReport) -> None:
        if not is_valid_report(report, self.processor.player_configs[slot.player]):
            raise MalformedFrameError("the report does not hold this player's strategies")
        slot.apply_event(SlotEvent.RECEIVE_REPORT)
        if self.is_finished:  # the journal has recorded this player as unreported
            self.outbox.send_message(slot.connection, messages.RunFinished())
            return
        slot.final_report = report
        if self.state is SessionState.REPORTING and self._has_enough_reports(stall_seconds=0.0):
            self._finish_run()

    def _finish_run(self) -> None:
        if self._journal:
            reports = msgspec.msgpack.encode([slot.final_report for slot in self.slots])
            self._journal.write_metadata(RecordKind.FINAL_REPORTS, reports)
        self._enter_state(SessionState.FINISHED)
        self.unnotified_players = set(self.list_awaited_players())
        self._broadcast_message(messages.RunFinished())
