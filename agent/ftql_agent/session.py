"""The agent's state machine: frames go in, and frames come out. It does no I/O."""

from collections.abc import Callable
from enum import Enum, auto

from numpy.typing import ArrayLike

from ftql_agent.backends.factory import Backend
from ftql_agent.backends.lockstep import LockstepBackend
from ftql_protocol import messages
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import InputError, MalformedFrameError, RunError
from ftql_protocol.features import ALL_FEATURES

type BackendFactory = Callable[[PlayerConfig], Backend]


class AgentState(Enum):
    JOINING = auto()  # waits for a Welcome
    REPLAYING = auto()  # waits for a HistoryChunk
    AWAITING_CALLER = auto()  # waits for a call to `submit_actions`
    AWAITING_FEEDBACK = auto()  # waits for codes, or for a HistoryChunk if it was late
    REPORTED = auto()  # waits for RunFinished
    FINISHED = auto()


class AgentSession:
    """One player's side of the protocol.

    Args:
        player: The index of the player.
        overrides: The settings that this agent chooses for itself.
        backend_factory: Builds the learner for the config that the coordinator sends.
        token: A random string that identifies this agent on all of its connections.
        is_automatic: If false, the session waits for `submit_actions` before each frame.

    Attributes:
        backend: None until the first Welcome.
    """

    def __init__(
        self,
        player: int,
        overrides: messages.AgentOverrides,
        backend_factory: BackendFactory,
        token: str,
        is_automatic: bool = True,
    ) -> None:
        self.player = player
        self._overrides = overrides
        self._backend_factory = backend_factory
        self._token = token
        self._is_automatic = is_automatic
        self._session_id = ""
        self._period_seconds = 0.0
        self.backend: Backend | None = None
        self.state = AgentState.JOINING
        self.dropped_frames = 0

    @property
    def completed_rounds(self) -> int:
        return self.backend.completed_rounds if self.backend else 0

    @property
    def is_finished(self) -> bool:
        return self.state is AgentState.FINISHED

    @property
    def expected_silence_seconds(self) -> float:
        """How long the coordinator's period delays its next frame."""
        if self.state in (AgentState.AWAITING_FEEDBACK, AgentState.REPORTED) and self.backend:
            return self._period_seconds * self.backend.awaited_round_count
        return 0.0

    def start_join(self) -> bytes:
        """Return the first frame of a new connection."""
        self.state = AgentState.JOINING
        join = messages.Join(
            version=messages.VERSION,
            player=self.player,
            token=self._token,
            overrides=self._overrides,
            session=self._session_id,
            completed_rounds=self.completed_rounds,
            features=tuple(sorted(ALL_FEATURES)),
        )
        return messages.encode_message(join)

    def handle_frame(self, frame: bytes) -> bytes | None:
        """Handle a frame from the coordinator, and return the reply, if there is one."""
        backend = self.backend
        if self.state is AgentState.AWAITING_FEEDBACK and backend and backend.apply_feedback(frame):
            return self._build_next_frame(backend)
        try:
            return self._handle_message(messages.decode_downlink(frame))
        except MalformedFrameError:
            self.count_dropped_frame()
            return None

    def build_followup_frame(self) -> bytes | None:
        """Call this after sending each frame: a scheduled player may have more to send at once."""
        if self.state is AgentState.AWAITING_FEEDBACK and self.backend:
            return self._build_next_frame(self.backend)
        return None

    def count_dropped_frame(self) -> None:
        self.dropped_frames += 1

    def get_fast_path_handler(self) -> Callable[[bytes], bytes | None] | None:
        """During play, return a faster `handle_frame` that returns None for frames it skips."""
        is_playing = self._is_automatic and self.state is AgentState.AWAITING_FEEDBACK
        if is_playing and isinstance(self.backend, LockstepBackend):
            return self.backend.learn_and_act
        return None

    def submit_actions(self, actions: ArrayLike | None = None) -> bytes:
        """Return the frame that plays `actions`, or else the learner's own sample."""
        if not self.backend or self.state is not AgentState.AWAITING_CALLER:
            raise RunError(f"submit_actions() was called in state {self.state.name}")
        self.state = AgentState.AWAITING_FEEDBACK
        return self.backend.pack_actions(actions)

    def _handle_message(self, message: messages.DownlinkMessage) -> bytes | None:
        expects_history = self.state in (AgentState.REPLAYING, AgentState.AWAITING_FEEDBACK)
        if self.state is AgentState.REPORTED and self.backend:  # its last frames may be late
            expects_history = self.backend.config.has_variable_widths
        match message:
            case messages.Welcome() if self.state is AgentState.JOINING:
                self._handle_welcome(message)
            case messages.HistoryChunk() if expects_history and self.backend:
                return self._handle_history(message, self.backend)
            case messages.Probe():
                return messages.encode_message(messages.Ping())
            case messages.Waiting():
                pass
            case messages.JoinRejected(reason=reason) if self.state is AgentState.JOINING:
                raise InputError(f"the coordinator refused player {self.player}: {reason}")
            case messages.Stopped(reason=reason):
                raise RunError(f"the coordinator stopped player {self.player}: {reason}")
            case messages.RunFinished():
                self.state = AgentState.FINISHED
            case _:
                raise MalformedFrameError(f"{type(message).__name__} in state {self.state.name}")
        return None

    def _handle_welcome(self, welcome: messages.Welcome) -> None:
        has_valid_rounds = welcome.completed_rounds in (0, self.completed_rounds)
        if welcome.config.player != self.player or not has_valid_rounds:
            raise MalformedFrameError("the welcome does not match this agent's join")
        if not welcome.completed_rounds:
            self.backend = self._backend_factory(welcome.config)
        elif self.backend:
            self.backend.restart_history()
        self.state = AgentState.REPLAYING
        self._session_id = welcome.session
        self._period_seconds = (welcome.period_milliseconds or 0.0) / 1000

    def _handle_history(self, chunk: messages.HistoryChunk, backend: Backend) -> bytes | None:
        config = backend.config
        if self.state is not AgentState.REPLAYING:  # it is late, unless `chunk` is a duplicate
            is_valid = not chunk.is_live if config.is_scheduled else bool(chunk.records)
            if is_valid and config.has_variable_widths and not chunk.start_round:
                self.backend = backend = self._backend_factory(config)
            if not is_valid or chunk.end_round == chunk.start_round:
                raise MalformedFrameError("the history has no missed frame")
        if chunk.start_round != backend.history_rounds:
            raise MalformedFrameError("the history does not continue from this agent's state")
        backend.replay_history(chunk)
        if chunk.is_live:
            return self._build_next_frame(backend)
        self.state = AgentState.REPLAYING
        return messages.encode_message(messages.HistoryRequest())

    def _build_next_frame(self, backend: Backend) -> bytes | None:
        if backend.awaits_codes:
            self.state = AgentState.AWAITING_FEEDBACK
            return None
        if not backend.frame_round_count:
            self.state = AgentState.REPORTED
            report = messages.FinalReport(
                strategy=backend.player.get_strategy().astype("<f8").tobytes(),
                snapshots=backend.player.get_snapshots().astype("<f8").tobytes(),
            )
            return messages.encode_message(report)
        if self._is_automatic:
            self.state = AgentState.AWAITING_FEEDBACK
            return backend.pack_actions()
        self.state = AgentState.AWAITING_CALLER
        return None
