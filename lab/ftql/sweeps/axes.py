"""Parsing of `vary`: the setting that each name refers to, and its values."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from ftql.config.classes import CLASS_SETTINGS, extract_classes, load_quantizers
from ftql.config.learners import LearnerSet, get_learner_parameters
from ftql.config.settings import SETTINGS, TABLE_SETTINGS, RawSettings
from ftql.sweeps.cell import COLUMN_NAMES
from ftql.sweeps.rows import format_cli_value
from ftql.sweeps.setting_path import SCALAR_AXIS_SETTINGS, SettingPath
from ftql_games.catalogue import CATALOGUE
from ftql_games.load import is_list_parameter
from ftql_games.parameters import Parameter, format_suggestion, normalize_name
from ftql_protocol.errors import InputError

MAX_CELL_COUNT = 100_000
GAME_PATH = SettingPath("game")
LEARNER_PATH = SettingPath("learner")

_TABLE_PREFIXES = {"g": "game_params", "l": "learner_params"}
_VARIABLE_SETTINGS = [name for name in SETTINGS if name not in TABLE_SETTINGS]
_SETTINGS_BY_FLAG = {
    SETTINGS[name].long_flag.removeprefix("--"): name for name in _VARIABLE_SETTINGS
}
_RANGE_PATTERN = re.compile(r"(-?[0-9]{1,30})\s*\.\.\s*(-?[0-9]{1,30})")
# Also matches malformed ranges, but not paths such as ../game.csv.
_RANGE_PREFIX_PATTERN = re.compile(r"-?[0-9][0-9.]*\s*\.\.|\.\.[0-9]+$")


@dataclass(frozen=True)
class Axis:
    """One varied name, with its `values` as `Settings` holds them and their stored `labels`."""

    name: str
    path: SettingPath
    values: list[Any]
    labels: list[Any]

    @classmethod
    def from_values(cls, name: str, path: SettingPath, raw_values: Sequence[object]) -> Self:
        """Parse `raw_values`, and reject duplicates."""
        values = [path.parse_value(value) for value in raw_values]
        labels = [path.to_label(value) for value in values]
        if len(set(map(format_cli_value, labels))) < len(labels):
            raise InputError(f"`vary` has a duplicate value for {name}", parameter="vary")
        return cls(name, path, values, labels)


@dataclass(frozen=True)
class AxisNameResolver:
    """Resolves varied names against the settings and the parameters of the games and learners."""

    game_names: Sequence[str]
    learner_names: Sequence[str]
    learners: LearnerSet

    def resolve(self, name: str) -> SettingPath:
        """Return the path that `name` refers to. A setting takes precedence over a parameter."""
        prefix, _, key = name.partition(".")
        if prefix in _TABLE_PREFIXES and key:
            return SettingPath(_TABLE_PREFIXES[prefix], key)
        if name in _VARIABLE_SETTINGS or name in _SETTINGS_BY_FLAG:
            return SettingPath(_SETTINGS_BY_FLAG.get(name, name))
        game_path = SettingPath("game_params", name)
        is_game_parameter = name in self._list_game_parameters() or self.is_list_valued(game_path)
        is_learner_parameter = any(
            self.learners.accepts_parameter(learner_name, _strip_player_prefix(name))
            for learner_name in self.learner_names
        )
        if is_game_parameter and is_learner_parameter:
            raise InputError(
                f"the game and a learner both accept {name}: vary g.{name} or l.{name}"
            )
        if not (is_game_parameter or is_learner_parameter):
            raise self._build_unknown_name_error(name)
        if name in COLUMN_NAMES:
            prefix = "g" if is_game_parameter else "l"
            raise InputError(f"{name} is also a column of the results: vary {prefix}.{name}")
        return game_path if is_game_parameter else SettingPath("learner_params", name)

    def is_list_valued(self, path: SettingPath) -> bool:
        """Return whether a single value at `path` is a comma-separated list."""
        if path.field == "game_params":
            return any(is_list_parameter(game_name, path.key) for game_name in self.game_names)
        if path.field == "learner_params":
            key = _strip_player_prefix(path.key)
            return any(
                parameter.name == key and parameter.is_list
                for parameter in self._list_learner_parameters()
            )
        parameter = Parameter(path.field, SETTINGS[path.field].annotation, None, "")
        return parameter.is_list and path.field not in SCALAR_AXIS_SETTINGS

    def _list_game_parameters(self) -> list[str]:
        entries = [CATALOGUE.get(normalize_name(game_name)) for game_name in self.game_names]
        return [name for entry in entries if entry for name in entry.parameters]

    def _list_learner_parameters(self) -> list[Parameter]:
        return [
            parameter
            for learner_name in self.learner_names
            for parameter in get_learner_parameters(learner_name).values()
        ]

    def _build_unknown_name_error(self, name: str) -> InputError:
        learner_parameters = [parameter.name for parameter in self._list_learner_parameters()]
        known_names = [*_VARIABLE_SETTINGS, *self._list_game_parameters(), *learner_parameters]
        return InputError(
            f"cannot vary {name!r}{format_suggestion(name, known_names)}: specify a setting,"
            " or a parameter of the game (g.NAME) or of a learner (l.NAME)",
            parameter="vary",
        )


def parse_axes(
    vary: Mapping[str, object], game_name: str | None, raw_settings: RawSettings
) -> tuple[list[Axis], LearnerSet, dict[str, type]]:
    """Parse the axes of a sweep, and load the learners and quantizer classes that its cells use.

    Args:
        vary: The values of each varied name, as command-line text or an iterable.
        game_name: The game when it is not varied, or None if it was passed as an object.
        raw_settings: The user's settings that are not varied.
    """
    # The games and learners are read first, since they define the other names.
    raw_values = {
        name: parse_axis_values(name, vary[name])
        for name in ("game", *CLASS_SETTINGS)
        if name in vary
    }
    class_values = {name: raw_values.get(name, [raw_settings.get(name)]) for name in CLASS_SETTINGS}
    learner_names, learner_classes = _extract_names("learner", class_values["learner"])
    learners = LearnerSet.load(learner_names, learner_classes)
    quantizers = load_quantizers(*_extract_names("quantizer", class_values["quantizer"]))
    raw_games = raw_values.get("game", [game_name] if game_name else [])
    game_names = [GAME_PATH.parse_value(raw_game) for raw_game in raw_games]
    resolver = AxisNameResolver(game_names, learner_names, learners)

    paths = {name: resolver.resolve(name) for name in vary}
    for name, path in paths.items():
        if name not in raw_values:
            raw_values[name] = parse_axis_values(name, vary[name], resolver.is_list_valued(path))
    _check_cell_count(math.prod(map(len, raw_values.values())))
    axes = [Axis.from_values(name, paths[name], raw_values[name]) for name in vary]
    return axes, learners, quantizers


def parse_axis_values(name: str, source: object, is_list_valued: bool = False) -> list[Any]:
    """Split command-line text, or read an iterable no further than the cell limit."""
    if isinstance(source, str):
        source = _split_values(name, source, is_list_valued)
    if not isinstance(source, Iterable):
        raise InputError(f"vary[{name!r}] must be a list or range of values", parameter="vary")
    values = list(islice(source, MAX_CELL_COUNT + 1))
    if not values:
        raise InputError(f"`vary` has no values for {name}", parameter="vary")
    _check_cell_count(len(values))
    return values


def _extract_names(setting: str, values: Sequence[object]) -> tuple[list[str], dict[str, type]]:
    """Return the distinct names in several values of `learner` or `quantizer`, and the classes."""
    path = SettingPath(setting)
    names = {name: None for value in values for name in path.parse_value(value) or ()}
    entries: list[object] = []
    for value in values:
        entries += value if isinstance(value, list | tuple) else [value]
    _, classes = extract_classes({setting: entries})
    return list(names), classes


def _split_values(name: str, text: str, is_list_valued: bool) -> Iterator[object]:
    keywords = SETTINGS[name].metadata.keywords if name in SETTINGS else ()
    if "|" in text:
        separator_pattern = re.escape("|")
    elif all(item.strip().lower() in keywords for item in text.split(",")):
        separator_pattern = ","
    elif ";" in text or is_list_valued:
        separator_pattern = ";"
    elif name in SETTINGS:
        separator_pattern = SETTINGS[name].metadata.separator_pattern or ","
    else:
        separator_pattern = ","
    for item in map(str.strip, re.split(separator_pattern, text)):
        if not item:
            raise InputError(
                f"`vary` has an empty value for {name}: expected values like 1..8 or 1,2,4",
                parameter="vary",
            )
        if _RANGE_PREFIX_PATTERN.match(item):
            yield from _parse_range(name, item)
        else:
            yield item


def _parse_range(name: str, text: str) -> range:
    match = _RANGE_PATTERN.fullmatch(text)
    if not match or int(match[1]) > int(match[2]):
        raise InputError(
            f"`vary` has an invalid range in {name}={text}: a range is like 1..8, with ascending"
            " integer bounds; list other values, like 0,0.1,0.2",
            parameter="vary",
        )
    return range(int(match[1]), int(match[2]) + 1)


def _check_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELL_COUNT:
        raise InputError(
            f"a sweep has at most {MAX_CELL_COUNT:,} cells: vary fewer values", parameter="vary"
        )


def _strip_player_prefix(key: str) -> str:
    return key.rpartition(":")[2]
