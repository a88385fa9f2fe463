"""Runs of a plan's experiment at different bit widths."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs

from ftql.config.experiment import Experiment
from ftql.config.settings import LEARNER_SHORTCUTS
from ftql.evaluation.equilibrium import EquilibriumEvaluator
from ftql.evaluation.result import RunData, StrategyHistory
from ftql.evaluation.sent_bits import compute_sent_bits
from ftql.plans.data import BitWidthResult
from ftql.plans.metrics import PLAN_METRICS, MetricName
from ftql.runners.progress import ProgressCallback
from ftql.runners.simulator import run_simulation
from ftql.sweeps.intervals import compute_mean_interval, compute_success_interval
from ftql_protocol.errors import InputError
from ftql_protocol.quantizers.python_adapter import uses_bits_setting
from ftql_protocol.quantizers.registry import LOSSLESS_QUANTIZER

BASELINE_LEARNERS = ("ftql", "thompson", "kl-ucb")
_NON_BASELINE_SETTINGS = (
    *LEARNER_SHORTCUTS,
    "preset",
    "feedback",
    "init",
    "prior",
    "quantizer",
    "range",
    "message_interval",
)


@dataclass(frozen=True)
class TrialRunner:
    """Simulates variants of `experiment`, all with its seed, and measures `metric` in each."""

    experiment: Experiment
    metric: MetricName
    jobs: int | None
    progress: ProgressCallback | None

    @property
    def is_width_adjustable(self) -> bool:
        """False if every player's quantizer is a user's class that chooses its own widths."""
        classes = self.experiment.custom_quantizers
        names = {config.quantizer.name for config in self.experiment.player_configs}
        return any(name not in classes or uses_bits_setting(classes[name]) for name in names)

    @property
    def has_binary_rewards(self) -> bool:
        """Whether every player's reward is 0 or 1, as an acknowledgement is."""
        config = self.experiment.environment_config
        players = range(self.experiment.player_count)
        return all(config.get_noise(player).kind == "bernoulli" for player in players)

    @property
    def is_exact_at_one_bit(self) -> bool:
        """Whether a one-bit code is the reward itself, so that wider codes carry no more."""
        settings = self.experiment.settings
        has_default_code = not (settings.quantizer or settings.range or settings.message_interval)
        is_bandit = all(config.feedback == "bandit" for config in self.experiment.player_configs)
        return self.has_binary_rewards and has_default_code and is_bandit

    def run_with_bits(self, bits: float) -> BitWidthResult:
        """Run with `bits` for every player whose quantizer uses that setting."""
        return self._run(bits=(bits,) if self.is_width_adjustable else None)

    def run_unquantized(self) -> BitWidthResult:
        """Run on a 64-bit float each round, without bit flips, since one would destroy it."""
        return self._run(
            bits=None, quantizer=(LOSSLESS_QUANTIZER,), flip=0.0, message_interval=None
        )

    def run_baselines(self) -> dict[str, BitWidthResult]:
        """Run each of BASELINE_LEARNERS on one acknowledgement a round, if rewards are binary."""
        settings = self.experiment.settings
        if not self.has_binary_rewards or settings.matching == "single":
            return {}
        defaults = dict.fromkeys(_NON_BASELINE_SETTINGS)
        return {
            learner: self._run(learner=(learner,), learner_params={}, bits=(1,), **defaults)
            for learner in BASELINE_LEARNERS
        }

    def with_perfect_link(self) -> TrialRunner:
        """Return a runner for the same experiment without losses, flips or a message limit."""
        experiment = self.build_experiment(loss=(0.0,), burst=None, flip=0.0, message_interval=None)
        return replace(self, experiment=experiment)

    def build_experiment(self, **changes: Any) -> Experiment:
        """Return the experiment with `changes` to its settings, or raise InputError."""
        settings = structs.replace(self.experiment.settings, **changes)
        return replace(self.experiment, settings=settings)

    def _run(self, **changes: Any) -> BitWidthResult:
        experiment = self.build_experiment(**changes)
        settings = experiment.settings
        result = run_simulation(experiment, self.jobs, self.progress, always_evaluate=True)
        value = getattr(result, self.metric)
        if value is None:
            raise InputError(_describe_undefined_metric(self.metric, result), parameter="metric")

        evaluator = EquilibriumEvaluator(experiment.final_game, settings.population)
        stable = result.stable
        samples = PLAN_METRICS[self.metric].compute_replica_values(result, evaluator)
        median_rounds = (
            None if stable is None else find_median_settling_round(evaluator, result.history)
        )
        rates = result.wire.per_active_round
        assert rates is not None  # only results stored by release 0.1 lack them
        return BitWidthResult(
            bits=settings.bits[0] if settings.bits else max(result.bits),
            converged=result.converged,
            interval=None if stable is None else compute_success_interval(stable),
            replicas=settings.replicas,
            median_rounds=median_rounds,
            median_bits=(
                None
                if median_rounds is None
                else round(float(compute_sent_bits(result, median_rounds)))
            ),
            nash_conv=result.nash_conv,
            digest=result.digest,
            value=value,
            value_interval=compute_mean_interval(samples),
            bits_per_round=rates.payload_bits,
            messages_per_round=rates.messages,
        )


def _describe_undefined_metric(metric: MetricName, result: RunData) -> str:
    if metric != "efficiency":
        cause = "it has no equilibrium measures"
    elif result.optimal_welfare is None:
        cause = "its optimal welfare is unknown"
    else:
        cause = "its payoffs are negative or shifted far from 0, or its optimal welfare is 0"
    return f"`metric={metric}` is undefined for this run, since {cause}; use `metric=welfare`"


def find_median_settling_round(
    evaluator: EquilibriumEvaluator, history: StrategyHistory
) -> int | None:
    """Return the first snapshot's round from which half of the tracked replicas stay stable."""
    stays_stable = np.ones(len(history.strategies[0]), np.bool_)
    median_round = None
    for snapshot in reversed(range(len(history.rounds))):
        strategies = [snapshots[:, snapshot] for snapshots in history.strategies]
        is_pure_equilibrium = evaluator.find_pure_equilibria(evaluator.stack_by_role(strategies))
        stays_stable &= evaluator.find_stable(strategies, is_pure_equilibrium)
        if stays_stable.mean() < 0.5:
            break
        median_round = int(history.rounds[snapshot])
    return median_round
