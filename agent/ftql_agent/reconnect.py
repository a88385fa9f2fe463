"""Decides when an agent pings, reconnects or times out. It does no I/O and reads no clock."""

from enum import Enum, auto

from ftql_protocol.errors import InputError

IDLE_TIMEOUT_SECONDS = 8.0  # a connection whose pings go unanswered this long is replaced
_PING_INTERVAL_SECONDS = 1.0
_MIN_PINGS_PER_TIMEOUT = 4
_RETRY_INTERVAL_SECONDS = 1.0
_WARNING_SECONDS = 2.0
_MAX_HANDSHAKE_FAILURES = 8  # a single failure can be a network fault; this many mean a wrong key
_NO_KEYS_ADVICE = "uses no keys: remove `keys`"


class ConnectionEvent(Enum):
    """What happened to the current connection attempt."""

    UNREACHABLE = auto()  # a new attempt may resolve the host name to another address
    CONNECTED = auto()
    DISCONNECTED = auto()
    KEY_REJECTED = auto()
    MECHANISM_MISMATCH = auto()  # only one end uses keys
    HANDSHAKE_FAILED = auto()


class ClientCommand(Enum):
    """What the client must do next."""

    WAIT = auto()
    PING = auto()
    WARN = auto()  # log that there is no connection yet
    RECONNECT = auto()
    TIME_OUT = auto()


class ReconnectPolicy:
    """Tracks the health of one agent's connection.

    Args:
        address: The coordinator's address, for error messages.
        player: The agent's player index, for error messages.
        timeout: The seconds without a valid frame after which the agent times out.
        uses_keys: Whether the agent connects with CURVE.

    Attributes:
        has_connected: Whether any connection has completed its handshake.
        has_received_frame: Whether a valid frame has arrived since the last decision.
    """

    def __init__(self, address: str, player: int, timeout: float, uses_keys: bool) -> None:
        self._address = address
        self._player = player
        self._timeout = timeout
        self._uses_keys = uses_keys
        self._ping_interval = min(_PING_INTERVAL_SECONDS, timeout / _MIN_PINGS_PER_TIMEOUT)
        self.has_connected = False
        self._has_received_reply = False
        self._handshake_failure_count = 0
        self.has_received_frame = True  # so that the idle time starts at the first decision
        self._has_warned = False
        self._idle_start_time = 0.0
        self.start_attempt(0.0)

    def start_attempt(self, now: float) -> None:
        """Record that a new socket was opened at time `now`."""
        self._is_connected = False
        self._is_disconnected = False
        self._is_unreachable = False
        self._attempt_time = now
        self._last_ping_time = now

    def record_valid_frame(self) -> None:
        """Record a frame from the coordinator. Malformed frames must not be recorded."""
        self.has_received_frame = self._has_received_reply = True

    def describe_timeout(self) -> str:
        """Return the cause of a timeout, as words that precede the coordinator's address."""
        if self._has_received_reply:
            return "lost the coordinator at"
        if self.has_connected:
            return "no reply (ftql 0.1 ignores newer agents) from the coordinator at"
        return "no coordinator at"

    def handle_event(self, event: ConnectionEvent) -> None:
        """Record `event`. Raise InputError if it shows that no retry can succeed."""
        match event:
            case ConnectionEvent.UNREACHABLE:
                self._is_unreachable = True
            case ConnectionEvent.CONNECTED:
                self._is_connected = self.has_connected = True
            case ConnectionEvent.DISCONNECTED if self._is_connected:
                self._is_disconnected = True
            case ConnectionEvent.KEY_REJECTED:
                raise self._build_error(
                    f"refused player {self._player}'s key: use one that was generated with its own"
                )
            case ConnectionEvent.MECHANISM_MISMATCH:
                advice = _NO_KEYS_ADVICE if self._uses_keys else "needs keys: specify `keys`"
                raise self._build_error(advice)
            case ConnectionEvent.HANDSHAKE_FAILED if self._uses_keys and not self.has_connected:
                self._handshake_failure_count += 1
                if self._handshake_failure_count >= _MAX_HANDSHAKE_FAILURES:
                    # A coordinator without keys may disconnect before it names its mechanism.
                    raise self._build_error(
                        f"failed {_MAX_HANDSHAKE_FAILURES} CURVE handshakes: coordinator.key is"
                        f" the wrong server key, or else it {_NO_KEYS_ADVICE}"
                    )

    def choose_command(self, now: float, expected_silence_seconds: float = 0.0) -> ClientCommand:
        """Return what to do at time `now`, when no frame is waiting to be read.

        On an open connection, the idle time starts `expected_silence_seconds` after a frame.
        """
        if self.has_received_frame:
            self.has_received_frame = self._has_warned = False
            self._idle_start_time = now + expected_silence_seconds
            return ClientCommand.WAIT
        if self._is_disconnected:
            self._idle_start_time = min(self._idle_start_time, now)
        idle_seconds = now - self._idle_start_time
        attempt_seconds = now - self._attempt_time
        if idle_seconds >= self._timeout:
            return ClientCommand.TIME_OUT
        if self._is_disconnected or min(idle_seconds, attempt_seconds) >= IDLE_TIMEOUT_SECONDS:
            return ClientCommand.RECONNECT
        if self._is_connected:
            if min(idle_seconds, now - self._last_ping_time) < self._ping_interval:
                return ClientCommand.WAIT
            self._last_ping_time = now
            return ClientCommand.PING
        if idle_seconds >= _WARNING_SECONDS and not self._has_warned:
            self._has_warned = True
            return ClientCommand.WARN
        if self._is_unreachable and attempt_seconds >= _RETRY_INTERVAL_SECONDS:
            return ClientCommand.RECONNECT
        return ClientCommand.WAIT

    def _build_error(self, problem: str) -> InputError:
        return InputError(f"the coordinator at {self._address} {problem}", parameter="keys")
