"""Running the cells of a grid that a checkpoint lacks, and assembling the sweep."""

from msgspec import structs

from ftql.runners.progress import ProgressCallback
from ftql.sweeps.checkpoint import SweepCheckpoint
from ftql.sweeps.data import SweepData
from ftql.sweeps.execution import run_locally
from ftql.sweeps.grid import ParameterGrid
lazy from ftql.sweeps.cluster import run_on_dask


def run_sweep(
    grid: ParameterGrid,
    checkpoint: SweepCheckpoint,
    *,
    jobs: int | None,
    scheduler: str | None,
    progress: ProgressCallback | None,
) -> SweepData:
    """Run each distinct cell of `grid` that `checkpoint` lacks, and record it there.

    Args:
        grid: The sweep's cells.
        checkpoint: The cells that are already finished.
        jobs: The maximum number of local CPUs; None for all.
        scheduler: The address of a Dask scheduler, or None to run locally.
        progress: Called with the finished and total numbers of distinct cells.
    """
    resumed_count = sum(index in checkpoint.cells for index in grid.canonical_indices)
    distinct_indices = list(dict.fromkeys(grid.canonical_indices))
    missing_indices = [index for index in distinct_indices if index not in checkpoint.cells]
    completed_count = len(distinct_indices) - len(missing_indices)
    if progress:
        progress(completed_count, len(distinct_indices))

    if scheduler and missing_indices:
        execution = run_on_dask(grid, missing_indices, scheduler)
    else:
        execution = run_locally(grid, missing_indices, jobs)
    with execution as results:
        for index, cell in results:
            checkpoint.add(index, cell)
            completed_count += 1
            if progress:
                progress(completed_count, len(distinct_indices))

    cells = [
        structs.replace(checkpoint.cells[canonical_index], varied=grid.get_varied_labels(index))
        for index, canonical_index in enumerate(grid.canonical_indices)
    ]
    return structs.replace(grid.metadata, cells=cells, resumed_cells=resumed_count)
