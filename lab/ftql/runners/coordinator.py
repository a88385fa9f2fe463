"""Runs a coordinator from start to finish: bind, open the journal, serve, build the result."""

import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from ftql.config.experiment import Experiment
from ftql.evaluation.result import RunData
from ftql.evaluation.result_builder import RunOutput, build_result
from ftql.runners.monitoring import Monitor
from ftql.runners.progress import ProgressCallback
from ftql.storage.resume import open_journal, open_reward_log, record_start
from ftql.storage.run_directory import write_result
from ftql_coordinator.network.exchanges import needs_scheduled_play
from ftql_coordinator.network.final_reports import decode_snapshots, decode_strategy
from ftql_coordinator.network.server import Server
from ftql_coordinator.network.session import TICK_SECONDS, CoordinatorSession
from ftql_coordinator.network.timeouts import TimeoutConfig
from ftql_coordinator.processors.scheduled import ScheduledProcessor
from ftql_coordinator.storage.journal import Journal
from ftql_coordinator.storage.recovery import load_player_configs
from ftql_coordinator.storage.reward_log import RewardLog
from ftql_games.errors import GameError, PayoffError
from ftql_protocol.config import MAX_BATCH_SIZE
from ftql_protocol.curve_keys import load_coordinator_keys
from ftql_protocol.errors import InputError, LearnerError, RunError
from ftql_protocol.file_limit import reserve_descriptors
from ftql_protocol.sockets import count_stream_bytes

# After resuming a finished run, the coordinator listens this long, to tell agents that it is over.
_SHUTDOWN_LINGER_SECONDS = 1.5
# With a period, it listens this long or for two frames, to tell sleeping agents that it is over.
_MIN_WAKE_UP_SECONDS = 10.0
_MAX_TEMPORARY_JOURNAL_BYTES = 2_000_000_000
_SESSION_ID_BYTES = 8
_MAX_JOIN_BYTES = 65_536
_BYTES_PER_PROBABILITY = 8
_MAX_BYTES_PER_ACTION = 3  # up to 16 bits, and an acknowledgement


@dataclass(frozen=True)
class CoordinatorOptions:
    """How a coordinator runs. None of these options changes the result.

    Attributes:
        bind_address: Where to listen, as tcp://HOST:PORT.
        key_directory: The coordinator's CURVE keys, if any.
        output_directory: Where the journal and the result are written, if anywhere.
        resume: Whether to continue from the journal in `output_directory`.
        timeout: The seconds without progress after which the run fails.
        notify: Called with each log line.
        progress: Called periodically with the completed and total rounds.
        monitor: Samples the session while it runs, if given.
    """

    bind_address: str
    key_directory: Path | None
    output_directory: Path | None
    resume: bool
    timeout: float
    notify: Callable[[str], None]
    progress: ProgressCallback | None
    monitor: Monitor | None = None


def reserve_connections(player_count: int) -> None:
    """Ensure that this process can open a connection for each player, or raise InputError."""
    reserve_descriptors(player_count, f"a coordinator of {player_count:,} players")


def run_coordinator(
    experiment: Experiment,
    options: CoordinatorOptions,
    on_listening: Callable[[str], None],
    on_tick: Callable[[CoordinatorSession], None] | None = None,
    *,
    agents_can_restart: bool = True,
) -> RunData:
    """Coordinate a run to its end, and write its result if there is an output directory.

    Args:
        experiment: The game and its settings.
        options: The socket, storage and logging options.
        on_listening: Called with the bound address once agents can join.
        on_tick: Called about ten times a second. It may raise to end the run.
        agents_can_restart: Whether a new agent may replace one during the run. It needs the whole
            history, so a run without an output directory then keeps a temporary journal, as one
            of scheduled play always does.
    """
    player_count = len(experiment.player_configs)
    reserve_connections(player_count)
    key_directory = options.key_directory
    keys = load_coordinator_keys(key_directory, player_count) if key_directory else None
    needs_journal = agents_can_restart or needs_scheduled_play(
        experiment.environment_config, experiment.player_configs, bool(experiment.settings.deadline)
    )
    with (
        Server(options.bind_address, _compute_max_frame_size(experiment), keys) as server,
        _open_run_journal(options, needs_journal) as journal,
        open_reward_log(experiment, options.output_directory, journal) as reward_log,
        _add_resume_hint(options),
    ):
        session = _create_session(experiment, options, journal, reward_log)
        resumed_from = session.completed_rounds if options.resume else None

        def report_status() -> None:
            for event in session.pop_events():
                options.notify(str(event))
                if options.monitor:
                    options.monitor.log_event(session.completed_rounds, str(event))
            if options.monitor:
                options.monitor.sample_session(session)
            if options.progress:
                options.progress(session.completed_rounds, experiment.settings.rounds)
            if on_tick:
                on_tick(session)

        on_listening(server.address)
        _serve_session(server, session, journal, report_status)
        report_status()
        result = build_result(experiment, _collect_output(session, bool(keys), resumed_from))
        if isinstance(session.processor, ScheduledProcessor):
            result = _replace_traffic_estimates(result, session.processor, bool(keys))
        if options.output_directory:
            write_result(result, options.output_directory)
        if agents_can_restart and session.timeouts.period:
            frame_seconds = session.timeouts.period * experiment.settings.batch
            _notify_sleeping_agents(server, session, frame_seconds, options)
        return result


