"""Both ends drop and count malformed frames, which change nothing else."""

import random
import socket
from contextlib import suppress
from itertools import islice

import msgpack
import psutil
import zmq

import ftql
from ftql_protocol import messages
from helpers.processes import ANY_PORT, assert_same_result
from helpers.simulated_network import MALFORMED_FRAMES

JOIN = {"type": "join", "version": messages.VERSION, "player": 0}
UNEXPECTED_FRAMES = [
    messages.encode_message(message)
    for message in (
        messages.HistoryRequest(),
        messages.Ping(),
        messages.Failed(reason="stop the run"),
        messages.FinalReport(strategy=bytes(16)),
        messages.RunFinished(),
    )
]


def generate_invalid_messages(generator):
    """Yield lists of message parts. None of them is a join that requires a reply."""
    choose = generator.choice
    join = msgpack.packb(JOIN)
    invalid_values = [-1, 2**63, 0.5, None, b"", [[]], {"a": 1}, "x" * 100]
    builders = [
        lambda: [generator.randbytes(generator.randrange(300))],
        lambda: [generator.randbytes(1)],
        lambda: [join[: generator.randrange(len(join))]],
        lambda: [join + generator.randbytes(1)],
        lambda: [msgpack.packb(JOIN | {choose(["player", "x"]): choose(invalid_values)})],
        lambda: [b"\x81\xa1a" + choose([b"\x91", b"\xdc\x00\x10"]) * generator.randrange(1200)],
        lambda: [choose(UNEXPECTED_FRAMES)],
        lambda: [join] * generator.randint(2, 4),
    ]
    while True:
        yield choose(builders)()


def test_invalid_messages_change_neither_digest_nor_memory(start_coordinator, start_agent):
    coordinator = start_coordinator("--rounds", 50)
    start_agent(coordinator.address, 1)
    invalid_messages = generate_invalid_messages(random.Random(0))
    memory_samples = []
    with (
        zmq.Context() as context,
        context.socket(zmq.DEALER) as unregistered_peer,
        ftql.connect(coordinator.address, 0) as device,
    ):
        unregistered_peer.connect(coordinator.address)
        for action in device:
            for parts in islice(invalid_messages, 1000):
                unregistered_peer.send_multipart(parts)
            unregistered_peer.send(msgpack.packb(JOIN | {"player": 9}))
            unregistered_peer.recv()  # the rejection, so all earlier messages have been read
            memory_samples.append(psutil.Process(coordinator.process.pid).memory_info().rss)
            device.play(action)
    result = coordinator.read_result()
    assert_same_result(result, ftql.simulate(rounds=50))
    assert result["dropped_frames"] == 50_000
    assert memory_samples[-1] - memory_samples[9] < 4_000_000  # those messages total over 8 MB


def test_oversized_frame_or_other_protocol_closes_only_its_connection(
    start_coordinator, start_agent
):
    coordinator = start_coordinator("--rounds", 50)
    with zmq.Context() as context, context.socket(zmq.DEALER) as unregistered_peer:
        unregistered_peer.linger = 0
        with unregistered_peer.get_monitor_socket(zmq.Event.DISCONNECTED) as monitor:
            unregistered_peer.connect(coordinator.address)
            unregistered_peer.send(bytes(1_000_000))
            monitor.recv_multipart()
            unregistered_peer.disable_monitor()
    port = int(coordinator.address.rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port)) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n" * 20)
        with suppress(ConnectionResetError):  # it may be closed before it reads the greeting
            browser.recv(100)
    start_agent(coordinator.address, "0-1")
    assert_same_result(coordinator.read_result(), ftql.simulate(rounds=50))


def test_agent_drops_and_counts_invalid_messages(start_coordinator, start_agent):
    coordinator = start_coordinator("--rounds", 40)
    start_agent(coordinator.address, 1)
    stale_history = messages.HistoryChunk(start_round=999, records=b"\x01\x00\x00", is_live=True)
    frames = [*MALFORMED_FRAMES, b"\x02", messages.encode_message(stale_history)]
    invalid_messages = [[frame] for frame in frames] + [[UNEXPECTED_FRAMES[0]], [b"\x01", b"\x01"]]
    with (
        zmq.Context() as context,
        context.socket(zmq.ROUTER) as frontend,
        context.socket(zmq.DEALER) as backend,
    ):
        frontend.linger = backend.linger = 0
        frontend.bind(ANY_PORT)
        backend.connect(coordinator.address)
        agent = start_agent(frontend.last_endpoint.decode(), 0)
        while agent.process.is_alive():
            if frontend.poll(1):
                connection, frame = frontend.recv_multipart()
                backend.send(frame)
            if backend.poll(1):
                frame = backend.recv()
                if not messages.is_control_frame(frame):
                    for parts in invalid_messages:
                        frontend.send_multipart([connection, *parts])
                frontend.send_multipart([connection, frame])
    assert agent.read_result()["players"][0]["dropped_frames"] == 40 * len(invalid_messages)
    assert_same_result(coordinator.read_result(), ftql.simulate(rounds=40))


def test_malformed_frames_do_not_delay_the_agent_timeout(start_agent):
    with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        router.linger = 0
        router.bind(ANY_PORT)
        agent = start_agent(router.last_endpoint.decode(), 0, "--timeout", 1)
        connection, _ = router.recv_multipart()
        while agent.process.is_alive():
            router.send_multipart([connection, b"\xc1"])
            agent.process.join(0.01)
    assert "timed out after 1 s" in agent.read_error_message(1)
