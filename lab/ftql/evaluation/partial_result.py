"""The measures of an unfinished run. They use play alone, since the agents hold the strategies."""

from bisect import bisect_left
from dataclasses import dataclass, fields, replace

import numpy as np
from msgspec import structs

from ftql.config.experiment import Experiment
from ftql.evaluation.curve_builder import LazyCurves
from ftql.evaluation.equilibrium import EquilibriumEvaluator, MixedProfile
from ftql.evaluation.result import RunData, StrategyHistory
from ftql.evaluation.result_builder import RunOutput, measure_play, normalize_counts
from ftql.evaluation.welfare import add_welfare_measures
from ftql.evaluation.welfare_reference import compute_welfare_reference
from ftql_coordinator.metrics.checkpoint_plan import RECENT_PLAY_DIVISOR
from ftql_coordinator.metrics.checkpoints import CheckpointRecords, CheckpointTotals


@dataclass(frozen=True)
class PartialResult:
    """The first `completed_rounds` of a run.

    Attributes:
        run: Its measures, with no verdict. `strategies` repeats `recent_frequencies`.
        recent_start_round: The completed rounds at the start of the recent play. It is the last
            checkpoint before the last tenth of `completed_rounds`.
    """

    run: RunData
    completed_rounds: int
    recent_start_round: int


def build_partial_result(
    experiment: Experiment, output: RunOutput, completed_rounds: int
) -> PartialResult:
    """Measure `output`, whose pipeline has played `completed_rounds` rounds."""
    metrics = output.pipeline.metrics
    records = _truncate_records(metrics.checkpoints.finish_records(), completed_rounds)
    latest_start_round = completed_rounds - completed_rounds / RECENT_PLAY_DIVISOR
    start_rounds = records.count_rounds[records.count_rounds <= latest_start_round][-1:]
    earlier_counts = records.get_action_counts(start_rounds).sum(axis=1)
    action_offsets = np.cumsum(experiment.environment_config.action_counts[:-1], dtype=int)
    recent_counts = np.split(
        metrics.play.get_action_counts() - earlier_counts, action_offsets, axis=1
    )

    timeline = experiment.environment_config.timeline
    current_game = timeline.get_game(bisect_left(timeline.start_rounds, completed_rounds) - 1)
    capacities = None if current_game.capacities is None else current_game.capacities.tolist()
    run = measure_play(experiment, output)
    recent_frequencies = list(map(normalize_counts, recent_counts, run.frequencies, strict=True))
    run = structs.replace(
        run,
        game=structs.replace(run.game, capacities=capacities),
        strategies=recent_frequencies,
        recent_frequencies=recent_frequencies,
        unreported_players=[],
        history=_truncate_frequency_path(run.history, completed_rounds),
    )
    # Without evaluation rounds, NashConv is unknown or too costly for this game.
    if len(records.plan.evaluation_rounds) and not any(
        config.absences for config in output.player_configs
    ):
        evaluator = EquilibriumEvaluator(current_game, experiment.settings.population)
        recent_play = MixedProfile(evaluator, evaluator.stack_by_role(recent_frequencies))
        run = structs.replace(run, played_nash_conv=float(recent_play.nash_conv.mean()))

    reference = compute_welfare_reference(experiment)
    if reference:  # the phases that have not started get no rounds
        reference = replace(reference, boundaries=reference.boundaries.clip(max=completed_rounds))
    event_rounds = [start for start in metrics.checkpoints.event_rounds if start < completed_rounds]
    run = add_welfare_measures(run, records.totals, reference, event_rounds)
    run = structs.replace(run, curves=LazyCurves(experiment, run, records, reference))
    return PartialResult(run, completed_rounds, recent_start_round=int(start_rounds.sum()))


def _truncate_records(records: CheckpointRecords, completed_rounds: int) -> CheckpointRecords:
    """End the records at `completed_rounds`, whose sums every later checkpoint holds."""
    earlier_count = np.searchsorted(records.totals.rounds, completed_rounds)
    rounds = np.append(records.totals.rounds[:earlier_count], completed_rounds)
    sums = {
        field.name: values[:, : len(rounds)]
        for field in fields(CheckpointTotals)
        if field.name != "rounds" and (values := getattr(records.totals, field.name)) is not None
    }
    is_complete = records.plan.evaluation_rounds <= completed_rounds
    plan = replace(
        records.plan,
        total_rounds=rounds,
        recent_start_rounds=records.plan.recent_start_rounds[is_complete],
        evaluation_rounds=records.plan.evaluation_rounds[is_complete],
    )
    return replace(records, plan=plan, totals=replace(records.totals, rounds=rounds, **sums))


def _truncate_frequency_path(history: StrategyHistory, completed_rounds: int) -> StrategyHistory:
    if history.count_rounds is None or history.action_counts is None:
        return history
    is_recorded = history.count_rounds <= completed_rounds
    return replace(
        history,
        count_rounds=history.count_rounds[is_recorded],
        action_counts=history.action_counts[is_recorded],
    )
