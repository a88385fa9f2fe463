"""Agents in this process, driven by their learners or by the caller's own loop."""

import secrets
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from ftql_agent.backends.factory import Backend, create_backend
from ftql_agent.client import Client, open_clients, run_clients
from ftql_agent.learners.base import Learner
from ftql_agent.session import AgentSession, AgentState
from ftql_compiler.state import FloatArray
from ftql_protocol.curve_keys import load_player_keys
from ftql_protocol.errors import InputError, RunError
from ftql_protocol.messages import AgentOverrides

_TOKEN_BYTES = 8
_MAX_RECENT_FRAMES = 16_384  # more than the frames between two writes of a journal


@dataclass(frozen=True)
class AgentOptions:
    """Where and how agents join.

    Attributes:
        address: The coordinator, as tcp://HOST:PORT.
        key_directory: The players' CURVE keys, if the coordinator requires them.
        timeout: The seconds without a frame from the coordinator after which agents exit.
        overrides: The settings that the agents choose for themselves.
        custom_learners: The user's learner classes that the agents may run, by name.
        custom_quantizers: Likewise, the quantizer classes.
    """

    address: str
    key_directory: Path | None
    timeout: float
    overrides: AgentOverrides = field(default_factory=AgentOverrides)
    custom_learners: Mapping[str, Learner] = field(default_factory=dict)
    custom_quantizers: Mapping[str, type] = field(default_factory=dict)


@dataclass(frozen=True)
class AgentResult:
    """How one player ended. It has no strategy if the run was over before it joined."""

    player: int
    rounds: int
    strategy: FloatArray | None  # [replica, action]
    dropped_frames: int

    @classmethod
    def from_session(cls, session: AgentSession) -> Self:
        strategy = session.backend.player.get_strategy() if session.backend else None
        return cls(session.player, session.completed_rounds, strategy, session.dropped_frames)

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self, enc_hook=np.ndarray.tolist)
        return fields


class _PlayedFrame(NamedTuple):
    actions: list[int]
    is_received: bool


