"""Replays the journal of an unfinished run. It takes no lock and writes nothing."""

from pathlib import Path

from ftql.config.experiment import Experiment
from ftql.evaluation.partial_result import PartialResult, build_partial_result
from ftql.evaluation.result_builder import RunOutput
from ftql.storage.files import JOURNAL_FILENAME
from ftql.storage.resume import load_journalled_experiment
from ftql_coordinator.network.session import CoordinatorSession
from ftql_coordinator.network.timeouts import TimeoutConfig
from ftql_coordinator.storage.journal import Journal
from ftql_coordinator.storage.recovery import load_player_configs
from ftql_protocol.errors import InputError


def replay_journal(directory: Path) -> PartialResult:
    """Measure the rounds that the journal in `directory` holds now. Its run may be in progress."""
    path = directory / JOURNAL_FILENAME
    with path.open("rb") as file:
        journal = Journal(file, str(path))
        if not journal.completed_rounds:
            raise InputError(f"the run in {directory} is unfinished, and has played no round yet")
        experiment = load_journalled_experiment(directory)
        session = _restore_session(experiment, journal)
    missing_reports = [None] * experiment.player_count
    output = RunOutput(
        player_configs=session.processor.player_configs,
        pipeline=session.processor.pipeline,
        strategies=missing_reports,
        snapshots=missing_reports,
        seconds=0.0,
        networked=True,
    )
    return build_partial_result(experiment, output, session.completed_rounds)


def _restore_session(experiment: Experiment, journal: Journal) -> CoordinatorSession:
    """Return a session at the journal's end, as for resuming. It is never served."""
    return CoordinatorSession(
        experiment.environment_config,
        experiment.player_configs,
        experiment.resolve_player_config,
        journal=journal,
        timeouts=TimeoutConfig(stall_timeout=0.0),
        session_id="",
        stored_configs=load_player_configs(journal, experiment.player_configs),
    )
