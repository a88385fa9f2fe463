"""The fork server and its workers: the child side of `ftql.runners.processes.WorkerPool`.

Each connection is one end of a private socket pair, so only the parent's pickles are loaded.
"""

import gc
import os
import pickle
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection
from typing import NoReturn

import cloudpickle  # type: ignore[import-untyped]

from ftql_compiler.errors import FtqlError

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_WATCHDOG_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class ServerConfig:
    """The parent's only message to the server."""

    parent_pid: int
    worker_descriptors: list[int]
    argv: list[str]
    preload: Callable[[], object] | None


def main(control_descriptor: int) -> NoReturn:
    """Fork the workers, then report their exit codes on the control connection."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent also gets Ctrl-C, and stops us
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    control = Connection(control_descriptor)
    try:
        config: ServerConfig = control.recv()
    except EOFError:
        os._exit(1)
    sys.argv = config.argv
    _silence_resource_tracker()
    if config.preload:
        with suppress(FtqlError):  # a task will raise it again, with its context
            config.preload()
    gc.freeze()  # collections in the workers would otherwise copy the shared pages
    sockets = [socket.socket(fileno=descriptor) for descriptor in config.worker_descriptors]
    worker_indices: dict[int, int] = {}  # by process id
    server_pid = os.getpid()
    try:
        for worker_index, worker_socket in enumerate(sockets):
            pid = os.fork()
            if pid == 0:
                connection = Connection(worker_socket.detach())
                control.close()
                for inherited_socket in sockets:
                    inherited_socket.close()
                _run_worker(connection, server_pid)
            worker_indices[pid] = worker_index
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        _start_parent_watchdog(config.parent_pid)
        while worker_indices:
            pid, status = os.wait()
            worker_index = worker_indices.pop(pid)
            control.send((worker_index, os.waitstatus_to_exitcode(status)))
            # Unlike close, this reaches the parent even if the worker's children hold the socket.
            sockets[worker_index].shutdown(socket.SHUT_RDWR)
    except OSError as error:
        print(f"ftql: the fork server failed: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        _kill_workers_and_exit(list(worker_indices), sockets)


def _silence_resource_tracker() -> None:
    """Suppress the warning about semaphores, such as numba's, that a killed worker leaves.

    The tracker of `multiprocessing` still removes them. It is a process of its own, so only the
    environment can configure it.
    """
    filters = [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker:UserWarning"]
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, filters))


def _kill_workers_and_exit(pids: list[int], sockets: list[socket.socket]) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for worker_socket in sockets:
        with suppress(OSError):
            worker_socket.shutdown(socket.SHUT_RDWR)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)


def _run_worker(connection: Connection, server_pid: int) -> NoReturn:
    exit_code = 1
    try:
        _start_parent_watchdog(server_pid)
        _serve_tasks(connection)
    except SystemExit as exit_request:
        if isinstance(exit_request.code, int):
            exit_code = exit_request.code
    except EOFError, ConnectionError:
        pass  # the parent has exited
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(exit_code)


def _serve_tasks(connection: Connection) -> NoReturn:
    pickled_arguments = connection.recv_bytes()
    # Unpickling runs users' code, so its errors must be reported as a task's are.
    load_shared_arguments = cache(lambda: pickle.loads(pickled_arguments))
    while True:
        pickled_task = connection.recv_bytes()
        reply: tuple[object, Exception | None]
        try:
            function, arguments = pickle.loads(pickled_task)
            reply = (function(*load_shared_arguments(), *arguments), None)
        except Exception as error:
            if not isinstance(error, FtqlError):
                error.add_note(f"In the worker process:\n{traceback.format_exc()}")
            reply = (None, error)
        sys.stdout.flush()
        connection.send_bytes(cloudpickle.dumps(reply))


def _start_parent_watchdog(parent_pid: int) -> None:
    """Exit when the parent dies. A thread polls, so that this works while a task is blocked."""

    def exit_on_parent_death() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_WATCHDOG_INTERVAL_SECONDS)
        os._exit(1)

    threading.Thread(target=exit_on_parent_death, daemon=True).start()
