"""A Waitress server on loopback, in background threads."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from wsgiref.types import WSGIApplication

from waitress import create_server, wasyncore

from ftql_protocol.errors import InputError

_LOOPBACK_ADDRESS = "127.0.0.1"
_THREAD_COUNT = 8  # an open page occupies one while it waits for the next snapshot
_IDLE_CONNECTION_TIMEOUT_SECONDS = 30
_MAX_REQUEST_BYTES = 32_768  # for the headers, and again for a body, which is never read
_SHUTDOWN_TIMEOUT_SECONDS = 1


@contextmanager
def serve_on_loopback(application: WSGIApplication, port: int) -> Iterator[str]:
    """Serve `application` during the block, and yield its URL. `port` 0 selects a free port.

    Waitress buffers each response, so a client that stops reading does not occupy a thread.
    """
    try:
        listener = socket.create_server((_LOOPBACK_ADDRESS, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(
            f"cannot serve the dashboard on port {port}: {cause}; choose another port, or use"
            " `dashboard=0` to select a free one",
            parameter="dashboard",
        ) from None
    # It would warn on standard error whenever a request waits for a thread.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    channels: dict[int, Any] = {}
    server: Any = create_server(
        application,
        map=channels,
        sockets=[listener],
        threads=_THREAD_COUNT,
        channel_timeout=_IDLE_CONNECTION_TIMEOUT_SECONDS,
        max_request_header_size=_MAX_REQUEST_BYTES,
        max_request_body_size=_MAX_REQUEST_BYTES,
        log_socket_errors=False,
        asyncore_use_poll=True,  # select() fails once the agents hold 1,024 descriptors
    )
    thread = threading.Thread(target=server.run, name="dashboard", daemon=True)
    thread.start()
    try:
        yield f"http://{_LOOPBACK_ADDRESS}:{listener.getsockname()[1]}/"
    finally:
        server.task_dispatcher.shutdown(timeout=_SHUTDOWN_TIMEOUT_SECONDS)
        # Channels are not thread-safe, so the server's thread closes them; its loop then ends.
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        thread.join(_SHUTDOWN_TIMEOUT_SECONDS)
