"""Turns the output of a simulator or coordinator into `RunData`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from msgspec import structs

from ftql.config.experiment import Experiment
from ftql.evaluation.basins import compute_basin_shares, list_initial_strategies
from ftql.evaluation.curve_builder import LazyCurves
from ftql.evaluation.equilibrium import (
    MAX_ESTIMATE_SAMPLE_COUNT,
    MixedProfile,
)
from ftql.evaluation.game_in_force import NO_GAME_REASON, build_evaluator, is_absent
from ftql.evaluation.result import FloatArray, GameInfo, RunData, StrategyHistory
from ftql.evaluation.theorem import check_theorem_coverage
from ftql.evaluation.traffic import sum_traffic
from ftql.evaluation.verdicts import TrackedPlay, VerdictSummary, summarize_verdicts
from ftql.evaluation.welfare import add_welfare_measures
from ftql.evaluation.welfare_reference import compute_welfare_reference
from ftql_coordinator.environments.base import EnvironmentConfig
from ftql_coordinator.metrics.regret import RegretCollector
from ftql_coordinator.pipelines.base import FeedbackPipeline
from ftql_protocol.config import PlayerConfig

_MAX_REPORTED_TABLE_ACTIONS = 3
# The queries of a game without exact expectations, for each replica: three NashConvs and up to
# four sets of samples for the verdict; then single profiles for `stable` and Theorem 1.
_SAMPLED_QUERY_COUNT = 7
_SINGLE_QUERY_COUNT = 2
_MIN_ESTIMATE_SAMPLE_COUNT = 16


@dataclass(frozen=True, kw_only=True)
class RunOutput:
    """What a runner holds after the last round.

    Attributes:
        strategies: [player][replica, action], with None for a player that sent no final report.
        snapshots: [player][tracked replica, snapshot, action], with None where none were sent.
        seconds: The time spent playing.
        always_evaluate: Whether to compute the equilibrium measures at any cost.
        networked: Whether the run was played over sockets, as the remaining fields describe.
    """

    player_configs: Sequence[PlayerConfig]
    pipeline: FeedbackPipeline
    strategies: Sequence[FloatArray | None]
    snapshots: Sequence[FloatArray | None]
    seconds: float
    always_evaluate: bool = False
    networked: bool = False
    encrypted: bool = False
    overhead_bytes: int = 0
    dropped_frames: int = 0
    resumed_from: int | None = None


def build_result(experiment: Experiment, output: RunOutput) -> RunData:
    """Compute the measures of a finished run."""
    result = measure_play(experiment, output)
    if regret_collector := output.pipeline.metrics.regret:
        result = _add_regrets(result, regret_collector, experiment.settings.rounds)
    result = _add_equilibrium_measures(result, experiment, output)
    recorder = output.pipeline.metrics.checkpoints
    records = recorder.finish_records()
    reference = compute_welfare_reference(experiment)
    result = add_welfare_measures(result, records.totals, reference, recorder.event_rounds)
    return structs.replace(result, curves=LazyCurves(experiment, result, records, reference))


def measure_play(experiment: Experiment, output: RunOutput) -> RunData:
    """Return the fields that need no query to the game."""
    config = experiment.environment_config
    pipeline = output.pipeline
    metrics = pipeline.metrics
    action_offsets = np.cumsum([0, *config.action_counts])

    def split_by_player(stacked: FloatArray) -> list[FloatArray]:
        return [stacked[:, start:end] for start, end in pairwise(action_offsets.tolist())]

    action_counts = metrics.play.get_action_counts()
    active_rounds = np.add.reduceat(action_counts, action_offsets[:-1], axis=1).T.astype(np.int64)
    counts_by_player = split_by_player(action_counts)
    strategies = [
        normalize_counts(counts, np.full_like(counts, 1 / counts.shape[1]))
        if strategy is None
        else strategy
        for strategy, counts in zip(output.strategies, counts_by_player, strict=True)
    ]
    recent_counts = split_by_player(metrics.play.get_recent_action_counts())
    collision_rate = None
    if metrics.collisions:
        collision_rate = float(
            metrics.collisions.get_collision_counts().sum() / max(int(active_rounds.sum()), 1)
        )
    return RunData(
        config=experiment.export_config(output.player_configs),
        game=build_game_info(config),
        strategies=strategies,
        initial_strategies=list_initial_strategies(output.player_configs),
        frequencies=list(map(normalize_counts, counts_by_player, strategies, strict=True)),
        recent_frequencies=list(map(normalize_counts, recent_counts, strategies, strict=True)),
        active_rounds=active_rounds,
        absent_players=[
            player_config.player
            for player_config in output.player_configs
            if is_absent(player_config, player_config.round_count)
        ],
        mean_payoffs=metrics.play.get_payoff_sums() / np.maximum(active_rounds, 1),
        switching=metrics.play.get_switch_counts() / np.maximum(active_rounds - 1, 1),
        collision_rate=collision_rate,
        actions=metrics.trace.actions if metrics.trace else None,
        digest=metrics.digest.compute_digest(),
        seconds=output.seconds,
        wire=sum_traffic(
            output.player_configs,
            pipeline,
            is_encrypted=output.encrypted,
            overhead_bytes=output.overhead_bytes,
        ),
        bits=[
            player_config.nominal_bits if player_config.uses_windows else max_width
            for player_config, max_width in zip(
                output.player_configs, pipeline.get_max_widths(), strict=True
            )
        ],
        saturated=pipeline.get_saturated_counts(),
        missed_rounds=pipeline.get_missed_rounds(),
        unreported_players=[
            player for player, strategy in enumerate(output.strategies) if strategy is None
        ],
        networked=output.networked,
        dropped_frames=output.dropped_frames,
        resumed_from=output.resumed_from,
        history=_build_history(output, strategies),
        unnamed_game=experiment.unnamed_game,
    )


def normalize_counts(counts: FloatArray, strategy: FloatArray) -> FloatArray:
    """Map [replica, action] counts to frequencies, or to `strategy` where there are none."""
    totals = counts.sum(axis=1, keepdims=True)
    frequencies: FloatArray = np.divide(counts, totals, strategy.copy(), where=totals > 0)
    return frequencies


def build_game_info(config: EnvironmentConfig) -> GameInfo:
    """Return the names and the values that a report or the dashboard displays."""
    game = config.game
    final_game = config.timeline.final_game
    members = range(config.population)
    player_names = list(game.player_names)
    if config.population > 1:
        player_names = [f"{name} #{member}" for name in player_names for member in members]
    table = final_game.get_table()
    is_small = game.player_count == 2 and max(game.actions) <= _MAX_REPORTED_TABLE_ACTIONS
    return GameInfo(
        title=game.title or "game",
        player_names=player_names,
        action_names=[list(names) for names in game.action_names for _ in members],
        payoff_range=float(np.ptp(config.timeline.get_bounds(), axis=1).max()),
        payoffs=table.tolist() if table is not None and is_small else None,
        capacities=None if final_game.capacities is None else final_game.capacities.tolist(),
    )


def _build_history(output: RunOutput, strategies: Sequence[FloatArray]) -> StrategyHistory:
    """Collect the snapshots. A player without any repeats its final strategy."""
    common = output.player_configs[0]
    snapshot_rounds = np.array(common.snapshot_rounds)
    path = output.pipeline.metrics.frequency_path
    return StrategyHistory(
        snapshot_rounds,
        [
            strategy[: common.tracked_replica_count, None].repeat(len(snapshot_rounds), axis=1)
            if snapshots is None
            else snapshots
            for snapshots, strategy in zip(output.snapshots, strategies, strict=True)
        ],
        count_rounds=path.rounds if path else None,
        action_counts=path.get_action_counts() if path else None,
    )


def _add_regrets(result: RunData, collector: RegretCollector, round_count: int) -> RunData:
    assert result.active_rounds is not None
    divisors = np.maximum(result.active_rounds, 1)[:, :, np.newaxis, np.newaxis]
    swap_gains = list(map(np.divide, collector.get_swap_gains(), divisors, strict=True))
    regrets = np.array([gains.sum(axis=1).max(axis=1) for gains in swap_gains])
    swap_regrets = np.array([gains.max(axis=2).sum(axis=1) for gains in swap_gains])
    joint_counts = collector.get_joint_counts()
    return structs.replace(
        result,
        regrets=regrets,
        correlated_gap=float(swap_regrets.max(axis=0).mean()),
        coarse_correlated_gap=float(regrets.max(axis=0).clip(min=0).mean()),
        joint_play=None if joint_counts is None else joint_counts.mean(axis=0) / round_count,
    )


def _count_affordable_queries(config: EnvironmentConfig, output: RunOutput) -> float:
    """Return how many deviation queries per replica call the game no more often than play did."""
    game = config.game
    if game.exact_expectation or config.measures or output.always_evaluate:
        return np.inf
    round_count = output.player_configs[0].round_count
    if any(player_config.feedback == "vector" for player_config in output.player_configs):
        return round_count
    calls_per_query = game.total_action_count - game.player_count + 1
    return round_count / calls_per_query


def _add_equilibrium_measures(
    result: RunData, experiment: Experiment, output: RunOutput
) -> RunData:
    """Add the measures that query the game, as far as `_count_affordable_queries` allows."""
    config = experiment.environment_config
    game = experiment.final_game
    if not game.has_known_payoffs:
        return structs.replace(
            result, verdict_reason="an environment has no fixed game to judge by"
        )
    query_budget = _count_affordable_queries(config, output)
    sample_budget = (query_budget - _SINGLE_QUERY_COUNT) / _SAMPLED_QUERY_COUNT
    sample_count = int(min(sample_budget, MAX_ESTIMATE_SAMPLE_COUNT))
    evaluator = build_evaluator(experiment, experiment.settings.rounds, sample_count)
    if evaluator is None:
        return structs.replace(result, verdict_reason=NO_GAME_REASON)
    strategies = MixedProfile(evaluator, evaluator.stack_by_role(result.strategies))
    result = structs.replace(
        result,
        nash_conv_is_estimate=not game.exact_expectation,
        verdict_reason="judging this game needs more calls to it than the play; use `measures`",
    )
    if query_budget < _SINGLE_QUERY_COUNT:
        return result

    is_pure_equilibrium = evaluator.find_pure_equilibria(strategies.probabilities)
    stable = evaluator.find_stable(result.strategies, is_pure_equilibrium)
    if result.unreported_players:
        stable[:] = False
    result = structs.replace(
        result,
        stable=stable,
        converged=float(stable.mean()),
        basins=compute_basin_shares(result.strategies, stable, config.population),
        theorem=check_theorem_coverage(
            experiment, output.player_configs, result.strategies, any(result.saturated)
        ),
    )
    if sample_count < _MIN_ESTIMATE_SAMPLE_COUNT:
        return result

    assert result.recent_frequencies is not None
    frequencies = MixedProfile(evaluator, evaluator.stack_by_role(result.frequencies))
    recent_play = MixedProfile(evaluator, evaluator.stack_by_role(result.recent_frequencies))
    history = result.history
    if result.unreported_players:
        summary = VerdictSummary(
            "unsettled", "a player never reported its strategy", {"unsettled": 1.0}
        )
    else:
        tracked_count = output.player_configs[0].tracked_replica_count
        collector = output.pipeline.metrics.play
        has_snapshots = all(snapshots is not None for snapshots in output.snapshots)
        judged_configs = [output.player_configs[player] for player in evaluator.players]
        min_activity = min(player_config.activity for player_config in judged_configs)
        recent_sample_count = collector.recent_round_count * config.population * min_activity
        play = TrackedPlay(
            player_configs=judged_configs,
            strategies=strategies.take_replicas(slice(tracked_count)),
            frequencies=frequencies.take_replicas(slice(tracked_count)),
            recent_frequencies=recent_play.probabilities[:tracked_count],
            recent_sample_count=max(round(recent_sample_count), 1),
            stable=stable[:tracked_count],
            snapshot_rounds=history.rounds,
            snapshots=evaluator.stack_by_role(history.strategies) if has_snapshots else None,
            mean_payoffs=evaluator.average_by_role(result.mean_payoffs[:, :tracked_count]),
            switch_counts=evaluator.average_by_role(
                collector.get_switch_counts()[:, :tracked_count]
            ),
        )
        summary = summarize_verdicts(play)
    if query_budget == np.inf:
        history = replace(history, nash_conv_source=evaluator)
    return structs.replace(
        result,
        nash_conv=float(strategies.nash_conv.mean()),
        frequency_nash_conv=float(frequencies.nash_conv.mean()),
        played_nash_conv=float(recent_play.nash_conv.mean()),
        verdict=summary.verdict,
        verdicts=summary.shares,
        verdict_reason=summary.reason,
        history=history,
    )
