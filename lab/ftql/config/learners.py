"""From learners and their parameters, as users specify them, to descriptors and checked values."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

from ftql.config.classes import is_import_path, load_classes
from ftql.config.settings import LEARNER_SHORTCUTS, Settings
from ftql.config.values import parse_literal
from ftql_agent.learners.base import Learner, ResolvedLearner
from ftql_agent.learners.registry import LEARNERS, get_learner
from ftql_games.errors import GameError
from ftql_games.parameters import (
    Parameter,
    convert_parameters,
    format_suggestion,
    get_struct_parameters,
    normalize_name,
)
from ftql_protocol.config import Feedback
from ftql_protocol.errors import InputError
lazy from ftql_agent.learners.python_adapter import PythonLearner


@dataclass(frozen=True)
class LearnerSet:
    """The built-in learners, and the users' classes that this process may run, by name."""

    custom_learners: Mapping[str, Learner] = field(default_factory=dict)

    @classmethod
    def load(cls, names: Iterable[str], classes: Mapping[str, type]) -> Self:
        """Wrap the class of each "module:Class" in `names`, importing those not in `classes`.

        `names` must come from this process's user, never from a socket or a journal.
        """
        factories = load_classes("learner", names, classes)
        return cls({name: PythonLearner.from_class(name, factories[name]) for name in factories})

    def get(self, name: str) -> Learner:
        """Return a learner's descriptor. It is a pass-through for a remote agent's class."""
        return get_learner(name, self.custom_learners)

    def accepts_parameter(self, name: str, key: str) -> bool:
        """Return whether the learner `name` is known to have the parameter `key`."""
        return self.get(name).accepts_parameter(key)

    def check_parameter(self, names: Set[str], key: str) -> None:
        """Raise InputError unless at least one of the learners has the parameter `key`."""
        if any(self.accepts_parameter(name, key) for name in names):
            return
        known_keys = dict.fromkeys(
            known_key for name in sorted(names) for known_key in get_learner_parameters(name)
        )
        message = f"{' or '.join(sorted(names))} has no parameter {key!r}"
        if known_keys:
            message += f"{format_suggestion(key, known_keys)}; it takes {', '.join(known_keys)}"
        raise InputError(message, parameter="learner_params")

    def resolve(
        self, name: str, raw_params: Mapping[str, Any], feedback: Feedback | None
    ) -> ResolvedLearner:
        """Parse a learner's parameters, and fill in their defaults and the default feedback."""
        params = raw_params
        if name in self.custom_learners:
            params = {key: parse_literal(value) for key, value in raw_params.items()}
        elif name in LEARNERS:
            try:
                params = convert_parameters(name, get_learner_parameters(name), raw_params)
            except GameError as error:
                raise InputError(str(error), parameter="learner_params") from None
        return self.get(name).resolve(params, feedback)


def normalize_learner_name(name: str) -> str:
    """Return a built-in learner's registered name, or an import path unchanged."""
    if is_import_path(name):
        return name
    normalized_name = normalize_name(name)
    if normalized_name not in LEARNERS:
        raise InputError(
            f"there is no learner {name!r}{format_suggestion(name, LEARNERS)}; expected one of"
            f" {', '.join(LEARNERS)}, or module:Class",
            parameter="learner",
        )
    return normalized_name


@cache
def get_learner_parameters(name: str) -> Mapping[str, Parameter]:
    """Return a built-in learner's declared parameters. Any other learner declares none."""
    parameter_type = get_learner(name).parameter_type
    return get_struct_parameters(parameter_type) if parameter_type else {}


def group_learner_params(learner_params: Mapping[str, Any]) -> dict[int | None, dict[str, Any]]:
    """Group validated "PLAYER:KEY" entries by player. None holds the entries for all players."""
    groups: dict[int | None, dict[str, Any]] = {}
    for key, value in learner_params.items():
        player, separator, name = key.rpartition(":")
        groups.setdefault(int(player) if separator else None, {})[name] = value
    return groups


def check_shortcut_conflicts(settings: Settings) -> None:
    """Reject a learner parameter that is specified both as a setting and in `learner_params`."""
    for name in LEARNER_SHORTCUTS:
        if getattr(settings, name) and name in settings.learner_params:
            raise InputError(
                f"specify `{name}` or `learner_params.{name}`, not both", parameter=name
            )
