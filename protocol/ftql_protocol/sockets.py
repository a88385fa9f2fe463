"""What both ends assume about ZeroMQ: addresses, socket options and framing overhead."""

import re
from collections.abc import Callable
from functools import partial

import zmq

from ftql_protocol.errors import InputError

Socket = zmq.Socket[bytes]
HIGH_WATER_MARK = 64  # in messages; lockstep play never has more than a few in flight
_MAX_PORT = 65_535

# ZMTP 3.1 and CurveZMQ sizes, in bytes.
_MAX_SHORT_FRAME_SIZE = 255
_SHORT_FRAME_HEADER_SIZE = 2
_LONG_FRAME_HEADER_SIZE = 9
_CURVE_MESSAGE_OVERHEAD = 33
_NULL_HANDSHAKE_SIZE = 107  # in each direction
_CURVE_CLIENT_HANDSHAKE_SIZE = 567
_CURVE_SERVER_HANDSHAKE_SIZE = 301


def parse_host(address: str) -> str:
    """Return the host of `tcp://HOST:PORT`, or raise InputError."""
    match = re.fullmatch(r"tcp://(?P<host>[^\s/;]+):(?P<port>[0-9]{1,5}|\*)", address)
    if not match or (match["port"] != "*" and int(match["port"]) > _MAX_PORT):
        raise InputError(f"{address!r} is not an address like tcp://127.0.0.1:5555")
    return match["host"]


def open_socket(
    context: zmq.Context[Socket], socket_type: int, address: str, max_frame_size: int
) -> Socket:
    """Create a socket for `address`, with bounded queues and frames of `max_frame_size` bytes.

    ZMTP heartbeats stay disabled, because they can trigger an assertion in libzmq.
    """
    is_ipv6 = parse_host(address).startswith("[")
    socket = context.socket(socket_type)
    socket.ipv6 = is_ipv6
    socket.linger = 0
    socket.hwm = HIGH_WATER_MARK
    socket.maxmsgsize = max_frame_size
    return socket


def get_raw_send(socket: Socket) -> Callable[[bytes, int], object]:
    """Return `socket.send(frame, flags)` without pyzmq's Python wrapper for draft socket types."""
    return partial(zmq.backend.Socket.send, socket)


def count_stream_bytes(frame_size: int, is_encrypted: bool) -> int:
    """Return the TCP payload bytes of a frame, including ZMTP and CURVE framing."""
    body_size = frame_size + _CURVE_MESSAGE_OVERHEAD if is_encrypted else frame_size
    is_short = body_size <= _MAX_SHORT_FRAME_SIZE
    return body_size + (_SHORT_FRAME_HEADER_SIZE if is_short else _LONG_FRAME_HEADER_SIZE)


def count_handshake_bytes(is_encrypted: bool) -> int:
    """Return the TCP payload bytes of opening a connection, in both directions together."""
    if is_encrypted:
        return _CURVE_CLIENT_HANDSHAKE_SIZE + _CURVE_SERVER_HANDSHAKE_SIZE
    return 2 * _NULL_HANDSHAKE_SIZE
