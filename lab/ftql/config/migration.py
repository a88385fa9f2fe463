"""Migration of settings from version 1 of the stored formats, whose default learner was another.

Version 1 omits defaults from sweeps and plans, so `ftql` without parameters means the rule with
fixed schedules there. `change_detection=false` selects that rule, and its default quantizer.
"""

from collections.abc import Mapping
from typing import Any

from ftql.config.settings import RawSettings
from ftql_agent.learners.registry import DEFAULT_LEARNER
from ftql_protocol.features import CHANGE_DETECTION_PARAMETER

VERSION_1_RULE_PARAMS = {CHANGE_DETECTION_PARAMETER: False}


def migrate_version_1_settings(
    raw_settings: RawSettings, varied_learners: object = None
) -> dict[str, Any]:
    """Return raw settings that select the learning rule which `raw_settings` did in version 1.

    Args:
        raw_settings: Unvalidated settings. Invalid ones are left for validation to reject.
        varied_learners: The values of a sweep's `learner` axis, if it has one.
    """
    learners = varied_learners or raw_settings.get("learner", DEFAULT_LEARNER)
    params = raw_settings.get("learner_params", {})
    if DEFAULT_LEARNER not in str(learners).lower() or not isinstance(params, Mapping):
        return dict(raw_settings)
    if "preset" in raw_settings or "baseline" in params:  # each already selects such a rule
        return dict(raw_settings)
    return {**raw_settings, "learner_params": VERSION_1_RULE_PARAMS | dict(params)}


def has_version_1_rule(raw_settings: RawSettings) -> bool:
    """Return whether the settings turn off change detection for all players."""
    params = raw_settings.get("learner_params")
    return isinstance(params, Mapping) and params.get(CHANGE_DETECTION_PARAMETER) is False
