"""The process's limit on open file descriptors, which bounds its number of connections."""

import os
import resource
import sys

from ftql_protocol.errors import InputError

_SPARE_DESCRIPTORS = 64  # for ZeroMQ's threads, result files, modules and the compile cache


def count_available_descriptors() -> int:
    """Return how many descriptors this process can use for connections under its hard limit."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard_limit == resource.RLIM_INFINITY:
        return sys.maxsize
    return hard_limit - _count_reserved_descriptors()


def reserve_descriptors(descriptor_count: int, purpose: str) -> None:
    """Raise the soft limit, if necessary, so that `descriptor_count` more files can be open.

    Raises InputError if the hard limit is too low. `purpose` is the subject of its message.
    """
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    required_limit = descriptor_count + _count_reserved_descriptors()
    # A reconnecting peer briefly has two connections.
    target_limit = required_limit + descriptor_count
    if hard_limit != resource.RLIM_INFINITY:
        if hard_limit < required_limit:
            raise InputError(
                f"{purpose} needs {required_limit:,} open files, but the limit is {hard_limit:,}:"
                " raise it with ulimit -n"
            )
        target_limit = min(target_limit, hard_limit)
    if soft_limit != resource.RLIM_INFINITY and soft_limit < target_limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (target_limit, hard_limit))


def _count_reserved_descriptors() -> int:
    return len(os.listdir("/dev/fd")) + _SPARE_DESCRIPTORS  # noqa: PTH208 (only the count matters)
