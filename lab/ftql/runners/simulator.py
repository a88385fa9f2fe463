"""Runs an experiment in one process, with the replicas divided among threads."""

import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace

from ftql.config.experiment import Experiment
from ftql.config.settings import REAL_TIME_SETTINGS, Settings
from ftql.evaluation.result import RunData
from ftql.evaluation.result_builder import RunOutput, build_result
from ftql.runners.lockstep_simulation import LockstepSimulation
from ftql.runners.monitoring import Monitor, iter_sampling_rounds
from ftql.runners.processes import get_cpu_count
from ftql.runners.progress import ProgressCallback
from ftql.runners.scheduled_simulation import ScheduledSimulation
from ftql_compiler.program import Program
from ftql_protocol.errors import InputError

_PARTS_PER_THREAD = 16  # so that a core that is busy elsewhere delays little of the work
_POLL_SECONDS = 0.1  # between checks for Ctrl-C, and between progress reports
_MIN_SLICE_SECONDS = 0.0125  # a shorter call of a program is followed by a longer one
_SLICE_GROWTH_FACTOR = 4


def run_simulation(
    experiment: Experiment,
    jobs: int | None = None,
    progress: ProgressCallback | None = None,
    monitor: Monitor | None = None,
    *,
    always_evaluate: bool = False,
) -> RunData:
    """Play every round without sockets, and evaluate the play.

    Args:
        experiment: The game and its settings.
        jobs: The maximum number of threads; by default, one per CPU.
        progress: Called with the completed and the total number of rounds.
        monitor: Samples the play at intervals, for which every replica waits for the others.
        always_evaluate: Compute the equilibrium measures, however many calls to the game it takes.
    """
    settings = experiment.settings
    for name in REAL_TIME_SETTINGS:
        if getattr(settings, name):
            raise InputError(
                f"`{name}` applies to real time, so it needs a run over sockets", parameter=name
            )
    # The learners' state is freed on return, before the evaluation allocates its arrays.
    output = _play_rounds(experiment, jobs, progress, monitor)
    return build_result(experiment, replace(output, always_evaluate=always_evaluate))


def _play_rounds(
    experiment: Experiment,
    jobs: int | None,
    progress: ProgressCallback | None,
    monitor: Monitor | None,
) -> RunOutput:
    settings = experiment.settings
    simulation_class = ScheduledSimulation if experiment.is_scheduled else LockstepSimulation
    simulation = simulation_class(experiment)
    # Python code holds the interpreter's lock, and may not be thread-safe.
    thread_count = min(jobs or get_cpu_count(), get_cpu_count()) if simulation.is_compiled else 1
    programs = simulation.build_programs(
        1 if thread_count == 1 else _PARTS_PER_THREAD * thread_count
    )
    scheduler = _ProgramScheduler(programs, thread_count, settings, progress)

    if monitor:
        for end_round in iter_sampling_rounds(monitor, settings):
            scheduler.run_until(end_round)
            simulation.unpack_players()
            monitor.sample_simulation(end_round, simulation.feedback)
    scheduler.run_until(settings.rounds)

    simulation.unpack_players()
    return RunOutput(
        player_configs=experiment.player_configs,
        pipeline=simulation.feedback,
        strategies=[player.get_strategy() for player in simulation.players],
        snapshots=[player.get_snapshots() for player in simulation.players],
        seconds=scheduler.elapsed_seconds,
    )


class _ProgramScheduler:
    """Runs programs, several on a thread pool, in slices short enough to be interrupted."""

    def __init__(
        self,
        programs: list[Program],
        thread_count: int,
        settings: Settings,
        progress: ProgressCallback | None,
    ) -> None:
        self._programs = programs
        self._thread_count = thread_count
        self._settings = settings
        self._progress = progress
        self._completed_rounds = [0] * len(programs)
        self._uses_calling_thread = len(programs) == 1 and not progress  # saves starting a thread
        self.elapsed_seconds = 0.0

    def run_until(self, end_round: int) -> None:
        """Return once every program has completed `end_round` rounds."""
        start_time = time.perf_counter()
        if self._uses_calling_thread:
            self._run_program(0, end_round, threading.Event())
        else:
            self._run_on_pool(end_round)
        self.elapsed_seconds += time.perf_counter() - start_time

    def _run_on_pool(self, end_round: int) -> None:
        stop_event = threading.Event()
        # Adjacent parts share cache lines, so the parts that run at the same time are far apart.
        order = sorted(range(len(self._programs)), key=lambda index: index % _PARTS_PER_THREAD)
        with ThreadPoolExecutor(self._thread_count) as pool:
            try:
                pending = {
                    pool.submit(self._run_program, index, end_round, stop_event) for index in order
                }
                while pending:
                    finished, pending = wait(pending, _POLL_SECONDS, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    if self._progress:
                        mean_rounds = sum(self._completed_rounds) // len(self._programs)
                        self._progress(mean_rounds, self._settings.rounds)
            finally:
                stop_event.set()

    def _run_program(self, index: int, end_round: int, stop_event: threading.Event) -> None:
        slice_rounds = self._settings.batch
        while self._completed_rounds[index] < end_round and not stop_event.is_set():
            start_time = time.perf_counter()
            round_count = min(slice_rounds, end_round - self._completed_rounds[index])
            self._programs[index].run(self._completed_rounds[index], round_count)
            self._completed_rounds[index] += round_count
            if time.perf_counter() - start_time < _MIN_SLICE_SECONDS:
                slice_rounds *= _SLICE_GROWTH_FACTOR
