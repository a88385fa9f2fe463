"""An agent's DEALER socket: it carries frames, and reconnects when its policy says so."""

import logging
import math
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import zmq

from ftql_agent.reconnect import ClientCommand, ConnectionEvent, ReconnectPolicy
from ftql_agent.session import AgentSession
from ftql_protocol import messages
from ftql_protocol.addresses import has_numeric_host, resolve_address
from ftql_protocol.config import MAX_VALUES
from ftql_protocol.curve_keys import CurveKeys
from ftql_protocol.errors import InputError, LearnerError, RunError
from ftql_protocol.file_limit import count_available_descriptors, reserve_descriptors
from ftql_protocol.sockets import Socket, get_raw_send, open_socket, parse_host

_TICK_SECONDS = 0.1
_RESOLVER_CACHE_SECONDS = 0.5
_FAILURE_LINGER_MILLISECONDS = 1000
_NONBLOCKING = int(zmq.NOBLOCK)
# A history record holds at most an 8-byte probability, an 8-byte code and 1 more byte per value.
_MAX_FRAME_SIZE = 17 * MAX_VALUES
# The first frame of a monitor message: event and value. pyzmq's parser would import asyncio.
_MONITOR_EVENT = struct.Struct("=HI")
_SOCKETS_PER_AGENT = 3  # the DEALER, and the two ends of its monitor
_SPARE_SOCKETS = 1024  # sockets close asynchronously, so a reconnect briefly needs more
_DESCRIPTORS_PER_AGENT = _SOCKETS_PER_AGENT + 1  # and the TCP connection
_CONNECTION_EVENTS: dict[int, ConnectionEvent] = {
    zmq.Event.CONNECT_RETRIED: ConnectionEvent.UNREACHABLE,
    zmq.Event.HANDSHAKE_SUCCEEDED: ConnectionEvent.CONNECTED,
    zmq.Event.DISCONNECTED: ConnectionEvent.DISCONNECTED,
    zmq.Event.HANDSHAKE_FAILED_AUTH: ConnectionEvent.KEY_REJECTED,
    zmq.Event.HANDSHAKE_FAILED_PROTOCOL: ConnectionEvent.MECHANISM_MISMATCH,
    zmq.Event.HANDSHAKE_FAILED_NO_DETAIL: ConnectionEvent.HANDSHAKE_FAILED,
}
_logger = logging.getLogger("ftql")


class _Resolver:
    """Resolves the coordinator's address for all the clients of a process."""

    def __init__(self, address: str) -> None:
        if parse_host(address) == "*" or address.endswith(":*"):
            raise InputError(f"cannot connect to {address}: specify one host and port")
        self.address = address
        self.endpoints: list[str] = []  # from the latest lookup
        self._expiry_time = -math.inf

    def select_endpoint(self, attempt_index: int) -> str | None:
        """Return the IP address to try, or None if the name does not resolve at present."""
        if time.monotonic() >= self._expiry_time:
            self.endpoints = resolve_address(self.address)
            self._expiry_time = time.monotonic() + _RESOLVER_CACHE_SECONDS
        return self.endpoints[attempt_index % len(self.endpoints)] if self.endpoints else None


