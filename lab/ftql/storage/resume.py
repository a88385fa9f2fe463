"""A networked run's journal file: opening it, and checking that a resumed run matches it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import msgspec

from ftql.config.classes import CLASS_SETTINGS, is_import_path
from ftql.config.environment import GameLike
from ftql.config.experiment import Experiment, resolve_experiment
from ftql.config.settings import SETTINGS, RawSettings, Settings
from ftql.config.sources import merge_settings
from ftql.storage.files import (
    JOURNAL_FILENAME,
    RESULT_FILENAME,
    REWARDS_FILENAME,
    check_directory_unused,
    lock_directory,
    open_output,
)
from ftql.storage.run_directory import write_config
from ftql_agent.learners.registry import DEFAULT_LEARNER, LEARNERS
from ftql_coordinator.environments.user_game import UserEnvironmentGame
from ftql_coordinator.storage.journal import Journal, RecordKind
from ftql_coordinator.storage.reward_log import RewardLog
from ftql_games.errors import GameError
from ftql_games.load import is_object_reference
from ftql_games.wireless.trace import TraceGame
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import InputError
from ftql_protocol.features import ALL_FEATURES, get_required_features

_CORRUPT_TAIL_FILENAME = f"{JOURNAL_FILENAME}.cut"


class _StartRecord(msgspec.Struct):
    """The body of the journal's settings record."""

    settings: dict[str, Any]  # those that differ from the defaults
    fingerprint: str  # of the game's payoffs


def load_resumed_experiment(
    directory: Path, game: GameLike | None, raw_settings: RawSettings
) -> Experiment:
    """Resolve the experiment in a directory's journal. The caller's settings must agree with it."""
    has_game = game is not None or bool(raw_settings.get("game"))
    start = _read_start_record(directory)
    if start is None:
        if not has_game:
            raise InputError(f"there is nothing to resume in {directory}; name a game to start one")
        return resolve_experiment(game, raw_settings)
    stored_settings = Settings.from_mapping(start.settings)
    if not has_game:
        _reject_game_import_path(stored_settings.game)
    for setting in CLASS_SETTINGS:
        if not raw_settings.get(setting):
            _reject_class_import_paths(setting, getattr(stored_settings, setting) or ())
    base = start.settings
    if not isinstance(game, str | Path | None):
        base = base | {"game_params": {}}
    experiment = resolve_experiment(game, merge_settings(base, raw_settings))
    if experiment.environment_config.timeline.compute_fingerprint() != start.fingerprint:
        cause = "the game's payoffs differ from the journal's"
        is_spread = isinstance(experiment.game, TraceGame) and experiment.game.is_spread_over_run
        if is_spread and experiment.settings.rounds != stored_settings.rounds:
            cause = "its trace is spread over the original `rounds`, which therefore cannot change"
        raise InputError(f"cannot resume {directory}: {cause}")
    _check_same_settings(stored_settings, experiment, directory)
    return experiment


def load_journalled_experiment(directory: Path) -> Experiment:
    """Resolve a journal's experiment for a replay without agents, which imports no user's code."""
    start = _read_start_record(directory)
    if start is None:
        raise InputError(f"the journal in {directory} is corrupt: it has no settings")
    raw_settings = start.settings
    settings = Settings.from_mapping(raw_settings)
    if not set(settings.learner) <= LEARNERS.keys():  # a coordinator runs no learner
        raw_settings = raw_settings | {"learner": DEFAULT_LEARNER, "learner_params": {}}
    prefix = f"the run in {directory} is unfinished, and its journal cannot be replayed"
    if is_object_reference(settings.game) or any(map(is_import_path, settings.quantizer or ())):
        raise InputError(f"{prefix} without importing its game or quantizer: let it finish")
    try:
        experiment = resolve_experiment(None, raw_settings)
    except (InputError, GameError) as error:
        raise InputError(f"{prefix}: {error}") from None
    if experiment.environment_config.timeline.compute_fingerprint() != start.fingerprint:
        raise InputError(f"{prefix}: the game's payoffs differ from the journal's")
    return experiment


def select_archive_directory(archive: Path, experiment: Experiment) -> Path:
    """Return the last numbered run if it is this experiment and unfinished, or else the next."""
    suffixes = (path.name.removeprefix("run-") for path in archive.glob("run-*"))
    last_number = max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=0)
    directory = archive / f"run-{last_number}"
    if last_number and not (directory / RESULT_FILENAME).exists():
        start = _read_start_record(directory)
        if start is None or start == _build_start_record(experiment):
            return directory
    return archive / f"run-{last_number + 1}"


