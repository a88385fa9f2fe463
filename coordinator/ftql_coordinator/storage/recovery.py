"""Checks that a journal belongs to the run that resumes from it."""

from collections.abc import Sequence

from msgspec import structs

from ftql_coordinator.storage.journal import Journal, RecordKind
from ftql_protocol.config import PlayerConfig, finalize_player_configs
from ftql_protocol.errors import InputError

CHANGED_PAYOFFS_MESSAGE = (
    "the journal does not replay: the game's payoffs changed after it was written"
)
INVALID_ACTIONS_MESSAGE = "the journal holds actions that this game does not have"


def load_player_configs(
    journal: Journal, expected_configs: Sequence[PlayerConfig]
) -> list[PlayerConfig]:
    """Return the journal's player configs, with the run length of `expected_configs`.

    If that length exceeds the journal's, a finished journal is reopened. The list is empty if
    the run has not started.

    Args:
        journal: The journal to resume.
        expected_configs: The configs that the current settings give, before agents' overrides.
    """
    stored_configs = journal.read_metadata(RecordKind.PLAYER_CONFIGS, list[PlayerConfig])
    if not stored_configs:
        return []
    is_finalized = stored_configs == finalize_player_configs(stored_configs)
    if not is_finalized or _get_shapes(stored_configs) != _get_shapes(expected_configs):
        raise InputError("the journal's player configs do not match its game and settings")
    expected = expected_configs[0]
    stored_round_count = stored_configs[0].round_count
    if expected.round_count != stored_round_count and _has_length_dependent_frames(stored_configs):
        raise InputError(
            "this run's frames depend on its length, since it has windows, or batches and"
            f" schedules: use `rounds={stored_round_count}`",
            parameter="rounds",
        )
    if expected.round_count < journal.completed_rounds:
        raise InputError(
            f"the run has {journal.completed_rounds:,} rounds already:"
            f" use `rounds={journal.completed_rounds}` or more",
            parameter="rounds",
        )
    if expected.round_count > journal.completed_rounds:
        is_scheduled = any(config.is_scheduled for config in stored_configs)
        journal.reopen(1 if is_scheduled else expected.batch_size)
    return [
        structs.replace(
            config, round_count=expected.round_count, snapshot_rounds=expected.snapshot_rounds
        )
        for config in stored_configs
    ]


def _has_length_dependent_frames(configs: Sequence[PlayerConfig]) -> bool:
    has_long_frames = any(config.batch_size > 1 for config in configs)
    return has_long_frames and any(config.is_scheduled for config in configs)


def _get_shapes(configs: Sequence[PlayerConfig]) -> list[tuple[int, ...]]:
    """Return the fields that size the kernels' arrays, which agents cannot override."""
    return [
        (
            config.player,
            config.action_count,
            config.replica_count,
            1 if config.uses_windows else config.batch_size,  # windows exclude batches
            config.tracked_replica_count,
        )
        for config in configs
    ]
