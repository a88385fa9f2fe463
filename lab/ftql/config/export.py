"""The settings of a run as it was played, with defaults and agents' overrides filled in."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs

from ftql.config.learners import LearnerSet
from ftql.config.settings import LEARNER_SHORTCUTS, Settings, get_player_value
from ftql.config.values import to_builtins
from ftql_protocol.config import PlayerConfig


def export_settings(
    settings: Settings, player_configs: Sequence[PlayerConfig], learners: LearnerSet
) -> dict[str, Any]:
    """Return raw settings that resolve to `player_configs`.

    A per-player setting is a single value if all players share it, and otherwise a list.
    """
    exported = structs.asdict(settings)
    for name, values in _collect_player_values(settings, player_configs).items():
        exported[name] = values[0] if _are_all_equal(values) else values
    learner_params = _collect_learner_params(player_configs, learners)
    for name in LEARNER_SHORTCUTS:
        # A user's class may give these names another meaning.
        exported[name] = None if learners.custom_learners else learner_params.pop(name, None)
    exported["learner_params"] = learner_params
    # Settings that no learner used would be rejected when the config is read back.
    learner_names = {config.learner.name for config in player_configs}
    if not any(settings.preset in learners.get(name).presets for name in learner_names):
        exported["preset"] = None
    exported["prior"] = _collect_used_priors(settings, player_configs)
    return to_builtins({name: value for name, value in exported.items() if value is not None})


def _collect_player_values(
    settings: Settings, player_configs: Sequence[PlayerConfig]
) -> dict[str, list[Any]]:
    quantizers = [config.quantizer for config in player_configs]
    values: dict[str, list[Any]] = {
        "learner": [config.learner.name for config in player_configs],
        "feedback": [config.feedback for config in player_configs],
        "quantizer": [quantizer.name for quantizer in quantizers],
        "noise": list(settings.noise),
        "loss": list(settings.loss),
    }
    if not (settings.step or settings.levels):
        values["bits"] = [config.nominal_bits for config in player_configs]
    if settings.activity:
        values["activity"] = [config.activity for config in player_configs]
    if settings.message_interval:
        values["message_interval"] = [config.message_interval for config in player_configs]
    if not settings.levels:
        values["range"] = [[quantizer.low, quantizer.high] for quantizer in quantizers]
    return values


def _collect_used_priors(
    settings: Settings, player_configs: Sequence[PlayerConfig]
) -> list[tuple[float, ...]] | None:
    rows = settings.prior or ()
    used_indices = {
        get_player_value(range(len(rows)), config.player, len(player_configs))
        for config in player_configs
        if config.learner.prior_scores
    }
    if not used_indices:
        return None
    return [row if index in used_indices else () for index, row in enumerate(rows)]


def _collect_learner_params(
    player_configs: Sequence[PlayerConfig], learners: LearnerSet
) -> dict[str, Any]:
    """Return one entry for a parameter that all its users agree on, and otherwise one each."""
    params: dict[str, Any] = {}
    for name in dict.fromkeys(name for config in player_configs for name in config.learner.params):
        entries = {
            f"{config.player}:{name}": config.learner.params.get(name)
            for config in player_configs
            if name in config.learner.params
            or learners.accepts_parameter(config.learner.name, name)
        }
        values = list(entries.values())
        if _are_all_equal(values):
            entries = {name: values[0]}
        params |= {key: value for key, value in entries.items() if value is not None}
    return params


def _are_all_equal(values: list[Any]) -> bool:
    return values.count(values[0]) == len(values)