class Device:
    """One player, driven by the caller's own loop: `for action in device: device.play(action)`.

    Attributes:
        actions: The player's number of actions.
        rounds: The number of rounds in the run.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._session = client.session
        self._recent_frames: OrderedDict[int, _PlayedFrame] = OrderedDict()  # by own round
        self._frame_actions: list[int] = []  # those of a window that are not sent yet
        self._is_frame_received = True
        self._sampled_frame: tuple[Backend, int] | None = None
        config = self._wait_for_open_frame().config
        if config.replica_count > 1 or (config.batch_size > 1 and not config.uses_windows):
            raise InputError(
                "a device plays one round at a time: run without `replicas` and `batch`"
            )
        self.actions = config.action_count
        self.rounds = config.round_count

    def __iter__(self) -> Iterator[int]:
        """Yield the learner's action for each active round, until the run is over."""
        while not self.finished:
            yield self.action()

    @property
    def finished(self) -> bool:
        return self._session.is_finished

    @property
    def round_index(self) -> int:
        """The run's round, from 0, of the next action; with windows, of its window's first."""
        return self._wait_for_open_frame().next_round

    @property
    def strategy(self) -> FloatArray:
        """The learner's current probability for each action."""
        strategy: FloatArray = self._wait_for_open_frame().player.get_strategy()[0]
        return strategy

    def action(self) -> int:
        """Return the action that the learner samples for this round."""
        backend = self._wait_for_open_frame()
        if not self.finished and self._sampled_frame != (backend, backend.frame_start):
            self._sampled_frame = (backend, backend.frame_start)
            backend.sample_actions()
        return int(backend.buffers.actions[len(self._frame_actions)])

    def play(self, action: int, *, received: bool = True) -> float | FloatArray | None:
        """Play any action, and wait for the other players.

        Returns the decoded payoff, or one for each action under vector or mixed feedback. Returns
        None if the feedback was lost, has no bits or summarizes a window, or the action was late.

        Args:
            action: An index below `actions`.
            received: False if this round's code does not reach the real device. It is then not
                decoded, and the coordinator is told. This requires `acknowledge=True`.
        """
        if self.finished:
            raise RunError("the run is over")
        if action not in range(self.actions):
            raise InputError(f"the actions are 0 to {self.actions - 1}, not {action!r}")
        backend = self._wait_for_open_frame()
        if not (received or backend.config.link.has_real_losses):
            raise InputError("to drop a code, connect with `acknowledge=True`")
        self._frame_actions.append(action)
        self._is_frame_received &= bool(received)
        if len(self._frame_actions) < backend.frame_round_count:
            return None
        frame_start = backend.frame_start
        self._recent_frames[frame_start] = _PlayedFrame(
            self._frame_actions, self._is_frame_received
        )
        self._frame_actions = []
        self._is_frame_received = True
        if len(self._recent_frames) > _MAX_RECENT_FRAMES:
            self._recent_frames.popitem(last=False)
        return self._read_payoffs(self._send_recorded_frames(frame_start), frame_start)

    def _send_recorded_frames(self, frame_start: int) -> Backend:
        """Send the actions of the frame at `frame_start` until the coordinator has processed it.

        A new connection needs them again, and a resumed coordinator also needs those of the
        rounds that its journal lost. The caller has performed them, and is not asked again.
        """
        backend = self._wait_for_open_frame()
        while not self.finished and backend.frame_start in self._recent_frames:
            actions, is_received = self._recent_frames[backend.frame_start]
            if backend.config.link.has_real_losses:
                backend.player.delivered.write(is_received)
            self._client.send_frames(self._session.submit_actions(actions))
            backend = self._wait_for_open_frame()
            is_restart = not (backend.frame_start or backend.completed_rounds)
            if frame_start and is_restart:  # a journal never loses its first rounds
                self._recent_frames.clear()  # so the coordinator has started a different run
        return backend

    def _read_payoffs(self, backend: Backend, frame_start: int) -> float | FloatArray | None:
        config = backend.config
        was_played = backend.frame_start == frame_start + 1 and backend.played_last_frame
        if config.uses_windows or not (was_played and backend.buffers.received.read()[0, 0]):
            return None
        code_widths = backend.buffers.code_widths
        if code_widths is not None and not code_widths.read().any():
            return None
        payoffs: FloatArray = backend.player.decoder.payoffs.read()[0]
        return float(payoffs[0]) if config.feedback == "bandit" else payoffs

    def _wait_for_open_frame(self) -> Backend:
        while self._session.state not in (AgentState.AWAITING_CALLER, AgentState.FINISHED):
            self._client.receive_frame()
        if not self._session.backend:
            raise RunError("the run was already over")
        return self._session.backend


def run_agents(options: AgentOptions, players: Sequence[int]) -> list[AgentResult]:
    """Play the players with these indices to the end of the run."""
    with _open_agents(options, players, is_automatic=True) as clients:
        run_clients(clients)
    return [AgentResult.from_session(client.session) for client in clients]


@contextmanager
def connect_device(options: AgentOptions, player: int) -> Iterator[Device]:
    """Join as `player`, and wait until the run starts."""
    with _open_agents(options, [player], is_automatic=False) as clients:
        yield Device(clients[0])


def _open_agents(
    options: AgentOptions, players: Sequence[int], is_automatic: bool
) -> AbstractContextManager[list[Client]]:
    backend_factory = partial(
        create_backend,
        custom_learners=options.custom_learners,
        custom_quantizers=options.custom_quantizers,
    )
    agents = []
    for player in players:
        token = secrets.token_hex(_TOKEN_BYTES)
        session = AgentSession(int(player), options.overrides, backend_factory, token, is_automatic)
        keys = load_player_keys(options.key_directory, player) if options.key_directory else None
        agents.append((session, keys))
    return open_clients(options.address, agents, options.timeout)