class Client:
    """Keeps one session connected. `open_clients` creates clients."""

    def __init__(
        self,
        context: zmq.Context[Socket],
        resolver: _Resolver,
        session: AgentSession,
        *,
        timeout: float,
        keys: CurveKeys | None,
        logs_warnings: bool,
    ) -> None:
        self._context = context
        self._resolver = resolver
        self.session = session
        self._timeout = timeout
        self._keys = keys
        self._logs_warnings = logs_warnings
        self._policy = ReconnectPolicy(resolver.address, session.player, timeout, bool(keys))
        self._endpoint_index = 0
        self._connect()

    def close(self, linger_milliseconds: int = 0) -> None:
        self.socket.disable_monitor()
        self._monitor.close(0)
        self.socket.close(linger_milliseconds)

    def send_frame(self, frame: bytes) -> None:
        try:  # noqa: SIM105 (suppress costs a microsecond in every round)
            self._send(frame, _NONBLOCKING)
        except zmq.Again:
            pass  # there is no connection, which check_connection will handle

    def send_frames(self, frame: bytes | None) -> None:
        """Send `frame`, if any, and the frames that the session can send directly after it."""
        while frame:
            self.send_frame(frame)
            frame = self.session.build_followup_frame()

    def receive_frame(self, use_fast_path: bool = False) -> None:
        """Handle one frame. If none arrives within a tick, check the connection.

        With `use_fast_path`, first answer all the consecutive frames of codes that arrive.
        """
        try:
            frame = self.socket.recv(copy=False)
            self._handle_frame(self._run_fast_path(frame) if use_fast_path else frame)
        except zmq.Again:
            self.check_connection()
        except LearnerError as error:
            failure = messages.Failed(reason=messages.truncate_reason(error))
            self.send_frame(messages.encode_message(failure))
            raise

    def check_connection(self) -> None:
        """Ping, reconnect or raise RunError, as the policy decides."""
        if self.session.is_finished:
            return
        if not self._policy.has_received_frame:  # a connection in use needs no polling
            while self._monitor.poll(0):
                event, _ = _MONITOR_EVENT.unpack(self._monitor.recv_multipart()[0])
                self._policy.handle_event(_CONNECTION_EVENTS[event])
            if self.socket.poll(0):
                return  # a last frame, such as RunFinished, can precede a disconnect
        match self._policy.choose_command(time.monotonic(), self.session.expected_silence_seconds):
            case ClientCommand.PING:
                self.send_frame(messages.encode_message(messages.Ping()))
            case ClientCommand.WARN if self._logs_warnings:
                _logger.warning("waiting for a coordinator at %s", self._describe_address())
            case ClientCommand.RECONNECT:
                self.close()
                self._endpoint_index += 1
                self._connect()
            case ClientCommand.TIME_OUT:
                problem = self._policy.describe_timeout()
                raise RunError(
                    f"timed out after {self._timeout:g} s: {problem} {self._describe_address()}"
                )

    def _describe_address(self) -> str:
        address = self._resolver.address
        if self._resolver.endpoints:
            return address
        return f"{address} (the name {parse_host(address)} does not resolve)"

    def _connect(self) -> None:
        address = self._resolver.address
        endpoint = self._resolver.select_endpoint(self._endpoint_index)
        self.socket = socket = open_socket(
            self._context, zmq.DEALER, endpoint or address, _MAX_FRAME_SIZE
        )
        self._send = get_raw_send(socket)
        socket.sndhwm = 0  # frames without codes are sent back to back, and none may be dropped
        socket.rcvtimeo = int(1000 * _TICK_SECONDS)
        if self._keys:
            socket.curve_publickey = self._keys.public_key
            socket.curve_secretkey = self._keys.secret_key
            socket.curve_serverkey = self._keys.trusted_keys[0]
        event_mask = sum(_CONNECTION_EVENTS)
        if has_numeric_host(address):  # ZeroMQ's own retries suffice for a single IP address
            event_mask -= zmq.Event.CONNECT_RETRIED
        self._monitor = socket.get_monitor_socket(event_mask)
        self._policy.start_attempt(time.monotonic())
        join_frame = self.session.start_join()
        if not endpoint:  # in a container network, a name can resolve once its host has started
            self._policy.handle_event(ConnectionEvent.UNREACHABLE)
            return
        try:
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            raise InputError(f"cannot connect to {address}: {error.strerror}") from None
        self.send_frame(join_frame)

    def _run_fast_path(self, frame: zmq.Frame) -> zmq.Frame:
        """Answer frames of codes with few Python calls, and return the first other frame."""
        if learn_and_act := self.session.get_fast_path_handler():
            receive = self.socket.recv
            send = self._send
            if frame.more or not (reply := learn_and_act(frame.bytes)):
                return frame
            self._policy.record_valid_frame()  # once suffices: the loop never consults the policy
            while reply:
                send(reply, _NONBLOCKING)
                frame = receive(copy=False)
                reply = None if frame.more else learn_and_act(frame.bytes)
        return frame

    def _handle_frame(self, frame: zmq.Frame) -> None:
        session = self.session
        dropped_frames = session.dropped_frames
        if frame.more:
            self.socket.recv_multipart()
            session.count_dropped_frame()
        else:
            self.send_frames(session.handle_frame(frame.bytes))
        if session.dropped_frames == dropped_frames:
            self._policy.record_valid_frame()
        else:
            self.check_connection()  # a stream of malformed frames must not delay the timeout


def get_max_agents_per_process() -> int:
    """Return how many agents one process can host under the limit on open files."""
    return max(count_available_descriptors() // _DESCRIPTORS_PER_AGENT, 1)


@contextmanager
def open_clients(
    address: str, agents: Sequence[tuple[AgentSession, CurveKeys | None]], timeout: float
) -> Iterator[list[Client]]:
    """Connect a client for each pair of a session and its keys, and close them afterwards."""
    resolver = _Resolver(address)
    reserve_descriptors(_DESCRIPTORS_PER_AGENT * len(agents), f"hosting {len(agents):,} players")
    context: zmq.Context[Socket] = zmq.Context()
    context.max_sockets = 2 * _SOCKETS_PER_AGENT * len(agents) + _SPARE_SOCKETS
    clients: list[Client] = []
    linger_milliseconds = 0
    try:
        for session, keys in agents:
            client = Client(
                context, resolver, session, timeout=timeout, keys=keys, logs_warnings=not clients
            )
            clients.append(client)
        yield clients
    except LearnerError:
        linger_milliseconds = _FAILURE_LINGER_MILLISECONDS  # time to send the Failed message
        raise
    except zmq.ZMQError as error:
        raise RunError(f"a socket for {address} failed: {error.strerror}") from None
    finally:
        for client in clients:
            with suppress(zmq.ZMQError):
                client.close(linger_milliseconds)
        context.destroy(linger_milliseconds)


def run_clients(clients: Sequence[Client]) -> None:
    """Serve all clients until their run is over."""
    while len(running := [client for client in clients if not client.session.is_finished]) > 1:
        _poll_clients(running)
    for client in running:  # a single client needs no poll, which costs a tenth of a round
        while not client.session.is_finished:
            client.receive_frame(use_fast_path=True)


def _poll_clients(clients: Sequence[Client]) -> None:
    """Serve the clients for one tick, or until one of them replaces its socket."""
    clients_by_socket: dict[Any, Client] = {client.socket: client for client in clients}
    poll_items = [(socket, int(zmq.POLLIN)) for socket in clients_by_socket]
    end_time = time.monotonic() + _TICK_SECONDS
    while time.monotonic() < end_time:
        for socket, _ in zmq.zmq_poll(poll_items, int(1000 * _TICK_SECONDS)):
            client = clients_by_socket[socket]
            client.receive_frame()
            if client.socket is not socket:
                return
    for client in clients:
        client.check_connection()
