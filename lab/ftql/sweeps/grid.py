"""The cells of a sweep: each one's settings and game, all validated before any is run."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from ftql.config.classes import extract_classes
from ftql.config.environment import GameLike, resolve_game, resolve_trace_path
from ftql.config.experiment import Experiment
from ftql.config.learners import LearnerSet
from ftql.config.memory import estimate_run_bytes
from ftql.config.settings import RawSettings, Settings
from ftql.config.validation import find_unused_settings
from ftql.sweeps.axes import GAME_PATH, LEARNER_PATH, parse_axes
from ftql.sweeps.data import SweepData
from ftql.sweeps.guarantee import GAME_CACHE_SIZE
from ftql.sweeps.options import SINGLE_RUN_SETTINGS, reject_settings
from ftql.sweeps.rows import format_cli_value
from ftql.sweeps.setting_path import SettingPath, build_setting_labels, get_non_default_settings
from ftql_compiler.errors import FtqlError
from ftql_coordinator.environments.user_game import UserEnvironmentGame
from ftql_games.game import Game
from ftql_games.parameters import normalize_name
from ftql_protocol.errors import InputError

_FINGERPRINT_LENGTH = 32

MAX_CURVE_CELL_COUNT = 1000


class ExperimentFactory:
    """Builds a cell's experiment from its settings. It is pickled once for each worker process.

    Args:
        game_object: The game of every cell, or None if each cell's settings name its game.
        learners: Every learner that any cell uses.
        custom_quantizers: Likewise, the users' quantizer classes.
    """

    def __init__(
        self, game_object: Game | None, learners: LearnerSet, custom_quantizers: Mapping[str, type]
    ) -> None:
        self.game_object = game_object
        self.learners = learners
        self.custom_quantizers = custom_quantizers
        self._games: dict[bytes, Game] = {}

    def load_game(self, settings: Settings) -> Game:
        """Return the game for `settings`. Only the last few are cached, to bound memory."""
        if self.game_object is not None:
            return self.game_object
        key = _encode_game_source(settings)
        if key not in self._games:
            self._games[key] = resolve_game(settings.game, settings.game_params)
            if len(self._games) > GAME_CACHE_SIZE:
                del self._games[next(iter(self._games))]
        return self._games[key]

    def build_experiment(self, settings: Settings) -> Experiment:
        """Return the validated experiment for `settings`."""
        return Experiment(
            self.load_game(settings),
            settings,
            self.learners,
            custom_quantizers=self.custom_quantizers,
        )


class ParameterGrid:
    """The Cartesian product of a sweep's axes. Cells are indexed in row-major order.

    Attributes:
        axes: The varied names, in the order given.
        factory: Builds the experiment for an entry of `cell_settings`.
        cell_settings: Each cell's settings, without those that have no effect in it.
        canonical_indices: For each cell, the index of the first cell with equal settings.
        max_cell_bytes: The estimated peak memory of the largest cell.
        may_drive_hardware: Whether some cell plays an environment that is not replayable.
        metadata: The sweep's result, with no cells.
    """

    def __init__(
        self, game: GameLike | None, vary: Mapping[str, object], raw_settings: RawSettings
    ) -> None:
        is_named = game is None or isinstance(game, str | Path)
        named_settings, _ = extract_classes(raw_settings)
        self._shared_settings = Settings.from_mapping(
            {
                **named_settings,
                "game": GAME_PATH.parse_value(game if is_named else None),
                "learner": LEARNER_PATH.parse_value(named_settings.get("learner")),
            }
        )
        if normalize_name(self._shared_settings.game) == "trace":
            self._shared_settings = resolve_trace_path(self._shared_settings)
        shared_values = get_non_default_settings(self._shared_settings)
        reject_settings("sweep", SINGLE_RUN_SETTINGS, [*shared_values, *vary])
        game_object = None
        if game is not None and not is_named:
            game_object = resolve_game(game, self._shared_settings.game_params)
        game_name = self._shared_settings.game if is_named else None
        self.axes, learners, custom_quantizers = parse_axes(vary, game_name, raw_settings)
        self.factory = ExperimentFactory(game_object, learners, custom_quantizers)
        self._check_conflicts({**raw_settings, **shared_values, "game": game})

        self._coordinates = list(product(*(range(len(axis.values)) for axis in self.axes)))
        self.cell_settings = _drop_unused_settings(
            [self._build_cell_settings(coordinates) for coordinates in self._coordinates], learners
        )
        first_indices: dict[bytes, int] = {}
        self.canonical_indices = [
            first_indices.setdefault(msgspec.json.encode(settings), index)
            for index, settings in enumerate(self.cell_settings)
        ]
        self.may_drive_hardware = False
        self.max_cell_bytes = 0
        self.metadata = self._validate_cells()

    @property
    def keeps_curves(self) -> bool:
        """Whether the cells are few enough to keep their curves, at about 20 kB each."""
        return len(self.cell_settings) <= MAX_CURVE_CELL_COUNT

    def get_varied_labels(self, index: int) -> dict[str, Any]:
        """Return the value of cell `index` on each axis."""
        return {
            axis.name: axis.labels[position]
            for axis, position in zip(self.axes, self._coordinates[index], strict=True)
        }

    @contextmanager
    def add_cell_context(self, index: int) -> Iterator[None]:
        """Prefix the message of an error with the varied values of cell `index`."""
        try:
            yield
        except FtqlError as error:
            labels = self.get_varied_labels(index).items()
            location = " ".join(f"{name}={format_cli_value(label)}" for name, label in labels)
            error.args = (f"at {location}: {error}",)
            raise

    def _check_conflicts(self, raw_settings: RawSettings) -> None:
        paths = [axis.path for axis in self.axes]
        for axis in self.axes:
            if axis.path.is_set_in(raw_settings):
                raise InputError(f"{axis.name} is both set and varied: remove one of the two")
            if paths.count(axis.path) > 1:
                raise InputError(f"{axis.name} is varied twice: put its values on one axis")
            if self.factory.game_object is not None and axis.path.field == "game_params":
                raise InputError(f"to vary {axis.name}, specify the game by its name")

    def _build_cell_settings(self, coordinates: tuple[int, ...]) -> Settings:
        settings = self._shared_settings
        for axis, position in zip(self.axes, coordinates, strict=True):
            settings = axis.path.replace_value(settings, axis.values[position])
        return settings

    def _validate_cells(self) -> SweepData:
        """Build each distinct experiment, set `max_cell_bytes`, and return the metadata."""
        validated_keys = set()
        titles = set()
        fingerprints = {}
        for index, settings in enumerate(self.cell_settings):
            # Validity does not depend on the seed.
            key = msgspec.json.encode(structs.replace(settings, seed=0))
            if key in validated_keys:
                continue
            validated_keys.add(key)
            with self.add_cell_context(index):
                experiment = self.factory.build_experiment(settings)
                self.max_cell_bytes = max(self.max_cell_bytes, _estimate_bytes(experiment))
                game = experiment.game
                if isinstance(game, UserEnvironmentGame) and not game.is_replayable:
                    self.may_drive_hardware = True
                game_source = _encode_game_source(settings)
                if game_source not in fingerprints:
                    fingerprints[game_source] = game.compute_fingerprint()
                    titles.add(game.title or "game")

        labels = build_setting_labels(self._shared_settings)
        group_title = "several games"
        if self.factory.game_object is None and all(axis.path != GAME_PATH for axis in self.axes):
            game_name = group_title = self._shared_settings.game
            game_path = Path(game_name)
            labels["game"] = str(game_path.resolve()) if game_path.is_file() else game_name
        checksum = hashlib.sha256("".join(fingerprints.values()).encode())
        return SweepData(
            title=titles.pop() if len(titles) == 1 else group_title,
            settings=labels,
            axes={axis.name: axis.labels for axis in self.axes},
            fingerprint=checksum.hexdigest()[:_FINGERPRINT_LENGTH],
            cells=[],
        )


def _encode_game_source(settings: Settings) -> bytes:
    return msgspec.json.encode((settings.game, settings.game_params))


def _estimate_bytes(experiment: Experiment) -> int:
    return estimate_run_bytes(
        experiment.settings, experiment.game, experiment.learners, experiment.payoffs_per_frame
    )


def _drop_unused_settings(cell_settings: list[Settings], learners: LearnerSet) -> list[Settings]:
    """Unset what has no effect in a cell. What no cell uses is kept, for validation to reject."""
    unused_by_cell = [
        {SettingPath(*path) for path in find_unused_settings(settings, learners)}
        for settings in cell_settings
    ]
    unused_in_all_cells = set.intersection(*unused_by_cell)
    reduced_settings = []
    for settings, unused_paths in zip(cell_settings, unused_by_cell, strict=True):
        for path in unused_paths - unused_in_all_cells:
            settings = path.replace_value(settings, None)
        reduced_settings.append(settings)
    return reduced_settings
