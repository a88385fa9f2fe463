"""From an agent's own settings to the overrides that it sends in its join."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ftql.config.classes import extract_classes, load_quantizers
from ftql.config.learners import (
    LearnerSet,
    check_shortcut_conflicts,
    normalize_learner_name,
)
from ftql.config.quantizers import check_bit_width, check_quantizer_settings, is_all_lossless
from ftql.config.settings import AGENT_SETTINGS, LEARNER_SHORTCUTS, SETTINGS, RawSettings, Settings
from ftql_agent.learners.base import Learner
from ftql_protocol.errors import InputError
from ftql_protocol.messages import AgentOverrides


class AgentSettings(NamedTuple):
    """What an agent sends in its join, and the user's classes that this names."""

    overrides: AgentOverrides
    custom_learners: Mapping[str, Learner]
    custom_quantizers: Mapping[str, type]


def parse_agent_overrides(raw_settings: RawSettings) -> AgentSettings:
    """Validate an agent's settings, and import the classes that they name."""
    raw_settings, classes = extract_classes(raw_settings)
    settings = Settings.from_mapping(raw_settings)
    values = _collect_values(settings, raw_settings)
    custom_quantizers = load_quantizers(settings.quantizer, classes)
    check_quantizer_settings(settings)
    if "bits" in values and not is_all_lossless(settings):
        check_bit_width(values["bits"])
    check_shortcut_conflicts(settings)
    params = {name: values.pop(name) for name in LEARNER_SHORTCUTS if name in values}
    params |= values.pop("learner_params", {})
    if "learner" not in values:
        return AgentSettings(AgentOverrides(**values, params=params), {}, custom_quantizers)

    name = values["learner"] = normalize_learner_name(values["learner"])
    learners = LearnerSet.load([name], classes)
    for key in params:
        learners.check_parameter({name}, key)
    learner = learners.resolve(name, params, values.get("feedback"))
    if learners.custom_learners:  # the coordinator cannot inspect a class that it does not have
        params = learner.params
        values["feedback"] = learner.feedback
    overrides = AgentOverrides(**values, params=params)
    return AgentSettings(overrides, learners.custom_learners, custom_quantizers)


def _collect_values(settings: Settings, raw_settings: RawSettings) -> dict[str, Any]:
    """Return the specified settings, with each per-player list reduced to its only entry."""
    values = {}
    for name, raw_value in raw_settings.items():
        if name not in AGENT_SETTINGS:
            raise InputError(
                f"`{name}` is a coordinator setting and cannot be set by an agent", parameter=name
            )
        if raw_value is None:
            continue
        values[name] = getattr(settings, name)
        if SETTINGS[name].metadata.is_per_player:
            if len(values[name]) > 1:
                raise InputError(
                    f"an agent accepts one value for `{name}`: start an agent for each value",
                    parameter=name,
                )
            values[name] = values[name][0]
    return values
