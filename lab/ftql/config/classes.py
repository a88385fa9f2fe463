"""Users' classes in the settings `learner` and `quantizer`, given directly or as module:Class."""

from collections.abc import Iterable, Mapping
from typing import Any

from ftql.config.settings import RawSettings
from ftql_games.errors import GameError
from ftql_games.importing import import_object
from ftql_protocol.errors import InputError
lazy from ftql_protocol.quantizers.python_adapter import check_quantizer_class

# For each setting, a method by which an instance is recognized.
CLASS_SETTINGS = {"learner": "update", "quantizer": "decode"}


def is_import_path(name: str) -> bool:
    """Return whether `name` has the form "module:name"."""
    return ":" in name


def extract_classes(raw_settings: RawSettings) -> tuple[dict[str, Any], dict[str, type]]:
    """Return `raw_settings` with each class replaced by its name, and those classes by name."""
    named_settings = dict(raw_settings)
    classes: dict[str, type] = {}
    for setting in CLASS_SETTINGS.keys() & raw_settings.keys():
        value = raw_settings[setting]
        if isinstance(value, list | tuple):
            named_settings[setting] = [_name_class(setting, item, classes) for item in value]
        else:
            named_settings[setting] = _name_class(setting, value, classes)
    return named_settings, classes


def load_classes(setting: str, names: Iterable[str], classes: Mapping[str, type]) -> dict[str, Any]:
    """Return the class of each "module:Class" in `names`, importing those not in `classes`.

    `names` must come from this process's user, never from a socket or a journal.
    """
    try:
        return {
            name: classes.get(name) or import_object(name)
            for name in dict.fromkeys(names)
            if is_import_path(name)
        }
    except GameError as error:
        raise InputError(str(error), parameter=setting) from error.__cause__


def load_quantizers(names: Iterable[str] | None, classes: Mapping[str, type]) -> dict[str, type]:
    """Call `load_classes` for the setting `quantizer`, and check that each class is one."""
    custom_quantizers = load_classes("quantizer", names or (), classes)
    for name, factory in custom_quantizers.items():
        check_quantizer_class(name, factory)
    return custom_quantizers


def _name_class(setting: str, item: object, classes: dict[str, type]) -> object:
    """Return the name of a class, which is added to `classes`, or any other item unchanged."""
    if hasattr(type(item), CLASS_SETTINGS[setting]):
        raise InputError(
            f"specify `{setting}` as a name or a class, not as a {type(item).__name__} object",
            parameter=setting,
        )
    if not isinstance(item, type):
        return item
    name = f"{item.__module__}:{item.__qualname__}"
    if classes.setdefault(name, item) is not item:
        raise InputError(f"two {setting} classes are named {name}: rename one", parameter=setting)
    return name
