"""A real coordinator against the reference implementation of protocol/SPEC.md."""

import struct
from contextlib import ExitStack

import msgpack
import numpy as np
import zmq

from helpers.cli import read_bound_address, start_cli
from protocol import reference

FRAME_COUNT = 4  # 14 rounds in batches of 4


def receive_message(socket):
    return msgpack.unpackb(socket.recv())


def receive_history(socket):
    records = b""
    while not (chunk := receive_message(socket))["live"]:
        records += chunk["records"]
        socket.send(msgpack.packb({"type": "more"}))
    return records + chunk["records"]


def test_coordinator_sends_the_reference_frames_and_records():
    options = ["--rounds", 14, "--batch", 4, "--replicas", 3, "--loss", 0.3, "--bits", 3]
    actions = np.random.default_rng(0).integers(2, size=(2, 3, 14))
    payoffs = np.array([[3.0, 0], [5, 1]])[actions, actions[::-1], None]
    with ExitStack() as stack:
        command = ["coordinator", "prisoners-dilemma", *options, "--bind", "tcp://127.0.0.1:0"]
        coordinator = stack.enter_context(start_cli(*command))
        address = read_bound_address(coordinator)
        context = stack.enter_context(zmq.Context())

        def connect_player(player):
            socket = stack.enter_context(context.socket(zmq.DEALER))
            socket.linger = 0
            socket.connect(address)
            join = {"type": "join", "version": 1, "player": player, "token": f"token-{player}"}
            socket.send(msgpack.packb(join))
            return socket

        sockets = [connect_player(0), connect_player(1)]
        runs = []
        for socket, *inputs in zip(sockets, actions.tolist(), payoffs.tolist(), strict=True):
            runs.append(reference.run_frames(receive_message(socket)["terms"], *inputs))
            empty_history = {"type": "history", "first": 0, "records": b"", "live": True}
            assert receive_message(socket) == empty_history
        for index in range(FRAME_COUNT):
            for socket, run in zip(sockets, runs, strict=True):
                socket.send(run["up"][index])
            assert [socket.recv() for socket in sockets] == [run["down"][index] for run in runs]

        sockets[0] = connect_player(0)
        assert receive_message(sockets[0])["done"] == 0
        # A full frame has 12 acknowledgements and 12 actions in 3 bytes, and 36 bits of codes in 5.
        records = struct.iter_unpack("B3s5s", receive_history(sockets[0]))
        for record, *frames in zip(records, runs[0]["up"], runs[0]["down"], strict=True):
            presence, *payloads = record
            assert presence == 1
            for payload, frame in zip(payloads, frames, strict=True):
                assert payload.startswith(frame[2:])  # after the bin header

        for socket in sockets:
            socket.send(msgpack.packb({"type": "report", "strategy": np.full(6, 0.5).tobytes()}))
        assert [receive_message(socket) for socket in sockets] == [{"type": "done"}] * 2
        assert coordinator.wait() == 0
