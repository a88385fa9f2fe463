"""Reading raw settings from a config file, and merging those of two sources."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from ftql.config.migration import has_version_1_rule, migrate_version_1_settings
from ftql.config.quantizers import SIZE_SETTINGS, is_lossless
from ftql.config.settings import LEARNER_SHORTCUTS, SETTINGS, TABLE_SETTINGS, RawSettings
from ftql_protocol.errors import InputError
from ftql_protocol.features import CHANGE_DETECTION_PARAMETER

CONFIG_VERSION = 2
MAX_CONFIG_BYTES = 100_000_000
_RULE_SETTINGS = {"preset", "feedback", "learner", "baseline", *LEARNER_SHORTCUTS}


def read_config(path: Path) -> dict[str, Any]:
    """Read a TOML file's raw settings. Game and trace files are first sought beside it."""
    try:
        with path.open("rb") as file:  # it may be a pipe, whose size is unknown
            content = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_CONFIG_BYTES:
        raise InputError(f"{path}: a config file has at most {MAX_CONFIG_BYTES:,} bytes")
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    if not table:
        raise InputError(f"{path} contains no settings: expected lines like bits = 2")
    raw_settings = {name.lower().replace("-", "_"): value for name, value in table.items()}
    if len(raw_settings) < len(table):
        raise InputError(f"{path} specifies one setting twice, in different spellings")
    version = raw_settings.pop("version", CONFIG_VERSION)
    if version not in range(1, CONFIG_VERSION + 1):
        raise InputError(f"{path} has version {version!r}; this ftql reads up to {CONFIG_VERSION}")
    if version == 1:
        raw_settings = migrate_version_1_settings(raw_settings)
    game = raw_settings.get("game")
    with suppress(OSError):
        if isinstance(game, str) and (path.parent / game).is_file():
            raw_settings["game"] = str(path.parent / game)
        game_params = raw_settings.get("game_params")
        trace_file = game_params.get("file") if isinstance(game_params, dict) else None
        if isinstance(trace_file, str) and (path.parent / trace_file).is_file():
            raw_settings["game_params"]["file"] = str(path.parent / trace_file)
    return raw_settings


def merge_settings(base: RawSettings, overrides: RawSettings) -> dict[str, Any]:
    """Return `base` updated with `overrides`. Tables of parameters merge key by key."""
    overrides = {name: value for name, value in overrides.items() if value is not None}
    overridden_keys = _find_overridden_keys(base, overrides)
    merged = {name: value for name, value in base.items() if name not in overridden_keys}
    merged |= overrides
    for name in TABLE_SETTINGS:
        base_table = _get_table(base, name)
        if name == "learner_params":
            base_table = _filter_learner_params(base, overrides)
        merged[name] = base_table | _get_table(overrides, name)
        if not merged[name]:
            del merged[name]
    return merged


def _get_table(raw_settings: RawSettings, name: str) -> dict[str, Any]:
    table: dict[str, Any] = SETTINGS[name].convert(raw_settings.get(name, {}))
    return table


def _filter_learner_params(base: RawSettings, overrides: RawSettings) -> dict[str, Any]:
    """Drop the base's values, per-player ones included, of parameters overridden for everyone."""
    base_params = _get_table(base, "learner_params")
    if "preset" in overrides and "preset" not in base and base_params.get("baseline") is True:
        raise InputError("the file's baseline = true conflicts with `preset`: remove one")
    overridden_names = _get_table(overrides, "learner_params").keys() | (
        overrides.keys() & set(LEARNER_SHORTCUTS)
    )
    if (overrides.keys() | overridden_names) & _RULE_SETTINGS and not has_version_1_rule(base):
        overridden_names.add(CHANGE_DETECTION_PARAMETER)  # these select the rule again
    return {
        key: value
        for key, value in base_params.items()
        if key.rpartition(":")[2] not in overridden_names
    }


def _find_overridden_keys(base: RawSettings, overrides: RawSettings) -> set[str]:
    """Return the settings that are alternatives to one in `overrides`."""
    size_settings = set(SIZE_SETTINGS)
    exclusive_groups = [size_settings, {"levels", "range"}]
    if any(is_lossless(str(source.get("quantizer"))) for source in (base, overrides)):
        exclusive_groups.append(size_settings | {"quantizer"})
    keys = {name for group in exclusive_groups if group & overrides.keys() for name in group}
    return keys | (_get_table(overrides, "learner_params").keys() & set(LEARNER_SHORTCUTS))
