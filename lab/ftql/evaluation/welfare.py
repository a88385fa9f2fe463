"""Welfare, efficiency, fairness, and the recovery from events. docs/results.md defines them."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from ftql.evaluation.result import Recovery, RunData
from ftql.evaluation.welfare_reference import WelfareReference
from ftql_coordinator.metrics.checkpoints import CheckpointTotals

RECOVERY_EFFICIENCY = 0.9
_MIN_RECOVERED_SHARE = 0.1  # of the rounds until the next event; a shorter span may be chance


def add_welfare_measures(
    result: RunData,
    totals: CheckpointTotals,
    reference: WelfareReference | None,
    event_rounds: Sequence[int],
) -> RunData:
    """Return `result` with each of these measures that is known and has a meaning."""
    round_count = int(totals.rounds[-1])
    welfare = float(totals.payoffs[:, -1].mean()) / round_count
    has_ratio_scale = reference is None or reference.has_ratio_scale
    is_fairness_defined = has_ratio_scale and not (result.mean_payoffs < 0).any()
    fairness = float(totals.fairness[:, -1].mean()) if is_fairness_defined else None
    if reference is None:
        return structs.replace(result, welfare=welfare, fairness=fairness)

    phase_shares = np.diff(reference.boundaries) / round_count
    optimal_welfare = float(reference.optimal @ phase_shares)
    has_efficiency = has_ratio_scale and optimal_welfare > 0 and welfare >= 0
    recoveries = None
    if has_efficiency and event_rounds:
        recoveries = [
            Recovery(start, _find_recovery_rounds(totals, reference, start, end))
            for start, end in zip(event_rounds, (*event_rounds[1:], round_count), strict=True)
        ]
    return structs.replace(
        result,
        welfare=welfare,
        fairness=fairness,
        optimal_welfare=optimal_welfare,
        optimal_welfare_is_bound=reference.is_bound,
        random_welfare=float(reference.random @ phase_shares),
        efficiency=welfare / optimal_welfare if has_efficiency else None,
        recoveries=recoveries,
    )


def _find_recovery_rounds(
    totals: CheckpointTotals, reference: WelfareReference, start_round: int, end_round: int
) -> int | None:
    """Return the rounds after `start_round` from which the running mean keeps the required level.

    The mean from a checkpoint to every later one reaches that level exactly if the cumulative
    surplus never again falls below its value there. The first such checkpoint is its minimum.
    """
    points = slice(*np.searchsorted(totals.rounds, [start_round, end_round + 1]))
    rounds = totals.rounds[points]
    if len(rounds) < 2:
        return None
    required_payoffs = RECOVERY_EFFICIENCY * np.diff(reference.accumulate_optimal(rounds))
    active_counts = np.diff(totals.active_rounds[:, points].mean(axis=0))
    expected_counts = np.diff(reference.accumulate_active_counts(rounds))
    if expected_counts.all():
        # An interval in which fewer players happened to be active is not a worse one.
        required_payoffs *= active_counts / expected_counts
    payoffs = np.diff(totals.payoffs[:, points].mean(axis=0))
    surpluses = np.cumulative_sum(payoffs - required_payoffs, include_initial=True)
    recovery_round = int(rounds[surpluses.argmin()])
    if rounds[-1] - recovery_round < _MIN_RECOVERED_SHARE * (end_round - start_round):
        return None
    return recovery_round - start_round
