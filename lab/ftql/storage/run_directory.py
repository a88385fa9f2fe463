"""Run directories: the settings, the result and the strategy history. See docs/formats.md."""

import math
import os
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import msgspec
import numpy as np
import tomli_w

from ftql.config.settings import Settings
from ftql.config.sources import CONFIG_VERSION
from ftql.evaluation.basins import parse_basin_profile
from ftql.evaluation.result import NON_JSON_FIELDS, RunData, StrategyHistory
from ftql.storage.curves import read_curves, write_curves
from ftql.storage.files import (
    CONFIG_FILENAME,
    GAME_FILENAME,
    HISTORY_FILENAME,
    LARGE_GAME_FILENAME,
    RESULT_FILENAME,
    STRATEGIES_FILENAME,
    open_output,
    read_json,
    save_transaction,
    write_csv,
    write_json,
)
from ftql_games.errors import GameError
from ftql_games.table import TableGame
from ftql_protocol.errors import InputError, RunError
lazy from ftql_games.formats import read_game, write_game

RESULT_VERSION = 2
MAX_JSON_PAYOFFS = 1_000_000  # a larger table is saved in binary, to bound memory


def _get_default(field: msgspec.structs.FieldInfo) -> object:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


# The schema of result.json: every field of RunData that has no file of its own.
_StoredFields = msgspec.defstruct(
    "StoredFields",
    [
        (field.name, field.type, _get_default(field))
        for field in msgspec.structs.fields(RunData)
        if field.name not in NON_JSON_FIELDS
    ],
    kw_only=True,
    forbid_unknown_fields=True,
)
# Fields whose shapes are checked on loading, by their axes.
_PLAYER_FIELDS = ("bits", "saturated", "missed_rounds")
_PLAYER_REPLICA_FIELDS = ("mean_payoffs", "switching", "regrets", "active_rounds")
_PLAYER_REPLICA_ACTION_FIELDS = (
    "strategies",
    "initial_strategies",
    "frequencies",
    "recent_frequencies",
)


def check_game_file(unnamed_game: TableGame | None, directory: Path) -> None:
    """Raise InputError if a game must be saved in `directory`, and its filename is taken."""
    if unnamed_game is None:
        return
    path = directory / _get_game_filename(unnamed_game)
    if not os.path.lexists(path):
        return
    with suppress(GameError):
        if read_game(path).compute_fingerprint() == unnamed_game.compute_fingerprint():
            return
    raise InputError(
        f"{directory} already holds a {path.name} that is not this game: choose another directory"
    )


def format_config(settings: Mapping[str, Any]) -> str:
    """Format `settings` as a config file."""
    return tomli_w.dumps({"version": CONFIG_VERSION, **settings})


def write_config(config: Mapping[str, Any], directory: Path) -> None:
    """Write resolved settings as a config file."""
    with open_output(directory / CONFIG_FILENAME) as file:
        file.write(format_config(config).encode())


def write_result(run_data: RunData, directory: Path) -> None:
    """Write a run to a locked directory, or raise SaveError and remove the new files.

    result.json is written last, so a directory that has it is complete.
    """
    check_game_file(run_data.unnamed_game, directory)
    with save_transaction(directory, run_data):
        config = run_data.config
        if run_data.unnamed_game is not None:
            game_filename = _get_game_filename(run_data.unnamed_game)
            _write_game_file(run_data.unnamed_game, directory / game_filename)
            config = config | {"game": game_filename}
        write_config(config, directory)
        _write_history(run_data.history, directory / HISTORY_FILENAME)
        write_csv(directory / STRATEGIES_FILENAME, run_data.rows())
        write_curves(directory, [run_data.curves], run_data.curve_rows())
        write_json(directory / RESULT_FILENAME, RESULT_VERSION, run_data.select_json_fields())


def read_result(directory: Path) -> RunData:
    """Read a run, or raise InputError if a value has the wrong type or shape."""
    values = read_json(directory / RESULT_FILENAME, RESULT_VERSION)
    del values["version"]
    try:
        stored = msgspec.convert(values, _StoredFields, dec_hook=_decode_array)
        history = _read_history(directory / HISTORY_FILENAME, values["game"]["action_names"])
        fields = msgspec.structs.asdict(stored)
        if "networked" not in values:  # release 0.1 did not store it
            fields["networked"] = fields["wire"].overhead_bytes > 0
        (curves,) = read_curves(directory, run_count=1)
        run_data = RunData(**fields, history=history, curves=curves)
        _check_shapes(run_data)
    except KeyError as error:
        raise InputError(f"the run in {directory} is corrupt: {error} is missing") from None
    except (OSError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"the run in {directory} is corrupt: {error}") from None
    return run_data


