"""Computes a run's curves from its checkpoint records, when they are first read."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ftql.config.experiment import Experiment
from ftql.evaluation.curves import Curve
from ftql.evaluation.equilibrium import EquilibriumEvaluator
from ftql.evaluation.game_in_force import build_evaluator
from ftql.evaluation.result import FloatArray, RunData
from ftql.evaluation.welfare_reference import WelfareReference
from ftql_coordinator.metrics.checkpoint_plan import list_event_rounds
from ftql_coordinator.metrics.checkpoints import CheckpointRecords


class LazyCurves(Mapping[str, Curve]):
    """Curves by name. A short simulation whose curves are never read does not pay for them.

    Args:
        experiment: The game and its settings.
        result: The run's other measures. One that is None has no curve.
        records: What the run recorded at its checkpoints.
        reference: The optimal and random welfare, if they are known.
    """

    def __init__(
        self,
        experiment: Experiment,
        result: RunData,
        records: CheckpointRecords,
        reference: WelfareReference | None,
    ) -> None:
        self._experiment = experiment
        self._result = result
        self._records = records
        self._reference = reference

    def __getitem__(self, name: str) -> Curve:
        return self._curves[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._curves)

    def __len__(self) -> int:
        return len(self._curves)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._curves,)  # the experiment may hold classes that cannot be pickled

    @cached_property
    def _curves(self) -> dict[str, Curve]:
        rounds = self._records.totals.rounds[1:]
        curves = {}
        for name, samples in self._iter_samples():
            is_defined = ~np.isnan(samples).any(axis=0)
            if is_defined.any():
                curves[name] = Curve.from_samples(rounds[is_defined], samples[:, is_defined])
        if self._result.played_nash_conv is not None and len(self._records.plan.evaluation_rounds):
            curves |= self._build_nash_conv_curves()
        return curves

    def _iter_samples(self) -> Iterator[tuple[str, FloatArray]]:
        """Yield values as [replica, checkpoint after the first], with NaN where undefined."""
        totals = self._records.totals
        interval_lengths = np.diff(totals.rounds)
        interval_payoffs = np.diff(totals.payoffs)
        yield "welfare", interval_payoffs / interval_lengths
        if reference := self._reference:
            optimal_totals = reference.accumulate_optimal(totals.rounds)[None]
            random_totals = reference.accumulate_random(totals.rounds)[None]
            yield "optimal_welfare", np.diff(optimal_totals) / interval_lengths
            yield "random_welfare", np.diff(random_totals) / interval_lengths
            if self._result.efficiency is not None:
                yield (
                    "efficiency",
                    _divide_where_positive(interval_payoffs, np.diff(optimal_totals)),
                )
            if not reference.is_bound:
                yield "regret", (optimal_totals - totals.payoffs)[:, 1:]
        if totals.external_regrets is not None:
            yield "external_regret", totals.external_regrets[:, 1:]
        if self._result.fairness is not None:
            yield "fairness", totals.fairness[:, 1:]
        if totals.collisions is not None:
            # Relative to the replicas' mean, so that every transmission has the same weight.
            transmissions = np.diff(totals.active_rounds).mean(axis=0)
            yield (
                "collision_rate",
                _divide_where_positive(np.diff(totals.collisions), transmissions),
            )
        sent_bits = totals.sent_bits
        if sent_bits is None:
            active_round_total = max(totals.active_rounds[:, -1].sum(), 1)
            sent_bits = totals.active_rounds * (
                self._result.wire.payload_bits_down / active_round_total
            )
        yield "payload_bits_down", sent_bits[:, 1:]

    def _build_nash_conv_curves(self) -> dict[str, Curve]:
        """Evaluate the play at each planned round against the game in force then."""
        records = self._records
        config = self._experiment.environment_config
        evaluation_rounds = records.plan.evaluation_rounds
        change_rounds = list_event_rounds(
            self._experiment.player_configs, config.timeline.start_rounds
        )
        segments = np.searchsorted(change_rounds, evaluation_rounds)
        rounds = []
        played = []
        cumulative = []
        for segment in np.unique(segments):
            end_rounds = evaluation_rounds[segments == segment]
            evaluator = build_evaluator(self._experiment, int(end_rounds[0]))
            if evaluator is None:
                continue
            end_counts = records.get_action_counts(end_rounds)
            start_counts = records.get_action_counts(
                records.plan.recent_start_rounds[segments == segment]
            )
            rounds.append(end_rounds)
            played.append(self._compute_nash_conv(evaluator, end_counts - start_counts))
            cumulative.append(self._compute_nash_conv(evaluator, end_counts))
        return {
            "played_nash_conv": Curve.from_samples(np.hstack(rounds), np.hstack(played)),
            "frequency_nash_conv": Curve.from_samples(np.hstack(rounds), np.hstack(cumulative)),
        }

    def _compute_nash_conv(self, evaluator: EquilibriumEvaluator, counts: FloatArray) -> FloatArray:
        """Map [replica, point, all players' actions] counts to NashConv as [replica, point]."""
        action_offsets = np.cumsum(self._experiment.environment_config.action_counts)
        frequencies = []
        for player_counts in np.split(counts, action_offsets[:-1], axis=2):
            # A player without an active round counts as uniformly random.
            weights = player_counts + ~player_counts.any(axis=2, keepdims=True)
            frequencies.append(weights / weights.sum(axis=2, keepdims=True))
        return evaluator.compute_nash_conv_history(frequencies)


def _divide_where_positive(numerators: FloatArray, denominators: FloatArray) -> FloatArray:
    quotients: FloatArray = numerators / np.where(denominators > 0, denominators, np.nan)
    return quotients
