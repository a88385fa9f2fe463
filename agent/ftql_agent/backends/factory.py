"""Chooses the backend for a player's config."""

from collections.abc import Mapping

from ftql_agent.backends.lockstep import LockstepBackend
from ftql_agent.learners.base import Learner
from ftql_protocol.config import PlayerConfig
lazy from ftql_agent.backends.scheduled import ScheduledBackend

type Backend = LockstepBackend | ScheduledBackend


def create_backend(
    config: PlayerConfig,
    custom_learners: Mapping[str, Learner] | None = None,
    custom_quantizers: Mapping[str, type] | None = None,
) -> Backend:
    """Return a backend at the start of the run, given the user's classes that it may run."""
    backend_class = ScheduledBackend if config.is_scheduled else LockstepBackend
    return backend_class(config, custom_learners or {}, custom_quantizers)
