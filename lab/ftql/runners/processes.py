"""The one way to start worker processes, for `run` and for sweeps.

The calling process is never forked, since it may have threads or have run users' code. It starts
a new interpreter, the fork server, which loads this package's code once and forks the workers.
Unlike `multiprocessing`, this never imports `__main__` again, so scripts need no guard.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Any, Self

from ftql.runners.fork_server import STOP_SIGNALS, ServerConfig
from ftql.runners.pickling import pickle_for_local_worker
from ftql_protocol.errors import RunError

_SERVER_COMMAND = (
    "import sys; sys.path[:] = sys.argv[2:];"
    " from ftql.runners.fork_server import main; main(int(sys.argv[1]))"
)


class WorkerExitError(RunError):
    """A worker process terminated during a task. `reason` completes "the process ..."."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"a worker process {reason}")
        self.reason = reason


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may use."""
    return os.process_cpu_count() or 1


class WorkerPool:
    """A context manager that runs tasks in worker processes, and kills them on exit.

    Args:
        worker_count: The number of processes. Each runs one task at a time.
        shared_arguments: Passed to every task before its own arguments, and sent to each worker
            only once. They may hold users' classes and functions.
        preload: Called once in the fork server, to import modules and load kernels that the
            workers then share. It must not refer to users' code or leave a thread running.
    """

    def __init__(
        self,
        worker_count: int,
        *,
        shared_arguments: tuple[Any, ...] = (),
        preload: Callable[[], object] | None = None,
    ) -> None:
        self._worker_count = worker_count
        self._pickled_arguments = pickle_for_local_worker(shared_arguments)
        self._preload = preload
        self._connections: list[Connection] = []
        self._idle_workers: SimpleQueue[int] = SimpleQueue()
        self._initialized_workers: set[int] = set()
        self._exit_codes: dict[int, int] = {}
        self._exit_codes_lock = threading.Lock()
        self._threads = ThreadPoolExecutor(worker_count, "ftql-worker")
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._start_server()
        except BaseException as error:
            self.__exit__()
            if isinstance(error, OSError):
                raise RunError(f"cannot start worker processes: {error.strerror}") from None
            raise
        return self

    def __exit__(self, *exception_info: object) -> None:
        with _block_stop_signals():
            self._cleanup.close()

    def submit[Value](self, function: Callable[..., Value], *arguments: object) -> Future[Value]:
        """Run `function(*shared_arguments, *arguments)` in the next idle worker.

        `function` and `arguments` go by the standard pickle. The future raises the task's
        exception, or WorkerExitError if the worker terminates.
        """
        return self._threads.submit(self._run_task, pickle.dumps((function, arguments)))

    def _start_server(self) -> None:
        # The server inherits the signal mask, so Ctrl-C cannot interrupt its start-up.
        with ExitStack() as remote_ends, _block_stop_signals():
            descriptors = []
            for _ in range(self._worker_count + 1):
                local_end, remote_end = Pipe()
                self._connections.append(self._cleanup.enter_context(local_end))
                descriptors.append(remote_ends.enter_context(remote_end).fileno())
            self._control = self._connections.pop()
            server = subprocess.Popen(
                [sys.executable, "-c", _SERVER_COMMAND, str(descriptors[-1]), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
            )
            self._cleanup.callback(self._stop_server, server)
        for worker_index in range(self._worker_count):
            self._idle_workers.put(worker_index)
        self._control.send(ServerConfig(os.getpid(), descriptors[:-1], sys.argv, self._preload))

    def _stop_server(self, server: subprocess.Popen[bytes]) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        server.terminate()
        server.wait()
        self._threads.shutdown()

    def _run_task(self, pickled_task: bytes) -> Any:
        worker_index = self._idle_workers.get()
        connection = self._connections[worker_index]
        try:
            if worker_index not in self._initialized_workers:
                self._initialized_workers.add(worker_index)
                connection.send_bytes(self._pickled_arguments)
            connection.send_bytes(pickled_task)
            reply = connection.recv_bytes()
        except EOFError, OSError:
            raise WorkerExitError(self._read_exit_reason(worker_index)) from None
        finally:
            self._idle_workers.put(worker_index)
        value, error = pickle.loads(reply)
        if error is not None:
            raise error
        return value

    def _read_exit_reason(self, worker_index: int) -> str:
        with self._exit_codes_lock, suppress(EOFError, OSError):
            while worker_index not in self._exit_codes:
                self._exit_codes.update([self._control.recv()])
        exit_code = self._exit_codes.get(worker_index)
        if exit_code is None:
            return "lost its fork server"
        if exit_code < 0:
            return f"was killed by signal {-exit_code}"
        return f"exited with code {exit_code}"


@contextmanager
def _block_stop_signals() -> Iterator[None]:
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