def _compute_max_frame_size(experiment: Experiment) -> int:
    """Return a size in bytes that fits a join, a final report, or a frame of actions."""
    return _MAX_JOIN_BYTES + max(
        _BYTES_PER_PROBABILITY * config.replica_count * config.action_count
        + _BYTES_PER_PROBABILITY * config.snapshot_value_count
        + _MAX_BYTES_PER_ACTION * config.replica_count * config.batch_size
        # An agent can choose windows, which are frames of up to MAX_BATCH_SIZE rounds.
        + config.replica_count * min(config.round_count, MAX_BATCH_SIZE) * config.action_bits // 8
        for config in experiment.player_configs
    )


@contextmanager
def _open_run_journal(options: CoordinatorOptions, needs_journal: bool) -> Iterator[Journal | None]:
    if options.output_directory:
        with open_journal(options.output_directory, options.resume, options.notify) as journal:
            yield journal
    elif needs_journal:
        free_bytes = shutil.disk_usage(tempfile.gettempdir()).free
        max_bytes = min(_MAX_TEMPORARY_JOURNAL_BYTES, free_bytes / 2)
        with tempfile.TemporaryFile(buffering=0) as file:
            yield Journal(file, "the temporary journal", max_bytes=max_bytes)
    else:
        yield None


@contextmanager
def _add_resume_hint(options: CoordinatorOptions) -> Iterator[None]:
    """Say how to continue after a failure that leaves the run resumable."""
    try:
        yield
    except RunError as error:
        if options.output_directory and not isinstance(error, LearnerError):
            error.args = (f"{error}; use `resume` to continue",)  # a SaveError keeps its result
        raise


def _create_session(
    experiment: Experiment,
    options: CoordinatorOptions,
    journal: Journal | None,
    reward_log: RewardLog | None,
) -> CoordinatorSession:
    stored_configs = load_player_configs(journal, experiment.player_configs) if journal else []
    settings = experiment.settings
    timeouts = TimeoutConfig(
        stall_timeout=options.timeout,
        frame_deadline=settings.deadline / 1000 if settings.deadline else None,
        period=(settings.period or 0.0) / 1000,
    )
    session = CoordinatorSession(
        replace(experiment.environment_config, reward_log=reward_log),
        experiment.player_configs,
        experiment.resolve_player_config,
        journal=journal,
        timeouts=timeouts,
        session_id=secrets.token_hex(_SESSION_ID_BYTES),
        stored_configs=stored_configs,
        is_encrypted=bool(options.key_directory),
    )
    if journal and options.output_directory:  # only now is the journal known to replay
        record_start(journal, experiment, stored_configs, options.output_directory)
    return session


def _serve_session(
    server: Server,
    session: CoordinatorSession,
    journal: Journal | None,
    on_tick: Callable[[], None],
) -> None:
    try:
        server.serve(session, on_tick, _SHUTDOWN_LINGER_SECONDS if session.is_finished else 0.0)
    except (LearnerError, PayoffError, GameError, InputError) as error:
        session.abort_run(error)  # after any other failure, agents wait for the run to resume
        server.flush_outbox(session)
        raise
    finally:
        if journal:
            with suppress(RunError):
                journal.flush()


def _notify_sleeping_agents(
    server: Server, session: CoordinatorSession, frame_seconds: float, options: CoordinatorOptions
) -> None:
    """Answer the joins of agents that were unreachable when the run ended. Ctrl-C stops this."""
    if not session.unnotified_players:
        return
    duration = min(max(2 * frame_seconds, _MIN_WAKE_UP_SECONDS), options.timeout)
    options.notify(f"the run is over; listening up to {duration:g} s for agents that were asleep")
    end_time = time.monotonic() + duration
    with suppress(KeyboardInterrupt):
        while session.unnotified_players and time.monotonic() < end_time:
            server.serve(session, lambda: None, TICK_SECONDS)


def _replace_traffic_estimates(
    result: RunData, processor: ScheduledProcessor, is_encrypted: bool
) -> RunData:
    """Use the real messages, since the pipeline only estimates those that replicas share."""

    def sum_stream_bytes(counts_by_size: Mapping[int, int]) -> int:
        return sum(
            count * count_stream_bytes(size, is_encrypted) for size, count in counts_by_size.items()
        )

    traffic = structs.replace(
        result.wire,
        messages_down=processor.downlink_sizes.total(),
        stream_bytes_down=sum_stream_bytes(processor.downlink_sizes),
        stream_bytes_up=sum_stream_bytes(processor.uplink_sizes),
    )
    return structs.replace(result, wire=traffic)


def _collect_output(
    session: CoordinatorSession, is_encrypted: bool, resumed_from: int | None
) -> RunOutput:
    configs = session.processor.player_configs
    reports = [slot.final_report for slot in session.slots]
    return RunOutput(
        player_configs=configs,
        pipeline=session.processor.pipeline,
        strategies=list(map(decode_strategy, reports, configs, strict=True)),
        snapshots=list(map(decode_snapshots, reports, configs, strict=True)),
        seconds=session.elapsed_seconds,
        encrypted=is_encrypted,
        overhead_bytes=session.outbox.overhead_bytes,
        networked=True,
        dropped_frames=session.dropped_frames,
        resumed_from=resumed_from,
    )
