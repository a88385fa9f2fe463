"""Running a grid's cells on a Dask cluster. This module requires the `dask` extra."""

import pickle
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from distributed import Client, KilledWorker, Security, wait
from distributed.comm.addressing import get_address_host_port, parse_address

from ftql.config.experiment import Experiment
from ftql.config.learners import LearnerSet
from ftql.config.settings import Settings
from ftql.runners.pickling import pickle_by_value
from ftql.sweeps.cell import Cell
from ftql.sweeps.execution import PENDING_CELLS_PER_WORKER, CellResults, collect_results, run_cell
from ftql.sweeps.grid import ParameterGrid
from ftql.sweeps.guarantee import GAME_CACHE_SIZE
from ftql_games.game import Game
from ftql_protocol.errors import InputError, RunError

CONNECT_TIMEOUT_SECONDS = 10
FIRST_WORKER_TIMEOUT_SECONDS = 60
_MIN_PENDING_CELLS = 64  # keeps tasks queued for workers that join later
_MAX_PORT = 65_535


@contextmanager
def run_on_dask(grid: ParameterGrid, indices: Sequence[int], address: str) -> Iterator[CellResults]:
    """Run the cells `indices` on the workers of the scheduler at `address`."""
    with _connect(address) as client, client.as_current():

        def upload(value: object) -> Any:
            # Unlike scattered data, a task's result is recomputed after its worker is lost.
            return client.submit(pickle.loads, pickle_by_value(value), pure=False)

        upload_game = lru_cache(GAME_CACHE_SIZE)(upload)
        learners = upload(grid.factory.learners)
        quantizers = upload(grid.factory.custom_quantizers)

        def submit(settings: Settings) -> Any:
            game = upload_game(grid.factory.load_game(settings))
            arguments = (game, settings, learners, quantizers, grid.keeps_curves)
            return client.submit(_run_task, *arguments, pure=False)

        thread_count = sum(client.nthreads().values())
        max_pending = max(_MIN_PENDING_CELLS, PENDING_CELLS_PER_WORKER * thread_count)
        results = collect_results(grid, indices, submit, max_pending, wait)
        yield _translate_dask_errors(results, address)


def _connect(address: str) -> Client:
    try:
        _check_address(address)
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(
            f"`scheduler` must be like tcp://127.0.0.1:8786: {error}", parameter="scheduler"
        ) from None
    except OSError:
        raise RunError(
            f'cannot connect to a Dask scheduler at {address}: start one with "dask scheduler",'
            " or remove `scheduler`"
        ) from None
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        client.close()
        raise RunError(
            f'the cluster has no workers: start one with "dask worker {address}"'
        ) from None
    return client


def _check_address(address: str) -> None:
    """Raise ValueError at once: a `Client` with an unusable address is slow to close."""
    scheme, _ = parse_address(address)
    if scheme not in ("tcp", "tls") or not 0 < get_address_host_port(address)[1] <= _MAX_PORT:
        raise ValueError(f"{address} is not a TCP or TLS address")
    if scheme == "tls" and not Security().get_connection_args("client")["ssl_context"]:
        raise ValueError("tls:// requires certificates in Dask's configuration")


def _translate_dask_errors(results: CellResults, address: str) -> CellResults:
    try:
        yield from results
    except KilledWorker:
        raise RunError(
            "several Dask workers terminated while running one cell, possibly out of memory"
        ) from None
    except ImportError as error:
        raise RunError(f"{error} on the cluster: install it there") from None
    except CancelledError, OSError:
        raise RunError(f"lost the connection to the Dask scheduler at {address}") from None


def _run_task(
    game: Game,
    settings: Settings,
    learners: LearnerSet,
    custom_quantizers: dict[str, type],
    keeps_curves: bool,
) -> Cell:
    experiment = Experiment(game, settings, learners, custom_quantizers=custom_quantizers)
    return run_cell(experiment, keeps_curves=keeps_curves)
