"""From the settings to the game and the coordinator's EnvironmentConfig."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import structs
from numpy.typing import ArrayLike

from ftql.config.events import parse_events
from ftql.config.noise import parse_noise
from ftql.config.settings import Settings
from ftql.config.timeline import build_timeline
from ftql.config.user_environment import is_user_environment, load_user_environment
from ftql.config.values import check_encodable
from ftql_coordinator.environments.base import EnvironmentConfig
from ftql_coordinator.environments.pettingzoo_adapter import ParallelEnv
from ftql_coordinator.environments.user_game import UserEnvironment
from ftql_games.game import Game
from ftql_games.importing import import_object
from ftql_games.load import is_object_reference, load_game
from ftql_protocol.errors import InputError
lazy from ftql_games.formats.traces.reader import expand_home_directory

# The last three also cover environments: a class or factory, an instance, and one of PettingZoo.
type GameLike = (
    str | Path | Game | ArrayLike | Callable[..., object] | UserEnvironment | ParallelEnv
)


def resolve_game(game: GameLike, params: Mapping[str, object]) -> Game:
    """Load a game by name or path, or convert an object to a game."""
    if params and isinstance(game, Game):
        raise InputError(
            "`game_params` requires a game's name, not a game object", parameter="game_params"
        )
    source = import_object(game) if isinstance(game, str) and is_object_reference(game) else game
    if is_user_environment(source, params):
        return load_user_environment(source, params)
    return load_game(game, params)


def resolve_trace_path(settings: Settings) -> Settings:
    """Make the path of a trace absolute, so that stored settings work from any directory."""
    filename = settings.game_params.get("file")
    if not (filename and isinstance(filename, str)):
        return settings
    path = expand_home_directory(filename.strip()).absolute()
    check_encodable("game_params", path)
    return structs.replace(settings, game_params=settings.game_params | {"file": str(path)})


def build_environment_config(
    game: Game, settings: Settings, from_object: bool
) -> EnvironmentConfig:
    """Collect the settings that only the coordinator knows."""
    parameter_events = parse_events(settings.events or ()).parameter_events
    priors = settings.prior or ()
    return EnvironmentConfig(
        game=game,
        timeline=build_timeline(game, settings, parameter_events, from_object),
        noises=tuple(map(parse_noise, settings.noise)),
        population=settings.population,
        matching=settings.matching or "random",
        priors=priors * game.player_count if len(priors) == 1 else priors,
        measures=settings.measures,
        trace=settings.trace,
        has_default_range=not (settings.range or settings.levels),
    )