def _get_game_filename(game: TableGame) -> str:
    payoff_count = game.player_count * math.prod(game.actions)
    return GAME_FILENAME if payoff_count <= MAX_JSON_PAYOFFS else LARGE_GAME_FILENAME


def _write_game_file(game: TableGame, path: Path) -> None:
    if path.exists():  # check_game_file found the same payoffs in it
        return
    try:
        write_game(game, path)
    except GameError as error:
        raise RunError(f"cannot write {error}") from None


def _write_history(history: StrategyHistory, path: Path) -> None:
    arrays: dict[str, Any] = {
        "rounds": history.rounds,
        "strategies": np.concatenate(history.strategies, axis=2),
    }
    if history.nash_conv is not None:
        arrays["nash_conv"] = history.nash_conv
    if history.action_counts is not None:
        arrays |= {"count_rounds": history.count_rounds, "action_counts": history.action_counts}
    with open_output(path) as file:
        np.savez(file, **arrays)


def _read_history(path: Path, action_names: list[list[str]]) -> StrategyHistory:
    with np.load(path) as arrays:
        rounds = arrays["rounds"]
        strategies = arrays["strategies"]
        nash_conv = arrays.get("nash_conv")
        played_counts = arrays.get("action_counts")
        count_rounds = None if played_counts is None else arrays["count_rounds"]
    action_counts = [len(names) for names in action_names]
    snapshot_shape = (len(strategies), len(rounds))
    _check_shape(f"strategies in {path.name}", strategies, (*snapshot_shape, sum(action_counts)))
    _check_shape(f"nash_conv in {path.name}", nash_conv, snapshot_shape)
    if count_rounds is not None:
        count_shape = (len(count_rounds), sum(action_counts))
        _check_shape(f"action_counts in {path.name}", played_counts, count_shape)
    player_strategies = np.split(strategies, np.cumsum(action_counts)[:-1], axis=2)
    return StrategyHistory(rounds, player_strategies, nash_conv, count_rounds, played_counts)


def _decode_array(annotation: Any, value: object) -> Any:
    """The msgspec hook for fields of type `NDArray[scalar_type]`."""
    _, dtype_annotation = get_args(annotation)
    (scalar_type,) = get_args(dtype_annotation)
    array = np.array(value)
    if not np.can_cast(array.dtype, scalar_type):
        raise ValueError(f"expected an array of {scalar_type.__name__}")
    return array.astype(scalar_type, copy=False)


def _check_shapes(run_data: RunData) -> None:
    # Noise can widen the resolved range past what a user may specify.
    Settings.from_mapping({**run_data.config, "range": None})
    replica_count = run_data.config["replicas"]
    round_count = run_data.config["rounds"]
    action_counts = [len(names) for names in run_data.game.action_names]
    player_count = len(action_counts)

    _check_shape("player_names", run_data.game.player_names, (player_count,))
    _check_shape("stable", run_data.stable, (replica_count,))
    _check_shape("actions", run_data.actions, (round_count, player_count))
    for name in _PLAYER_FIELDS:
        _check_shape(name, getattr(run_data, name), (player_count,))
    for name in _PLAYER_REPLICA_FIELDS:
        _check_shape(name, getattr(run_data, name), (player_count, replica_count))
    for name in _PLAYER_REPLICA_ACTION_FIELDS:
        arrays = getattr(run_data, name)
        if arrays is None:
            continue
        if len(arrays) != player_count:
            raise ValueError(f"{name} has {len(arrays)} players, expected {player_count}")
        for array, action_count in zip(arrays, action_counts, strict=True):
            _check_shape(name, array, (replica_count, action_count))
    role_action_counts = action_counts[:: run_data.config["population"]]
    for key in run_data.basins or ():
        pairs = zip(parse_basin_profile(key), role_action_counts, strict=True)
        if not all(0 <= action < action_count for action, action_count in pairs):
            raise ValueError(f"basins has the key {key!r}, which is not a profile of the game")
    if run_data.history.rounds[-1:].tolist() != [round_count]:
        raise ValueError(f"{HISTORY_FILENAME} does not end at round {round_count}")


def _check_shape(name: str, value: Any, expected_shape: tuple[int, ...]) -> None:
    if value is not None and np.shape(value) != expected_shape:
        raise ValueError(f"{name} has the shape {np.shape(value)}, expected {expected_shape}")
