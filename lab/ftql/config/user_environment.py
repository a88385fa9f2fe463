"""From a user's environment class, instance or factory to a `UserEnvironmentGame`."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ftql.config.settings import Settings
from ftql.config.values import parse_literal
from ftql_compiler.errors import FtqlError
from ftql_coordinator.environments.pettingzoo_adapter import (
    PettingZooAdapter,
    is_pettingzoo_environment,
)
from ftql_coordinator.environments.user_game import UserEnvironment, UserEnvironmentGame
from ftql_games.errors import GameError
from ftql_games.game import Game
from ftql_games.parameters import ActionCount, Parameter, Real
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import InputError
from ftql_protocol.user_classes import (
    USER_ERRORS,
    describe_user_error,
    get_signature,
    select_named_arguments,
)

DEFAULT_BOUNDS = (0.0, 1.0)
DEFAULT_PETTINGZOO_BOUNDS = (-1.0, 1.0)

_ACTIONS = Parameter("actions", tuple[ActionCount, ...], None, "")
_BOUNDS = Parameter("bounds", tuple[tuple[Real, ...], ...], None, "")
_INJECTED_PARAMETERS = ("rng", "replicas", "actions", "low", "high")


@dataclass(frozen=True)
class _Constructor:
    """Creates each replica's instance by calling a class or a function."""

    factory: Callable[..., Any]
    params: dict[str, object]

    def __call__(self, replica: int, arguments: dict[str, Any]) -> UserEnvironment:
        named_arguments = select_named_arguments(self.factory, arguments)
        instance: UserEnvironment = _adapt_instance(self.factory(**named_arguments | self.params))
        return instance


@dataclass(frozen=True)
class _Prototype:
    """Plays an instance that the user created. Each replica copies a PettingZoo environment."""

    instance: Any

    def __call__(self, replica: int, arguments: dict[str, Any]) -> UserEnvironment:
        is_shared = arguments["replicas"] > 1
        instance = _adapt_instance(copy.deepcopy(self.instance) if is_shared else self.instance)
        return instance if is_shared else _BorrowedInstance(instance.reset, instance.step)


@dataclass(frozen=True)
class _BorrowedInstance:
    """The methods of an instance without `close`, which its owner calls."""

    reset: Callable[..., Any]
    step: Callable[..., Any]


def is_user_environment(value: object, params: Mapping[str, object]) -> bool:
    """Test whether `value` is an environment, its class, or a function that creates one."""
    if isinstance(value, type):
        return not issubclass(value, Game)
    if callable(getattr(value, "step", None)):
        return True
    if not callable(value) or "actions" in params or hasattr(value, "actions"):
        return False
    try:
        get_signature(value).bind()
    except TypeError, ValueError:  # a payoff function requires its profile
        return False
    return True


def load_user_environment(source: Any, params: Mapping[str, object]) -> UserEnvironmentGame:
    """Describe an environment, without calling its `reset` or `step`.

    Args:
        source: A value that `is_user_environment` accepts.
        params: `actions` and `bounds`, which override its attributes, and constructor arguments.
    """
    title = getattr(source, "__name__", type(source).__name__)
    constructor_params = {
        key: parse_literal(value)
        for key, value in params.items()
        if key not in ("actions", "bounds")
    }
    create_instance: _Constructor | _Prototype
    if isinstance(source, type) or not hasattr(source, "step"):
        _check_constructor(source, title, constructor_params)
        create_instance = _Constructor(source, constructor_params)
        is_declared = "actions" in params or not _is_instance_attribute(source, "actions")
        is_class = isinstance(source, type) and not hasattr(source, "action_space")
        described = (
            source if is_class and is_declared else _inspect_instance(create_instance, title)
        )
    elif constructor_params:
        raise GameError(f"to set {', '.join(constructor_params)}, pass the class of {title}")
    else:
        create_instance = _Prototype(source)
        described = _adapt_instance(source)
    for method in ("reset", "step"):
        if not callable(getattr(described, method, None)):
            raise GameError(
                f"{title} has no method {method}: an environment needs reset(rng) and"
                " step(round_index, actions)"
            )

    actions: Any = _ACTIONS.convert(params.get("actions", getattr(described, "actions", None)))
    if not actions:
        raise GameError(f"{title} needs each player's action count, as actions = (4, 4)")
    declared_bounds = None if _is_instance_attribute(described, "bounds") else described.bounds
    bounds: Any = _BOUNDS.convert(params.get("bounds", declared_bounds))
    is_pettingzoo = isinstance(described, PettingZooAdapter)
    if is_pettingzoo:
        title = described.name or title
    return UserEnvironmentGame(
        create_instance,
        actions,
        title=title,
        bounds=bounds or (DEFAULT_PETTINGZOO_BOUNDS if is_pettingzoo else DEFAULT_BOUNDS),
        has_assumed_bounds=not bounds,
        is_replayable=getattr(described, "replayable", False) is True,
        player_names=described.player_names if is_pettingzoo else None,
    )


def check_environment_settings(
    game: Game, settings: Settings, player_configs: Sequence[PlayerConfig]
) -> None:
    """Reject the settings that need more from a user's environment than one step a round."""
    if not isinstance(game, UserEnvironmentGame):
        return
    remedies = {
        "use `feedback=bandit` and a learner that accepts it": any(
            config.feedback != "bandit" for config in player_configs
        ),
        "remove `measures`": settings.measures,
        "remove `population`": settings.population > 1,
    }
    for remedy, is_needed in remedies.items():
        if is_needed:
            raise InputError(f"{game.title} gives only the rewards of one play a round: {remedy}")
    source = game.create_instance
    is_single = isinstance(source, _Prototype) and not is_pettingzoo_environment(source.instance)
    if is_single and settings.replicas > 1:
        raise InputError(
            f"each of the `replicas` needs its own instance: pass the class {game.title}",
            parameter="replicas",
        )


def _adapt_instance(instance: Any) -> Any:
    return PettingZooAdapter(instance) if is_pettingzoo_environment(instance) else instance


def _is_instance_attribute(source: object, name: str) -> bool:
    """Test whether `source` lacks a value for `name`, which only an instance might then have."""
    value = getattr(source, name, None)
    return value is None or inspect.isdatadescriptor(value)


def _check_constructor(factory: Callable[..., Any], title: str, params: dict[str, object]) -> None:
    try:
        supplied = select_named_arguments(factory, dict.fromkeys(_INJECTED_PARAMETERS))
        get_signature(factory).bind(**supplied | params)
    except ValueError:  # a built-in type has no signature
        raise GameError(f"{title} is not a game, or a class with reset() and step()") from None
    except TypeError as error:
        raise GameError(f"{title}() does not match `game_params`: {error}") from None


def _inspect_instance(constructor: _Constructor, title: str) -> Any:
    """Create and close an instance, whose attributes describe the environment."""
    try:
        instance = constructor(0, {"rng": np.random.default_rng(0), "replicas": 1})
        if hasattr(instance, "close"):
            instance.close()
    except FtqlError:
        raise
    except USER_ERRORS as error:
        raise GameError(f"{title}: the constructor raised {describe_user_error(error)}") from error
    return instance
