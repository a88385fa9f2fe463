"""`ftql.sweep` and its result. See docs/sweeps.md."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self, Unpack

from msgspec import structs
lazy from matplotlib.figure import Figure

from ftql.api.arguments import validate_keywords
from ftql.api.display import SummaryDisplay, resolve_progress
from ftql.config.environment import GameLike
from ftql.config.keywords import SettingsKeywords
from ftql.config.migration import VERSION_1_RULE_PARAMS, has_version_1_rule
from ftql.config.sources import merge_settings
from ftql.runners.progress import ProgressCallback
from ftql.storage.files import parse_directory_path, reserve_directory
from ftql.sweeps.checkpoint import SweepCheckpoint, open_checkpoint, reject_import_paths
from ftql.sweeps.data import SweepData
from ftql.sweeps.directory import read_finished_sweep, read_sweep_if_present, write_sweep
from ftql.sweeps.grid import ParameterGrid
from ftql.sweeps.runner import run_sweep
from ftql_protocol.errors import InputError
lazy from ftql.reports.plots import plot_sweep
lazy from ftql.reports.text.sweep_summary import build_sweep_summary
lazy from ftql.reports.text.table import Summary


class Sweep(SummaryDisplay, SweepData, frozen=True, kw_only=True):
    """The result of `ftql.sweep`. docs/sweeps.md defines each field."""

    def save(self, folder: str | Path) -> None:
        """Write the sweep to the directory `folder`, which must hold no other results."""
        directory = parse_directory_path(folder)
        with reserve_directory(directory):
            write_sweep(self, directory)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read a finished sweep from the directory `folder`."""
        return cls(**structs.asdict(read_finished_sweep(parse_directory_path(folder))))

    def plot(self) -> Figure:
        """Draw `converged` along the axes or, if no replica is stable, the other measures."""
        return plot_sweep(self)

    def _build_summary(self) -> Summary:
        return build_sweep_summary(self)


@validate_keywords
def sweep(
    game: GameLike | None = None,
    vary: Mapping[str, str | Iterable[Any]] | None = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback | bool | None = None,
    **settings: Unpack[SettingsKeywords],
) -> Sweep:
    """Simulate every combination of the values in `vary`.

    Args:
        game: A catalogue name, a file, a `Game` or a payoff array, as for `ftql.simulate`.
        vary: The values of each varied setting or parameter, such as `{"bits": range(1, 9)}`.
        out: The output directory, in which finished cells are also checkpointed.
        resume: Continue the sweep in `out`. Without `vary`, its stored options are used.
        jobs: The maximum number of CPUs to use; all by default.
        scheduler: The address of a Dask scheduler whose workers run the cells.
        progress: True shows a bar. A function gets the finished and total numbers of cells.
        **settings: The settings that all cells share. docs/options.md lists them.

    Raises:
        InputError: An argument is invalid for any cell. No cell has been run.
        RunError: A cell failed, or the output could not be written.
    """
    if resume and not out:
        raise InputError("`resume` requires `out`, the sweep's directory", parameter="resume")
    if scheduler is not None:
        _check_scheduler(scheduler, jobs)
    directory = Path(out) if out else None
    raw_settings: dict[str, Any] = dict(settings)
    stored = read_sweep_if_present(directory) if directory and resume else None
    if stored and has_version_1_rule(stored.settings):  # the original command did not name it
        raw_settings = merge_settings({"learner_params": VERSION_1_RULE_PARAMS}, raw_settings)
    if stored and not vary:
        reject_import_paths(stored)
        vary = stored.axes
        raw_settings = merge_settings(stored.settings, raw_settings)
        stored_game = raw_settings.pop("game", None)
        game = stored_game if game is None else game
    if not (isinstance(vary, Mapping) and vary and all(isinstance(name, str) for name in vary)):
        raise InputError(
            "`vary` is required: specify a name and its values, such as bits=1..8",
            parameter="vary",
        )
    grid = ParameterGrid(game, vary, raw_settings)

    with ExitStack() as stack:
        checkpoint = SweepCheckpoint({})
        if directory:
            checkpoint = stack.enter_context(
                open_checkpoint(directory, grid.metadata, resume=resume)
            )
        data = run_sweep(
            grid,
            checkpoint,
            jobs=jobs,
            scheduler=scheduler,
            progress=resolve_progress(progress, "cells"),
        )
        result = Sweep(**structs.asdict(data))
        if directory:
            write_sweep(result, directory)
    return result


def _check_scheduler(scheduler: str, jobs: int | None) -> None:
    if not scheduler:
        raise InputError("`scheduler` is empty: specify an address", parameter="scheduler")
    if jobs:
        raise InputError(
            "the cluster's workers determine the CPU count: remove `jobs`", parameter="jobs"
        )
    if not find_spec("distributed"):
        raise InputError(
            "`scheduler` requires Dask: in ftql's source directory, run pip install '.[dask]'",
            parameter="scheduler",
        )
