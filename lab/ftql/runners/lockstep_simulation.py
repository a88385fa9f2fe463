"""The steps of the coordinator and of every player, arranged for the size of the simulation.

A short job calls the kernels one by one, since they are compiled already. A long one justifies
more preparation: similar players of a single replica are packed into the lanes of one block, and
the steps of a few blocks of players are fused into one loop. All arrangements give the same digest.
"""

from functools import cache

from ftql.config.experiment import Experiment
from ftql_agent.player import Player
from ftql_agent.schedules import Schedule
from ftql_compiler.fields import MAX_LANE_COUNT
from ftql_compiler.optimizer import (
    PipelineStage,
    PlayerPacker,
    fuse_steps,
    has_wide_registers,
    is_fusion_enabled,
)
from ftql_compiler.program import Program
from ftql_compiler.state import Layout
from ftql_coordinator.pipelines.lockstep import LockstepPipeline

FUSION_WORK_THRESHOLD = 10**6  # players × blocks × rounds: about a tenth of a second
_MAX_FUSED_PLAYERS = 6  # or blocks of packed players; more take seconds to compile, and gain less
# Players and blocks also add to the preparation, so the work estimate counts only this many.
_MAX_COUNTED_PLAYERS = 100
_MAX_COUNTED_WORK_PER_ROUND = 1000


class LockstepSimulation:
    """The feedback pipeline and the players of one simulation.

    Attributes:
        is_compiled: Whether no step calls Python, so that threads can run the programs.
        is_fused: Whether `build_programs` fuses the steps into one loop.
    """

    def __init__(self, experiment: Experiment) -> None:
        settings = experiment.settings
        configs = experiment.player_configs
        self._settings = settings
        custom_learners = experiment.learners.custom_learners
        self.is_compiled = experiment.game.is_compiled and not custom_learners
        # An instance of a vectorized class needs all replicas to be in the same round.
        self._synchronizes_blocks = bool(custom_learners)
        # In a fused loop, two registers of lanes leave room for the values between kernels.
        fused_lane_count = MAX_LANE_COUNT if has_wide_registers() else MAX_LANE_COUNT // 2
        self._layout = Layout.from_replica_count(settings.replicas, fused_lane_count)
        is_optimized = (
            self.is_compiled
            and is_fusion_enabled()
            and _estimate_work(len(configs), self._layout, settings.rounds) >= FUSION_WORK_THRESHOLD
        )
        if not is_optimized or len(configs) > _MAX_FUSED_PLAYERS:
            self._layout = Layout.from_replica_count(settings.replicas)

        self.feedback = LockstepPipeline(
            experiment.environment_config, configs, layout=self._layout
        )
        get_shared_schedule = cache(Schedule)
        self.players = [
            Player(config, buffers, custom_learners, get_shared_schedule)
            for config, buffers in zip(configs, self.feedback.buffers, strict=True)
        ]
        stages = [
            (
                PipelineStage(player.action_steps, writes=(buffers.actions, buffers.strategy)),
                feedback_stage,
                PipelineStage([*player.update_steps, *player.snapshot_steps]),
            )
            for player, buffers, feedback_stage in zip(
                self.players, self.feedback.buffers, self.feedback.feedback_stages, strict=True
            )
        ]
        # A player with a long payoff vector already fills the registers with its actions.
        can_pack_players = (
            is_optimized
            and settings.replicas == settings.batch == 1
            and all(config.codes_per_round <= MAX_LANE_COUNT for config in configs)
        )
        self._packer = PlayerPacker(stages, fused_lane_count if can_pack_players else 1)
        self.is_fused = is_optimized and len(self._packer.stages) <= _MAX_FUSED_PLAYERS

    def build_programs(self, part_count: int) -> list[Program]:
        """Return up to `part_count` programs, which divide the replicas among them."""
        schedules = dict.fromkeys(player.schedule for player in self.players)
        action_steps, feedback_steps, update_steps = zip(*self._packer.stages, strict=True)
        steps = [
            *(step for schedule in schedules for step in schedule.steps),
            *self.feedback.order_steps(
                action_steps=action_steps, feedback_steps=feedback_steps, update_steps=update_steps
            ),
        ]
        rounds_per_call = self._settings.batch
        if self._synchronizes_blocks:
            return [Program(steps, rounds_per_call)]
        if self.is_fused:
            steps = [fuse_steps(steps, self._settings.batch)]
            rounds_per_call = self._settings.rounds
        return Program.split(steps, rounds_per_call, self._layout.block_count, part_count)

    def unpack_players(self) -> None:
        """Copy packed states back. Call this before reading the players or their counters."""
        self._packer.restore()


def _estimate_work(player_count: int, layout: Layout, round_count: int) -> int:
    work_per_round = min(player_count, _MAX_COUNTED_PLAYERS) * layout.block_count
    return min(work_per_round, _MAX_COUNTED_WORK_PER_ROUND) * round_count
