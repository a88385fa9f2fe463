"""The reported traffic is what a TCP relay counts."""

import selectors
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from ftql_protocol.curve_keys import generate_keys
from helpers.cli import invoke_cli_json

MAX_UNCOUNTED_BYTES = 4 * 50  # pings sent as the run ends reach a coordinator that has stopped
ZMTP_GREETING_BYTES = 64
ZMTP_LONG_FLAG = 2
ZMTP_COMMAND_FLAG = 4


def forward_bytes(listener, port, streams, stop_event):
    with selectors.DefaultSelector() as selector, ExitStack() as sockets:
        selector.register(listener, selectors.EVENT_READ)
        while not stop_event.is_set():
            for key, _ in selector.select(0.05):
                if key.fileobj is listener:
                    agent = sockets.enter_context(listener.accept()[0])
                    coordinator = sockets.enter_context(socket.socket())
                    if not coordinator.connect_ex(("127.0.0.1", port)):
                        for connection_streams in streams.values():
                            connection_streams.append(bytearray())
                        selector.register(
                            agent, selectors.EVENT_READ, (coordinator, streams["up"][-1])
                        )
                        selector.register(
                            coordinator, selectors.EVENT_READ, (agent, streams["down"][-1])
                        )
                    continue
                target, stream = key.data
                data = b""
                with suppress(ConnectionError):
                    data = key.fileobj.recv(65_536)
                    target.sendall(data)
                stream += data
                if not data:
                    selector.unregister(key.fileobj)


@contextmanager
def open_relay(address):
    """Yield an address that forwards to `address`, and each connection's bytes by direction."""
    streams = {"up": [], "down": []}
    stop_event = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = int(address.rpartition(":")[2])
        thread = threading.Thread(target=forward_bytes, args=(listener, port, streams, stop_event))
        thread.start()
        try:
            yield f"tcp://127.0.0.1:{listener.getsockname()[1]}", streams
        finally:
            stop_event.set()
            thread.join()


def count_round_frames(stream):
    """Parse an unencrypted ZMTP 3 stream."""
    frame_count = 0
    offset = ZMTP_GREETING_BYTES
    while offset < len(stream):
        flags = stream[offset]
        body_offset = offset + (9 if flags & ZMTP_LONG_FLAG else 2)
        is_control = flags & ZMTP_COMMAND_FLAG or 0x80 <= stream[body_offset] <= 0x8F
        frame_count += not is_control
        offset = body_offset + int.from_bytes(stream[offset + 1 : body_offset])
    return frame_count


@pytest.fixture
def measure_traffic(start_coordinator, start_agent):
    """Plays through a relay, checks the run's `wire` against the relay's counts, and returns it."""

    def measure_traffic(*settings, key_arguments=()):
        coordinator = start_coordinator(*settings, *key_arguments)
        with open_relay(coordinator.address) as (address, streams):
            start_agent(address, "0-1", *key_arguments).wait_for_exit()
            result = coordinator.read_result()
        wire = result["wire"]
        if not key_arguments:
            assert sum(map(count_round_frames, streams["down"])) == wire["messages_down"]
        assert result["digest"] == invoke_cli_json("simulate", *settings)["digest"]
        overheads = [
            sum(map(len, connection_streams)) - wire[f"stream_bytes_{direction}"]
            for direction, connection_streams in streams.items()
        ]
        assert min(overheads) > 0
        assert 0 <= sum(overheads) - wire["overhead_bytes"] <= MAX_UNCOUNTED_BYTES
        return wire

    return measure_traffic


@pytest.mark.parametrize(("bits", "frame_bytes"), [(1, 3), (7, 3), (8, 5)])
def test_stream_bytes_of_a_single_payoff(measure_traffic, bits, frame_bytes):
    wire = measure_traffic("--bits", bits, "--rounds", 300)
    assert wire["payload_bits_down"] == 600 * bits
    assert wire["stream_bytes_down"] == 600 * frame_bytes
    assert (wire["payload_bits_up"], wire["stream_bytes_up"]) == (600, 600 * 3)


@pytest.mark.parametrize(
    ("bits", "packing"),
    [(1, ["--batch", 256, "--rounds", 25_600]), (3, ["--replicas", 256, "--rounds", 100])],
)
def test_packed_payoffs_have_little_overhead(measure_traffic, bits, packing):
    wire = measure_traffic("--bits", bits, *packing)
    assert wire["payoffs_sent"] == 2 * 25_600
    assert bits < 8 * wire["stream_bytes_down"] / wire["payoffs_sent"] <= 1.2 * bits


def test_tenth_of_a_bit_takes_at_most_a_tenth_of_the_messages(measure_traffic):
    one_bit = measure_traffic("--bits", 1, "--rounds", 2000)
    tenth_of_a_bit = measure_traffic("--bits", 0.1, "--rounds", 2000)
    assert one_bit["messages_down"] == 2 * 2000
    assert 0 < tenth_of_a_bit["messages_down"] <= one_bit["messages_down"] / 10
    assert tenth_of_a_bit["payload_bits_down"] <= one_bit["payload_bits_down"] / 10


@pytest.mark.parametrize("bits", [1, 0.3])
def test_messages_that_sleeping_replicas_share_are_counted(measure_traffic, bits):
    wire = measure_traffic("--bits", bits, "--activity", 0.1, "--replicas", 3, "--rounds", 1000)
    assert wire["messages_down"] < 0.33 * 2 * 1000  # some replica is active in 27% of the rounds


def test_acknowledgements_and_strategies_are_counted(measure_traffic):
    wire = measure_traffic("--loss", 0.2, "--feedback", "mixed", "--rounds", 300)
    assert wire["payload_bits_up"] == 600 * (1 + 1 + 2 * 64)


@pytest.mark.parametrize(("batch_size", "frame_bytes"), [(1, 3 + 33), (2000, 250 + 2 + 33 + 9)])
def test_curve_overhead_is_counted(measure_traffic, tmp_path, batch_size, frame_bytes):
    generate_keys(tmp_path / "keys", 2)
    wire = measure_traffic(
        "--batch", batch_size, "--rounds", 100 * batch_size, key_arguments=["--keys", "keys"]
    )
    assert wire["stream_bytes_down"] == 200 * frame_bytes
