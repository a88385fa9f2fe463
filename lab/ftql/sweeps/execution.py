"""Running a grid's cells on this machine, in the calling process or in worker processes."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from ftql.config.experiment import Experiment, resolve_experiment
from ftql.config.memory import MAX_RUN_BYTES
from ftql.config.settings import Settings
from ftql.runners.processes import WorkerExitError, WorkerPool, get_cpu_count
from ftql.runners.simulator import run_simulation
from ftql.sweeps.cell import Cell, build_cell
from ftql.sweeps.grid import ExperimentFactory, ParameterGrid
from ftql_compiler.state import Layout
from ftql_protocol.errors import InputError, RunError

# Pairs of a cell's index and its measures, in order of completion.
type CellResults = Iterator[tuple[int, Cell]]

PENDING_CELLS_PER_WORKER = 4
# Costs in units of one compiled update of one action's score. Only their magnitudes matter.
_CELL_SETUP_COST = 1_000_000
_WORKER_STARTUP_COST = 300_000_000


def run_cell(experiment: Experiment, thread_count: int = 1, *, keeps_curves: bool) -> Cell:
    """Simulate `experiment` and compute its measures."""
    result = run_simulation(experiment, thread_count, always_evaluate=True)
    return build_cell(experiment, result, keeps_curves=keeps_curves)


def collect_results(
    grid: ParameterGrid,
    indices: Sequence[int],
    submit: Callable[[Settings], Any],
    max_pending: int,
    wait: Callable[..., Any] = futures.wait,
) -> CellResults:
    """Submit cells to an executor, and yield each one as it finishes.

    Args:
        grid: The sweep's cells.
        indices: The cells to run.
        submit: Starts a cell, and returns its future.
        max_pending: The number of unfinished futures to keep.
        wait: The executor's equivalent of `concurrent.futures.wait`.
    """
    unsubmitted = iter(indices)
    pending: dict[Any, int] = {}
    while True:
        for index in islice(unsubmitted, max_pending - len(pending)):
            pending[submit(grid.cell_settings[index])] = index
        if not pending:
            return
        finished, _ = wait(list(pending), return_when=futures.FIRST_COMPLETED)
        for future in sorted(finished, key=pending.__getitem__):
            index = pending.pop(future)
            with grid.add_cell_context(index):
                try:
                    cell = future.result()
                except WorkerExitError as error:
                    raise RunError(
                        f"{error}; if it ran out of memory, lower `jobs` or `replicas`"
                    ) from None
            yield index, cell


@contextmanager
def run_locally(
    grid: ParameterGrid, indices: Sequence[int], jobs: int | None
) -> Iterator[CellResults]:
    """Run the cells `indices` on at most `jobs` CPUs. Leaving the context kills any workers."""
    cpu_count = min(jobs or get_cpu_count(), get_cpu_count())
    worker_count = min(jobs or _get_default_worker_limit(grid, indices), cpu_count, len(indices))
    pool = _create_pool(grid, indices, worker_count) if worker_count > 1 else None
    if pool is None:
        yield _run_serially(grid, indices, cpu_count)
        return
    thread_count = math.ceil(cpu_count / worker_count)
    with pool:
        submit = partial(pool.submit, _run_worker_task, thread_count, grid.keeps_curves)
        yield collect_results(grid, indices, submit, PENDING_CELLS_PER_WORKER * worker_count)


def _get_default_worker_limit(grid: ParameterGrid, indices: Sequence[int]) -> int:
    """Return how many cells may run at once, within the memory limit of a single run."""
    if grid.may_drive_hardware or _is_short_sweep(grid, indices):
        return 1
    return MAX_RUN_BYTES // grid.max_cell_bytes


def _is_short_sweep(grid: ParameterGrid, indices: Sequence[int]) -> bool:
    """Estimate whether the cells would finish in about the time that workers take to start."""
    if grid.factory.learners.custom_learners or grid.factory.custom_quantizers:
        return False
    cost = 0
    for index in indices:
        settings = grid.cell_settings[index]
        game = grid.factory.load_game(settings)
        score_count = int(sum(game.actions)) * settings.population * settings.replicas
        cost += _CELL_SETUP_COST + score_count * settings.rounds
        if not game.is_compiled or cost > _WORKER_STARTUP_COST:
            return False
    return True


def _create_pool(
    grid: ParameterGrid, indices: Sequence[int], worker_count: int
) -> WorkerPool | None:
    """Return None if the user's game or learner cannot be pickled, and so must run here."""
    preload = partial(_load_common_kernels, grid.cell_settings[indices[0]].replicas)
    try:
        return WorkerPool(worker_count, shared_arguments=(grid.factory,), preload=preload)
    except InputError:
        return None


def _load_common_kernels(replica_count: int) -> None:
    """Run one round of the default experiment, so that the workers share what it loads."""
    lane_count = Layout.from_replica_count(replica_count).lane_count
    settings = {"rounds": 1, "replicas": min(replica_count, lane_count)}
    run_cell(resolve_experiment(None, settings), keeps_curves=False)


def _run_serially(grid: ParameterGrid, indices: Sequence[int], thread_count: int) -> CellResults:
    for index in indices:
        with grid.add_cell_context(index):
            experiment = grid.factory.build_experiment(grid.cell_settings[index])
            cell = run_cell(experiment, thread_count, keeps_curves=grid.keeps_curves)
        yield index, cell


def _run_worker_task(
    factory: ExperimentFactory, thread_count: int, keeps_curves: bool, settings: Settings
) -> Cell:
    return run_cell(factory.build_experiment(settings), thread_count, keeps_curves=keeps_curves)
