"""Chooses between lockstep and scheduled play for a run's round frames."""

from collections.abc import Sequence

import msgspec

from ftql_coordinator.environments.base import EnvironmentConfig
from ftql_coordinator.network.lockstep_exchange import LockstepExchange
from ftql_coordinator.network.outbox import Outbox
from ftql_coordinator.network.player_slot import PlayerSlot
from ftql_coordinator.network.scheduled_exchange import ScheduledExchange
from ftql_coordinator.processors.lockstep import LockstepProcessor
from ftql_coordinator.processors.scheduled import ScheduledProcessor
from ftql_coordinator.storage.journal import Journal, RecordKind
from ftql_protocol.config import PlayerConfig

type Exchange = LockstepExchange | ScheduledExchange


def needs_scheduled_play(
    environment_config: EnvironmentConfig, configs: Sequence[PlayerConfig], has_deadline: bool
) -> bool:
    """Return whether a run needs scheduled play, and therefore a journal.

    Under a deadline it does if a late player must stop interfering with the others.
    """
    can_remove_players = (
        environment_config.game.accepts_inactive_players
        and environment_config.population == 1
        and all(config.feedback != "mixed" for config in configs)
    )
    return any(config.is_scheduled for config in configs) or (has_deadline and can_remove_players)


def create_exchange(
    environment_config: EnvironmentConfig,
    configs: Sequence[PlayerConfig],
    *,
    journal: Journal | None,
    has_deadline: bool,
    slots: Sequence[PlayerSlot],
    outbox: Outbox,
) -> Exchange:
    """Return the exchange for the player `configs`, at the end of `journal`."""
    if not journal:
        return LockstepExchange(LockstepProcessor(environment_config, configs, None), slots, outbox)
    had_deadline = bool(journal.read_metadata(RecordKind.DEADLINE, bool))
    # The rows of lockstep play have another format, so a run that has any cannot switch.
    can_add_deadline = not journal.completed_rounds or any(
        config.is_scheduled for config in configs
    )
    has_deadline = had_deadline or (has_deadline and can_add_deadline and not journal.is_finished)
    if not needs_scheduled_play(environment_config, configs, has_deadline):
        return LockstepExchange(
            LockstepProcessor(environment_config, configs, journal), slots, outbox
        )
    processor = ScheduledProcessor(environment_config, configs, journal, has_deadline)
    if has_deadline and not had_deadline:
        journal.write_metadata(RecordKind.DEADLINE, msgspec.msgpack.encode(True))
    return ScheduledExchange(processor, slots, outbox)
