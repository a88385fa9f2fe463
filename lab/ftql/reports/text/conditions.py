"""The experimental conditions that qualify a report's conclusion."""

from collections.abc import Mapping
from typing import Any

from ftql.config.settings import Settings
from ftql.sweeps.rows import format_label

_TEMPLATES = {
    "preset": "preset {}",
    "learner": "learner {}",
    "quantizer": "quantizer {}",
    "noise": "noise {}",
    "activity": "activity {}",
    "message_interval": "message interval {}",
    "loss": "{}% of payoffs lost",
    "burst": "loss bursts of mean length {}",
    "flip": "{}% of bits flipped",
    "deadline": "a deadline of {} ms",
}
_PERCENTAGE_SETTINGS = ("loss", "flip")


def get_distinct_values(setting_value: Any) -> list[Any]:
    """Return the distinct values of a setting that is one value, or a list with one per player."""
    if isinstance(setting_value, list):
        return list(dict.fromkeys(setting_value))
    return [setting_value]


def format_condition(name: str, settings: Mapping[str, Any]) -> str:
    """Describe the setting `name`, or return "" if it is absent or has its default value."""
    value = settings.get(name)
    values = get_distinct_values(value)
    if value is None or getattr(Settings(), name) in (value, tuple(values)):
        return ""
    if name in _PERCENTAGE_SETTINGS:
        values = [100 * fraction for fraction in values]
    return _TEMPLATES[name].format(", ".join(map(format_label, values)))


def format_subtitle(description: str, settings: Mapping[str, Any]) -> str:
    """Append the learner, quantizer, noise and link faults of `settings` to `description`."""
    conditions = (format_condition(name, settings) for name in _TEMPLATES)
    return " · ".join([description, *filter(None, conditions)])
