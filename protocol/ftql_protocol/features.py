"""Features: the parts of the protocol that an agent need not implement, and lists in its join."""

from collections.abc import Set
from enum import StrEnum

from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import InputError
from ftql_protocol.quantizers.registry import get_quantizer


class Feature(StrEnum):
    """SPEC.md fixes the values. A quantizer's or a learner's feature has that one's name."""

    PREDICTIVE = "predictive"
    CHANGE_DETECTION = "change-detection"
    THOMPSON = "thompson"
    KL_UCB = "kl-ucb"
    ACKNOWLEDGE = "acknowledge"
    PERIOD = "period"
    INIT_PATTERN = "init-pattern"
    ACTIVITY = "activity"
    ABSENCES = "absences"
    WINDOWS = "windows"
    CUSTOM_QUANTIZER = "custom-quantizer"


ALL_FEATURES: frozenset[str] = frozenset(feature.value for feature in Feature)
CHANGE_DETECTION_PARAMETER = "change_detection"


def get_required_features(config: PlayerConfig) -> set[str]:
    """Return the features without which an agent cannot play `config`."""
    learner = config.learner
    is_custom_learner = ":" in learner.name
    uses_feature = {
        Feature.CHANGE_DETECTION: (
            not is_custom_learner and learner.params.get(CHANGE_DETECTION_PARAMETER)
        ),
        Feature.ACKNOWLEDGE: config.link.has_real_losses,
        Feature.INIT_PATTERN: learner.init_pattern,
        Feature.ACTIVITY: config.activity < 1,
        Feature.ABSENCES: config.absences,
        Feature.WINDOWS: config.uses_windows,
        Feature.CUSTOM_QUANTIZER: get_quantizer(config.quantizer).is_custom,
    }
    features = {feature.value for feature, is_used in uses_feature.items() if is_used}
    return features | ({config.quantizer.name, learner.name} & ALL_FEATURES)


def check_features(config: PlayerConfig, agent_features: Set[str]) -> None:
    """Raise InputError if `config` requires a feature that is not in `agent_features`."""
    if missing_features := sorted(get_required_features(config) - agent_features):
        noun = "feature" if len(missing_features) == 1 else "features"
        raise InputError(
            f"player {config.player} requires the protocol {noun} {', '.join(missing_features)},"
            " which this agent's join does not list: upgrade the agent"
        )
