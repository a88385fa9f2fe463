"""The measures of one sweep cell.

Each measure is one field of `Cell`, annotated with a `Measure`. That declaration alone computes,
pools, stores and exports it. Field names are stored keys. A new field needs the default None, so
that sweeps stored without it still open.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from statistics import fmean, mode
from typing import Annotated, Any, NamedTuple, get_type_hints

from msgspec import Meta, Struct, structs

from ftql.config.experiment import Experiment
from ftql.evaluation.basins import pool_basin_shares
from ftql.evaluation.curves import Curve, pool_curves
from ftql.evaluation.result import RunData, Verdict
from ftql.sweeps.guarantee import compute_guaranteed_bits
from ftql.sweeps.intervals import Interval, compute_success_interval, compute_wilson_interval
from ftql_protocol.config import BitsPerRound, Probability

MAX_BASIN_COUNT = 64  # a cell that reaches more equilibria stores none, to stay small

PositiveInt = Annotated[int, Meta(ge=1, le=2**62)]


class CellRun(NamedTuple):
    """A cell's experiment and the result of simulating it."""

    experiment: Experiment
    result: RunData


@dataclass(frozen=True)
class Measure:
    """How a field of `Cell` is computed.

    Attributes:
        compute: Returns the value for one run.
        pool: Combines the values of cells that differ only in their seed, and therefore have
            equal replica counts. It is never passed None.
    """

    compute: Callable[[CellRun], Any]
    pool: Callable[[list[Any]], Any] = itemgetter(0)


def copy_from_result(path: str, pool: Callable[[list[Any]], Any] = fmean) -> Measure:
    """Declare a measure that is the attribute `path` of the run's result."""
    return Measure(attrgetter(f"result.{path}"), pool)


def find_slowest_recovery(recovery_rounds: Sequence[int | None]) -> int | None:
    """Return the largest of `recovery_rounds`, or None if any recovery was not reached."""
    return None if None in recovery_rounds else max(filter(None, recovery_rounds), default=0)


def _compute_stable_interval(run: CellRun) -> Interval | None:
    return None if run.result.stable is None else compute_success_interval(run.result.stable)


def _list_recovery_rounds(run: CellRun) -> list[int | None] | None:
    recoveries = run.result.recoveries
    return None if recoveries is None else [recovery.recovery_rounds for recovery in recoveries]


def _pool_recovery_rounds(by_seed: list[list[int | None]]) -> list[int | None]:
    return [find_slowest_recovery(by_event) for by_event in zip(*by_seed, strict=True)]


def _compute_mean_regret(run: CellRun) -> float | None:
    return None if run.result.regrets is None else float(run.result.regrets.mean())


def _get_basins(run: CellRun) -> dict[str, float] | None:
    basins = run.result.basins
    return basins if basins is not None and len(basins) <= MAX_BASIN_COUNT else None


class Cell(Struct, frozen=True, kw_only=True):
    """One experiment of a sweep. docs/sweeps.md defines each field.

    `varied` holds the cell's value on each axis. Payoffs are in the game's own units.
    """

    varied: dict[str, Any] = {}
    converged: Annotated[Probability | None, copy_from_result("converged")]
    interval: Annotated[tuple[Probability, Probability] | None, Measure(_compute_stable_interval)]
    replicas: Annotated[PositiveInt, Measure(lambda run: run.experiment.settings.replicas, sum)]
    nash_conv: Annotated[float | None, copy_from_result("nash_conv")]
    played_nash_conv: Annotated[float | None, copy_from_result("played_nash_conv")] = None
    frequency_nash_conv: Annotated[float | None, copy_from_result("frequency_nash_conv")]
    payoff_range: Annotated[float, copy_from_result("game.payoff_range", max)]
    mean_payoff: Annotated[float, Measure(lambda run: float(run.result.mean_payoffs.mean()), fmean)]
    verdict: Annotated[Verdict | None, copy_from_result("verdict", mode)]
    code_bits: Annotated[PositiveInt | BitsPerRound, Measure(lambda run: max(run.result.bits), max)]
    bits_guaranteed: Annotated[
        int | None, Measure(lambda run: compute_guaranteed_bits(run.experiment))
    ]
    payload_bits_down: Annotated[int, copy_from_result("wire.payload_bits_down", sum)]
    payload_bits_up: Annotated[int, copy_from_result("wire.payload_bits_up", sum)]
    digest: Annotated[str, copy_from_result("digest", lambda digests: "")]
    welfare: Annotated[float | None, copy_from_result("welfare")] = None
    optimal_welfare: Annotated[float | None, copy_from_result("optimal_welfare")] = None
    optimal_welfare_is_bound: Annotated[bool, copy_from_result("optimal_welfare_is_bound", any)] = (
        False
    )
    random_welfare: Annotated[float | None, copy_from_result("random_welfare")] = None
    efficiency: Annotated[float | None, copy_from_result("efficiency")] = None
    fairness: Annotated[float | None, copy_from_result("fairness")] = None
    collision_rate: Annotated[float | None, copy_from_result("collision_rate")] = None
    recovery_rounds: Annotated[
        list[int | None] | None, Measure(_list_recovery_rounds, _pool_recovery_rounds)
    ] = None
    mean_regret: Annotated[float | None, Measure(_compute_mean_regret, fmean)] = None
    correlated_gap: Annotated[float | None, copy_from_result("correlated_gap")] = None
    coarse_correlated_gap: Annotated[float | None, copy_from_result("coarse_correlated_gap")] = None
    basins: Annotated[dict[str, float] | None, Measure(_get_basins, pool_basin_shares)] = None
    curves: dict[str, Curve] = {}

    @property
    def stable_count(self) -> int:
        """The number of replicas that `converged` counts."""
        return round((self.converged or 0) * self.replicas)

    def to_dict(self) -> dict[str, Any]:
        """Return the varied settings, followed by the measures, without `curves`."""
        measures = {name: getattr(self, name) for name in MEASURES}
        return self.varied | measures | {"interval": self.interval and list(self.interval)}


MEASURES: dict[str, Measure] = {
    name: metadata
    for name, annotation in get_type_hints(Cell, include_extras=True).items()
    for metadata in getattr(annotation, "__metadata__", ())
    if isinstance(metadata, Measure)
}
COLUMN_NAMES = (*Cell.__struct_fields__, "converged_low", "converged_high")


def build_cell(experiment: Experiment, result: RunData, *, keeps_curves: bool = True) -> Cell:
    """Compute every measure of a finished run. `varied` is left empty."""
    run = CellRun(experiment, result)
    measures = {name: measure.compute(run) for name, measure in MEASURES.items()}
    return Cell(**measures, curves=dict(result.curves) if keeps_curves else {})


def pool_cells(cells: Sequence[Cell], varied: dict[str, Any]) -> Cell:
    """Combine cells that differ only in their seed into one cell labelled `varied`.

    A measure that is None in any of the cells is None in the result.
    """
    measures: dict[str, Any] = {}
    for name, measure in MEASURES.items():
        values = [getattr(cell, name) for cell in cells]
        measures[name] = None if None in values else measure.pool(values)
    pooled = Cell(varied=varied, **measures, curves=pool_curves([cell.curves for cell in cells]))
    if pooled.converged is None:
        return pooled
    interval = compute_wilson_interval(pooled.stable_count, pooled.replicas)
    return structs.replace(pooled, interval=interval)
