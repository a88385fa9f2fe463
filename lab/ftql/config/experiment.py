"""A game with its settings, resolved into the environment's and each player's configuration."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import structs

from ftql.config.classes import extract_classes, load_quantizers
from ftql.config.environment import (
    GameLike,
    build_environment_config,
    resolve_game,
    resolve_trace_path,
)
from ftql.config.export import export_settings
from ftql.config.learners import LearnerSet, normalize_learner_name
from ftql.config.memory import check_memory
from ftql.config.players import PlayerConfigResolver
from ftql.config.settings import RawSettings, Settings
from ftql.config.user_environment import check_environment_settings
from ftql.config.validation import check_settings
from ftql.config.values import check_encodable
from ftql_coordinator.environments.base import EnvironmentConfig
from ftql_coordinator.pipelines.scheduled import check_scheduled_play
from ftql_games.game import Game
from ftql_games.table import TableGame
from ftql_games.wireless.trace import TraceGame
from ftql_protocol.config import PlayerConfig, finalize_player_configs
from ftql_protocol.errors import InputError
from ftql_protocol.features import ALL_FEATURES, check_features, get_required_features
from ftql_protocol.messages import AgentOverrides
from ftql_protocol.quantizers.registry import QUANTIZERS

_NO_OVERRIDES = AgentOverrides()


@dataclass(frozen=True)
class Experiment:
    """Everything that determines a run. Constructing it validates the settings against the game.

    Attributes:
        learners: The built-in learners, and the users' classes that `settings.learner` names.
        from_object: The game was passed as an object, so `settings.game` is only its title.
        custom_quantizers: The users' classes that `settings.quantizer` names.
    """

    game: Game
    settings: Settings
    learners: LearnerSet = field(default_factory=LearnerSet)
    from_object: bool = False
    custom_quantizers: Mapping[str, type] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_settings(self.settings, self.game, self.learners)
        check_environment_settings(self.game, self.settings, self.player_configs)
        if self.is_scheduled:
            check_scheduled_play(self.environment_config, self.player_configs)
        check_memory(self.settings, self.game, self.learners, self.payoffs_per_frame)

    @property
    def payoffs_per_frame(self) -> int:
        """The payoffs in the longest frames of all players, for one replica."""
        return sum(config.batch_size * config.codes_per_round for config in self.player_configs)

    @property
    def is_scheduled(self) -> bool:
        """Whether some player has its own clock or windows, if no agent overrides anything."""
        return any(config.is_scheduled for config in self.player_configs)

    @property
    def player_count(self) -> int:
        """The number of agents: the game's roles times the population."""
        return self.game.player_count * self.settings.population

    @property
    def final_game(self) -> Game:
        """The game in force in the last round, to which equilibrium measures refer."""
        return self.environment_config.timeline.final_game

    @property
    def unnamed_game(self) -> TableGame | None:
        """The game, if it is a table that no name or path refers to, and so must be saved."""
        return self.game if self.from_object and isinstance(self.game, TableGame) else None

    @cached_property
    def environment_config(self) -> EnvironmentConfig:
        """The settings that only the coordinator knows."""
        config = build_environment_config(self.game, self.settings, self.from_object)
        return replace(config, custom_quantizers=self.custom_quantizers)

    @cached_property
    def player_configs(self) -> list[PlayerConfig]:
        """Each player's configuration if no agent overrides anything."""
        return self.resolve_default_configs(ALL_FEATURES)

    def resolve_default_configs(self, features: Set[str]) -> list[PlayerConfig]:
        """Return each player's configuration for agents with `features` and no overrides."""
        players = range(self.player_count)
        return finalize_player_configs(
            [self._resolver.resolve(player, _NO_OVERRIDES, features) for player in players]
        )

    def resolve_player_config(
        self,
        player: int,
        overrides: AgentOverrides,
        features: Set[str],
        stored_config: PlayerConfig | None,
    ) -> PlayerConfig:
        """Return the configuration for an agent that joins, and implements `features`.

        `stored_config` is the player's configuration if play has begun. It can no longer change,
        so overrides that contradict it raise InputError, as does a missing feature.
        """
        if overrides.quantizer not in (None, *QUANTIZERS, *self.custom_quantizers):
            raise InputError(
                "a coordinator never imports a quantizer that an agent names:"
                f" start the coordinator with `quantizer={overrides.quantizer}`",
                parameter="quantizer",
            )
        if stored_config and overrides != _NO_OVERRIDES:
            self._check_overrides(overrides, stored_config)
        config = stored_config or self._resolver.resolve(player, overrides, features)
        check_features(config, features)
        return config

    def _check_overrides(self, overrides: AgentOverrides, stored_config: PlayerConfig) -> None:
        player = stored_config.player
        if overrides.acknowledge and not stored_config.link.has_real_losses:
            raise InputError(f"player {player} began this run without `acknowledge`")
        config = self._resolver.resolve(player, overrides, get_required_features(stored_config))
        config = structs.replace(
            config, reports_strategy=stored_config.reports_strategy, link=stored_config.link
        )
        if config != stored_config:
            quantizer = stored_config.quantizer
            raise InputError(
                f"player {player} began this run as {stored_config.learner.name} on"
                f" {stored_config.nominal_bits}-bit {quantizer.name} codes;"
                " join with the same options"
            )

    def export_config(self, player_configs: Sequence[PlayerConfig] = ()) -> dict[str, Any]:
        """Return every setting with its default filled in, which suffices to repeat the run.

        `player_configs` are those that were played, if agents may have overridden settings.
        """
        config = export_settings(
            self.settings, player_configs or self.player_configs, self.learners
        )
        return config | {"game": self.resolve_game_name()}

    def resolve_game_name(self) -> str:
        """Return `settings.game`, with a file's path made absolute if that can be stored."""
        path = Path(self.settings.game)
        if not self.from_object and path.is_file():
            with suppress(InputError):
                check_encodable("game", path.resolve())
                return str(path.resolve())
        return self.settings.game

    @cached_property
    def _resolver(self) -> PlayerConfigResolver:
        return PlayerConfigResolver(self.settings, self.environment_config, self.learners)


def resolve_experiment(game: GameLike | None, raw_settings: RawSettings) -> Experiment:
    """Parse and validate the settings, load the game and import the users' classes.

    Args:
        game: A name, path, Game or array. If it is None, `raw_settings` may name the game.
        raw_settings: Setting names, with command-line text or typed values.
    """
    raw_settings, classes = extract_classes(raw_settings)
    if isinstance(game, str | Path):
        raw_settings["game"] = str(game)
    settings = Settings.from_mapping(raw_settings)
    loaded_game = resolve_game(settings.game if game is None else game, settings.game_params)
    from_object = not isinstance(game, str | Path | None)
    if from_object:  # the title is all that a config can record of it
        check_encodable("game", loaded_game.title)
        settings = structs.replace(settings, game=loaded_game.title or "game")
    if isinstance(loaded_game, TraceGame):
        settings = resolve_trace_path(settings)
    settings = structs.replace(
        settings, learner=tuple(map(normalize_learner_name, settings.learner))
    )
    return Experiment(
        game=loaded_game,
        settings=settings,
        learners=LearnerSet.load(settings.learner, classes),
        from_object=from_object,
        custom_quantizers=load_quantizers(settings.quantizer, classes),
    )