@contextmanager
def open_journal(directory: Path, resume: bool, notify: Callable[[str], None]) -> Iterator[Journal]:
    """Lock a run directory and open its journal, which may exist only if `resume` is true."""
    path = directory / JOURNAL_FILENAME
    with lock_directory(directory):
        is_new = not path.exists()
        if is_new or not resume:
            check_directory_unused(directory, can_resume=not is_new)
        with _open_journal_file(path, is_new) as file:
            journal = Journal(file, str(path), is_durable=True)
            if journal.is_empty and (directory / RESULT_FILENAME).exists():
                raise InputError(f"{path} is corrupt from its start: choose another directory")
            _save_corrupt_tail(journal, directory, notify)
            if resume and journal.is_empty:
                notify(f"{directory} holds no earlier rounds: starting at round 1")
            try:
                yield journal
            finally:
                if is_new and journal.is_empty:  # it would only block a retry
                    path.unlink(missing_ok=True)


@contextmanager
def open_reward_log(
    experiment: Experiment, directory: Path | None, journal: Journal | None
) -> Iterator[RewardLog | None]:
    """Open the rewards of a user's environment, if the run is stored and cannot replay them."""
    game = experiment.game
    needs_log = isinstance(game, UserEnvironmentGame) and not game.is_replayable
    if not (needs_log and directory and journal):
        yield None
        return
    path = directory / REWARDS_FILENAME
    if journal.is_empty:
        path.unlink(missing_ok=True)
    with _open_journal_file(path, is_new=not path.exists()) as file:
        log = RewardLog(file, experiment.settings.replicas, journal.completed_rounds)
        journal.before_write = log.sync
        yield log


def record_start(
    journal: Journal, experiment: Experiment, stored_configs: list[PlayerConfig], directory: Path
) -> None:
    """Write the settings to the journal and config.toml, once the journal is known to replay."""
    if journal.is_finished:
        return
    (directory / RESULT_FILENAME).unlink(missing_ok=True)  # it describes a shorter run
    start = _build_start_record(experiment)
    if journal.read_metadata(RecordKind.SETTINGS, _StartRecord) != start:
        journal.write_metadata(RecordKind.SETTINGS, msgspec.json.encode(start))
    write_config(experiment.export_config(stored_configs), directory)


def _build_start_record(experiment: Experiment) -> _StartRecord:
    settings = experiment.settings.to_dict()
    if "game" in settings:
        settings["game"] = experiment.resolve_game_name()
    return _StartRecord(settings, experiment.environment_config.timeline.compute_fingerprint())


def _read_start_record(directory: Path) -> _StartRecord | None:
    return _read_metadata(directory, RecordKind.SETTINGS, _StartRecord)


def _read_metadata[Value](
    directory: Path, kind: RecordKind, value_type: type[Value]
) -> Value | None:
    path = directory / JOURNAL_FILENAME
    try:
        with path.open("rb") as file:
            return Journal(file, str(path)).read_metadata(kind, value_type)
    except OSError:
        return None


def _reject_game_import_path(name: str) -> None:
    if is_object_reference(name):
        raise InputError(
            f"the import path {name!r} is not loaded from a journal: specify the game again"
        )


def _reject_class_import_paths(setting: str, names: tuple[str, ...]) -> None:
    for name in filter(is_import_path, names):
        raise InputError(
            f"the import path {name!r} is not loaded from a journal: specify `{setting}` again",
            parameter=setting,
        )


def _check_same_settings(
    stored_settings: Settings, experiment: Experiment, directory: Path
) -> None:
    """Compare resolved values, so that two spellings of one experiment are equal."""
    stored_configs = _read_metadata(directory, RecordKind.PLAYER_CONFIGS, list[PlayerConfig])
    features = ALL_FEATURES
    if stored_configs:  # its agents may have had older defaults
        features = frozenset().union(*map(get_required_features, stored_configs))
    stored_experiment = replace(experiment, settings=stored_settings, from_object=False)
    stored = stored_experiment.export_config(stored_experiment.resolve_default_configs(features))
    current = experiment.export_config(experiment.resolve_default_configs(features))
    # `range` comes last, since a difference in it is usually caused by another setting.
    for name in sorted(SETTINGS, key=lambda name: name == "range"):
        may_change = SETTINGS[name].metadata.may_change_on_resume
        if not may_change and stored.get(name) != current.get(name):
            raise InputError(
                f"cannot resume {directory}: it began with {name} {stored.get(name)},"
                f" not {current.get(name)}",
                parameter=name,
            )


def _open_journal_file(path: Path, is_new: bool) -> IO[bytes]:
    try:
        if is_new:
            path.touch(exist_ok=False)
            _sync_directory(path.parent)
        return path.open("r+b", buffering=0)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _sync_directory(directory: Path) -> None:
    """Make a new file's directory entry survive a power failure."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _save_corrupt_tail(journal: Journal, directory: Path, notify: Callable[[str], None]) -> None:
    """Keep the bytes after the last valid record, since the next write truncates them."""
    tail = journal.read_corrupt_tail()
    if tail:
        with open_output(directory / _CORRUPT_TAIL_FILENAME) as file:
            file.write(tail)
        notify(
            f"the journal's last {len(tail):,} bytes are corrupt; saved in {_CORRUPT_TAIL_FILENAME}"
        )
