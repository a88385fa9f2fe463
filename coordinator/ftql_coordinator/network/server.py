"""The coordinator's ROUTER socket, which carries frames to and from a CoordinatorSession."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

import zmq
lazy from zmq.auth.thread import ThreadAuthenticator

from ftql_coordinator.network.join_handler import TCP_TIMEOUT_SECONDS
from ftql_coordinator.network.session import TICK_SECONDS, CoordinatorSession
from ftql_coordinator.network.states import SessionState
from ftql_protocol.addresses import is_loopback_address, resolve_bind_address
from ftql_protocol.curve_keys import CurveKeys
from ftql_protocol.errors import InputError
from ftql_protocol.sockets import Socket, get_raw_send, open_socket

_ZAP_DOMAIN = "ftql"
# pyzmq has no name for this option. With it, all peers are refused if the authenticator has
# stopped; without it, all are admitted.
_ZMQ_ZAP_ENFORCE_DOMAIN = 93
_LISTEN_BACKLOG = 4096
_KEEPALIVE_IDLE_SECONDS = 60
_LINGER_MILLISECONDS = 1000
_NONBLOCKING = int(zmq.NOBLOCK)
_NONBLOCKING_WITH_MORE = int(zmq.NOBLOCK | zmq.SNDMORE)


class _CurveKeyAllowlist:
    """The credentials provider of pyzmq's authenticator."""

    def __init__(self, keys: CurveKeys) -> None:
        self.players_by_key = {key.decode(): player for player, key in enumerate(keys.trusted_keys)}

    def callback(self, domain: str, key: bytes) -> bool:
        return key.decode() in self.players_by_key


class Server:
    """A bound socket. Use it as a context manager.

    Args:
        address: Where to listen, as tcp://HOST:PORT. Beyond loopback, `keys` are required.
        max_frame_size: A peer that sends a frame of more bytes is disconnected.
        keys: The coordinator's CURVE keys, and the players' public keys.

    Attributes:
        address: The bound address, with the actual port.
    """

    def __init__(self, address: str, max_frame_size: int, keys: CurveKeys | None = None) -> None:
        bind_address = resolve_bind_address(address)
        if not keys and not is_loopback_address(bind_address):
            raise InputError(
                f"anyone who reaches {address} could play: listen on 127.0.0.1, or specify `keys`"
                " (the command ftql keys generates them)",
                parameter="bind",
            )
        self._allowlist = _CurveKeyAllowlist(keys) if keys else None
        with ExitStack() as stack:
            context = zmq.Context()
            stack.callback(context.term)
            if self._allowlist:
                authenticator = ThreadAuthenticator(context)
                authenticator.configure_curve_callback(_ZAP_DOMAIN, self._allowlist)
                authenticator.start()
                stack.callback(authenticator.stop)
            self._socket = open_socket(context, zmq.ROUTER, bind_address, max_frame_size)
            stack.callback(self._socket.close, linger=_LINGER_MILLISECONDS)
            self._send = get_raw_send(self._socket)
            _configure_router(self._socket, keys)
            try:
                self._socket.bind(bind_address)
            except zmq.ZMQError as error:
                cause = zmq.strerror(error.errno or 0).lower()
                raise InputError(
                    f"cannot listen on {address}: {cause}; choose another `bind`", parameter="bind"
                ) from None
            self.address = self._socket.get_string(zmq.LAST_ENDPOINT)
            self._exit_stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._exit_stack.close()

    def serve(
        self, session: CoordinatorSession, on_tick: Callable[[], None], min_seconds: float = 0.0
    ) -> None:
        """Run `session` to its end, and for at least `min_seconds`.

        `on_tick` is called about every TICK_SECONDS.
        """
        clock = time.monotonic
        frames = session.outbox.frames
        now = last_callback_time = clock()
        earliest_end_time = now + min_seconds
        while session.state is not SessionState.FINISHED or now < earliest_end_time:
            if session.needs_precise_ticks:
                self._receive_until_tick(session)
            else:
                self._receive_frame(session)
            if frames:
                self.flush_outbox(session)
            if (now := clock()) >= session.next_tick_time:
                session.process_timers(now)
                self.flush_outbox(session)
                if now >= last_callback_time + TICK_SECONDS:  # precise ticks come in every frame
                    last_callback_time = now
                    on_tick()

    def flush_outbox(self, session: CoordinatorSession) -> None:
        """Send the session's queued frames."""
        send = self._send
        frames = session.outbox.frames
        for connection, frame in frames:  # handle_disconnect can append to the list
            try:
                send(connection, _NONBLOCKING_WITH_MORE)
                send(frame, _NONBLOCKING)
            except zmq.ZMQError as error:
                if error.errno not in (zmq.EHOSTUNREACH, zmq.EAGAIN):
                    raise
                # Round frames have no sequence numbers, so a full queue also needs a new join.
                session.handle_disconnect(connection)
        frames.clear()

    def _receive_until_tick(self, session: CoordinatorSession) -> None:
        """Wait until the next tick at most. Frames that are already queued are not late."""
        timeout_milliseconds = math.ceil(1000 * max(session.next_tick_time - time.monotonic(), 0))
        for _ in session.slots:
            if not self._socket.poll(timeout_milliseconds):
                return
            self._receive_frame(session)
            timeout_milliseconds = 0

    def _receive_frame(self, session: CoordinatorSession) -> None:
        socket = self._socket
        try:
            connection = socket.recv()
        except zmq.Again:
            return
        frame = socket.recv(copy=False)
        if frame.more:
            socket.recv_multipart()
            session.count_dropped_frame()
            return
        player = None
        if self._allowlist:
            player = self._allowlist.players_by_key[str(frame.get("User-Id"))]
        session.handle_frame(connection, frame.bytes, time.monotonic(), player)


def _configure_router(socket: Socket, keys: CurveKeys | None) -> None:
    socket.router_mandatory = True
    socket.zap_domain = _ZAP_DOMAIN.encode()  # also rejects peers that do not speak ZMTP 3
    socket.backlog = _LISTEN_BACKLOG
    socket.rcvtimeo = int(1000 * TICK_SECONDS)
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = _KEEPALIVE_IDLE_SECONDS
    socket.tcp_maxrt = int(1000 * TCP_TIMEOUT_SECONDS)
    if keys:
        socket.curve_secretkey = keys.secret_key
        socket.curve_server = True
        socket.set(_ZMQ_ZAP_ENFORCE_DOMAIN, 1)
