"""A bare pyzmq ROUTER that echoes one byte to a DEALER process for each agent, in lockstep."""

import multiprocessing
import time

import zmq


def _run_agent(address: str, round_count: int) -> None:
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.connect(address)
        for _ in range(round_count + 1):
            socket.send(b"\x01")
            socket.recv()


def measure_seconds(agent_count: int, round_count: int) -> float:
    """Return the seconds of `round_count` rounds, which start once every agent has connected."""
    spawn_context = multiprocessing.get_context("spawn")
    with zmq.Context() as context, context.socket(zmq.ROUTER) as socket:
        socket.bind("tcp://127.0.0.1:0")
        arguments = (socket.last_endpoint.decode(), round_count)
        processes = [
            spawn_context.Process(target=_run_agent, args=arguments) for _ in range(agent_count)
        ]
        for process in processes:
            process.start()
        start_time = 0.0
        for _ in range(round_count + 1):
            messages = [socket.recv_multipart() for _ in range(agent_count)]
            start_time = start_time or time.perf_counter()
            for message in messages:
                socket.send_multipart(message)
        seconds = time.perf_counter() - start_time
        for process in processes:
            process.join()
    return seconds
