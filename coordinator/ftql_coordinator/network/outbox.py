"""The frames that the coordinator has yet to send, and its count of control traffic."""

from ftql_protocol import messages
from ftql_protocol.sockets import count_handshake_bytes, count_stream_bytes


class Outbox:
    """Queues frames for the server.

    Attributes:
        frames: Pairs of a connection and a frame. The server sends them and clears the list.
        overhead_bytes: TCP stream bytes outside round frames, in both directions.
        dropped_frames: The frames received that were malformed or out of sequence.
    """

    def __init__(self, is_encrypted: bool) -> None:
        self._is_encrypted = is_encrypted
        self.frames: list[tuple[bytes, bytes]] = []
        self.overhead_bytes = 0
        self.dropped_frames = 0

    def send_message(self, connection: bytes, message: messages.DownlinkMessage) -> None:
        frame = messages.encode_message(message)
        self.count_overhead(frame)
        self.frames.append((connection, frame))

    def reject_join(self, connection: bytes, reason: object) -> None:
        rejection = messages.JoinRejected(reason=messages.truncate_reason(reason))
        self.send_message(connection, rejection)

    def drop_frame(self, frame: bytes) -> None:
        """Count a received frame that is discarded."""
        self.dropped_frames += 1
        self.count_overhead(frame)

    def count_overhead(self, frame: bytes) -> None:
        self.overhead_bytes += count_stream_bytes(len(frame), self._is_encrypted)

    def count_handshake(self) -> None:
        self.overhead_bytes += count_handshake_bytes(self._is_encrypted)
