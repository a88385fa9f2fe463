"""Selects the environment for a game."""

from collections.abc import Sequence

from ftql_coordinator.environments.base import Environment, EnvironmentConfig, EnvironmentInputs
from ftql_coordinator.environments.normal_form import NormalFormEnvironment
from ftql_coordinator.environments.python_adapter import PythonEnvironment
from ftql_protocol.config import PlayerConfig


def create_environment(
    config: EnvironmentConfig, inputs: EnvironmentInputs, player_configs: Sequence[PlayerConfig]
) -> Environment:
    """Return the source of payoffs for a run of these players."""
    if config.game.has_known_payoffs:
        return NormalFormEnvironment(config, inputs)
    return PythonEnvironment(config, inputs, player_configs)
