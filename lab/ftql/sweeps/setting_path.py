"""References to a setting or to a parameter of the game or a learner, and their stored labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import structs

from ftql.config.classes import extract_classes
from ftql.config.learners import normalize_learner_name
from ftql.config.settings import SETTINGS, Settings
from ftql.config.values import parse_literal, to_builtins

# These hold one value per player, but `1,2` on an axis means two cells, not two players.
SCALAR_AXIS_SETTINGS = (
    "bits",
    "quantizer",
    "learner",
    "feedback",
    "regularizer",
    "noise",
    "loss",
    "activity",
    "message_interval",
)


@dataclass(frozen=True)
class SettingPath:
    """A `field` of `Settings`, or one `key` of a field that is a table of parameters."""

    field: str
    key: str = ""

    def is_set_in(self, raw_settings: Mapping[str, Any]) -> bool:
        """Return whether `raw_settings` has a value at this path."""
        value = raw_settings.get(self.field)
        return value is not None and (not self.key or self.key in value)

    def parse_value(self, value: object) -> Any:
        """Convert a user's value to the type that `Settings` holds at this path."""
        if self.key:
            return SETTINGS[self.field].convert({self.key: value}).get(self.key)
        if isinstance(value, Path):
            value = str(value)
        raw_settings, _ = extract_classes({self.field: value})
        settings = Settings.from_mapping(raw_settings)
        if self.field == "learner":
            return tuple(map(normalize_learner_name, settings.learner))
        return getattr(settings, self.field)

    def replace_value(self, settings: Settings, value: object) -> Settings:
        """Return a copy of `settings` with `value` at this path. None unsets it."""
        if self.key:
            table = getattr(settings, self.field) | {self.key: value}
            value = {key: entry for key, entry in table.items() if entry is not None}
        return structs.replace(settings, **{self.field: value})

    def to_label(self, value: Any) -> Any:
        """Convert a parsed value to the JSON-compatible form that results store."""
        if self.key:
            return parse_literal(value)
        if isinstance(value, dict):
            return {key: parse_literal(entry) for key, entry in value.items()}
        if self.field in SCALAR_AXIS_SETTINGS and value is not None and len(value) == 1:
            value = value[0]
        return to_builtins({self.field: value})[self.field]


def get_non_default_settings(settings: Settings) -> dict[str, Any]:
    """Return the settings whose values are not equal to their defaults."""
    defaults = structs.asdict(Settings())
    values = structs.asdict(settings)
    return {name: value for name, value in values.items() if value != defaults[name]}


def build_setting_labels(settings: Settings) -> dict[str, Any]:
    """Return the non-default settings in the form that results store."""
    return {
        name: SettingPath(name).to_label(value)
        for name, value in get_non_default_settings(settings).items()
    }
