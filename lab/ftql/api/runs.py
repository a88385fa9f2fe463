"""`simulate`, `run` and `coordinate`: three ways to play one experiment, with the same digest."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from ftql.api.arguments import PathLike, validate_keywords
from ftql.api.display import resolve_progress
from ftql.api.results import Result
from ftql.config.environment import GameLike
from ftql.config.experiment import Experiment, resolve_experiment
from ftql.config.keywords import SettingsKeywords
from ftql.config.settings import DEFAULT_ADDRESS, DEFAULT_TIMEOUT, RawSettings
from ftql.evaluation.result import RunData
from ftql.runners.progress import ProgressCallback
from ftql.storage.files import SaveError, reserve_directory
from ftql.storage.run_directory import check_game_file, write_result
from ftql_protocol.errors import InputError
lazy from ftql.dashboard.monitor import play_with_dashboard
lazy from ftql.runners.coordinator import CoordinatorOptions, run_coordinator
lazy from ftql.runners.launcher import run_with_local_agents
lazy from ftql.runners.monitoring import Monitor
lazy from ftql.runners.simulator import run_simulation
lazy from ftql.storage.resume import load_resumed_experiment, select_archive_directory

type NotifyCallback = Callable[[str], None]

_ANY_LOOPBACK_PORT = "tcp://127.0.0.1:0"


@validate_keywords
def simulate(
    game: GameLike | None = None,
    *,
    out: PathLike | None = None,
    jobs: int | None = None,
    dashboard: int | None = None,
    progress: ProgressCallback | bool | None = None,
    notify: NotifyCallback = lambda message: None,
    **settings: Unpack[SettingsKeywords],
) -> Result:
    """Play a game in this process, without sockets.

    Args:
        game: A name from the catalogue, a file, "module:name", a Game, or an array of payoffs
            with the shape (players, *actions).
        out: A directory for the result. It is reserved before play starts.
        jobs: The maximum number of threads; by default, one per CPU.
        dashboard: A port on loopback, for a live page and Prometheus metrics. 0 selects a free one.
        progress: True shows a bar. A function is called with the completed and the total rounds.
        notify: Called with each status message, such as the dashboard's URL.
        **settings: Such as `bits`, `learner` and `rounds`; docs/options.md lists them all.

    Raises:
        InputError: A setting is invalid, or `out` or the dashboard's port is in use.
        GameError: The game cannot be loaded.
        RunError: A learner failed. Its subclass SaveError carries the unsaved `result`.
    """
    experiment = resolve_experiment(game, settings)
    play = partial(run_simulation, experiment, jobs, resolve_progress(progress, "rounds"))
    if not out:
        return _play_experiment(experiment, play, dashboard, notify)
    output_directory = Path(out)
    with reserve_directory(output_directory):
        check_game_file(experiment.unnamed_game, output_directory)
        result = _play_experiment(experiment, play, dashboard, notify)
        write_result(result, output_directory)
    return result


@validate_keywords
def run(
    game: GameLike | None = None,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    keys: PathLike | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    dashboard: int | None = None,
    progress: ProgressCallback | bool | None = None,
    notify: NotifyCallback = lambda message: None,
    **settings: Unpack[SettingsKeywords],
) -> Result:
    """Play a game over TCP on loopback, with a process for each agent.

    Args:
        game: As for `simulate`.
        out: A directory for the journal and the result.
        resume: Continue the run whose journal is in `out`.
        keys: A directory of CURVE keys, which encrypt and authenticate the connections.
        timeout: The inactivity timeout in seconds.
        dashboard: As for `simulate`.
        progress: As for `simulate`.
        notify: Called with each status message.
        **settings: As for `simulate`.
    """
    options = CoordinatorOptions(
        bind_address=_ANY_LOOPBACK_PORT,
        key_directory=Path(keys) if keys else None,
        output_directory=Path(out) if out else None,
        resume=resume,
        timeout=timeout,
        notify=notify,
        progress=resolve_progress(progress, "rounds"),
    )
    experiment = _resolve_or_resume(game, settings, options)

    def play(monitor: Monitor | None) -> RunData:
        return run_with_local_agents(experiment, replace(options, monitor=monitor))

    with _convert_unsaved_result():
        return _play_experiment(experiment, play, dashboard, notify)


@validate_keywords
def coordinate(
    game: GameLike | None = None,
    *,
    bind: str = DEFAULT_ADDRESS,
    out: PathLike | None = None,
    resume: bool = False,
    archive: PathLike | None = None,
    keys: PathLike | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    dashboard: int | None = None,
    progress: ProgressCallback | bool | None = None,
    notify: NotifyCallback = lambda message: None,
    **settings: Unpack[SettingsKeywords],
) -> Result:
    """Run only the coordinator, for agents that are started separately.

    Args:
        bind: The address to listen on. Port 0 selects a free port, which `notify` reports.
        archive: Instead of `out` and `resume`: a directory of numbered runs. The last is resumed
            if it is this experiment and unfinished; otherwise a new one is started.

    The other parameters are those of `run`.
    """
    if archive and (out or resume):
        raise InputError(
            "`archive` selects the directory and resumes by itself: remove `out` and `resume`",
            parameter="archive",
        )
    options = CoordinatorOptions(
        bind_address=bind,
        key_directory=Path(keys) if keys else None,
        output_directory=Path(out) if out else None,
        resume=resume,
        timeout=timeout,
        notify=notify,
        progress=resolve_progress(progress, "rounds"),
    )
    experiment = _resolve_or_resume(game, settings, options)
    if archive:
        output_directory = select_archive_directory(Path(archive), experiment)
        options = replace(options, output_directory=output_directory, resume=True)
        notify(f"this run is stored in {output_directory}")

    def play(monitor: Monitor | None) -> RunData:
        return run_coordinator(
            experiment,
            replace(options, monitor=monitor),
            lambda address: notify(f"listening on {address}"),
        )

    with _convert_unsaved_result():
        return _play_experiment(experiment, play, dashboard, notify)


def _play_experiment(
    experiment: Experiment,
    play: Callable[[Monitor | None], RunData],
    dashboard_port: int | None,
    notify: NotifyCallback,
) -> Result:
    if dashboard_port is None:
        return Result.from_run_data(play(None))
    return Result.from_run_data(play_with_dashboard(experiment, play, dashboard_port, notify))


def _resolve_or_resume(
    game: GameLike | None, raw_settings: RawSettings, options: CoordinatorOptions
) -> Experiment:
    directory = options.output_directory
    if directory is None:
        if options.resume:
            raise InputError("`resume` requires `out`, the run's directory", parameter="resume")
        return resolve_experiment(game, raw_settings)
    if options.resume:
        experiment = load_resumed_experiment(directory, game, raw_settings)
    else:
        experiment = resolve_experiment(game, raw_settings)
    check_game_file(experiment.unnamed_game, directory)
    return experiment


@contextmanager
def _convert_unsaved_result() -> Iterator[None]:
    """Replace the RunData of a SaveError by a Result, which the caller can save elsewhere."""
    try:
        yield
    except SaveError as error:
        error.result = Result.from_run_data(error.result)
        raise
