"""The steps of the coordinator and of every player, for a simulation of scheduled play."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from ftql.config.experiment import Experiment
from ftql_agent.player import Player
from ftql_compiler.program import Program, Step, bind_kernel
from ftql_compiler.state import BlockIntArray, IntArray, Layout, MutableInt, State
from ftql_compiler.step_groups import allocate_requests, append_request, bind_step_groups
from ftql_coordinator.pipelines.scheduled import ScheduledPipeline


class _SnapshotRequestState(State):
    snapshot_rounds: IntArray  # the last one is the run's length
    snapshot_index: MutableInt
    requests: BlockIntArray


def _request_snapshot(state: _SnapshotRequestState, start_round: int, round_count: int) -> None:
    state.requests[0] = 0
    if start_round + 1 == state.snapshot_rounds[state.snapshot_index]:
        append_request(state.requests, 0, start_round, 1)
        state.snapshot_index += 1


class ScheduledSimulation:
    """The counterpart of `LockstepSimulation` for runs in which some player `is_scheduled`."""

    def __init__(self, experiment: Experiment) -> None:
        configs = experiment.player_configs
        custom_learners = experiment.learners.custom_learners
        self.feedback = ScheduledPipeline(experiment.environment_config, configs)
        custom_quantizers = experiment.custom_quantizers
        # An instance of a vectorized class needs all replicas to have completed the same steps.
        self._synchronizes_blocks = bool(custom_learners or custom_quantizers)
        self.is_compiled = self.feedback.environment.is_compiled and not self._synchronizes_blocks
        self._snapshot_rounds = configs[0].snapshot_rounds
        self.players = [
            Player(config, buffers, custom_learners, custom_quantizers=custom_quantizers)
            for config, buffers in zip(configs, self.feedback.buffers, strict=True)
        ]

    def build_programs(self, part_count: int) -> list[Program]:
        """Return up to `part_count` programs, which divide the replicas among them."""
        calendar = self.feedback.calendar
        action_groups = [[*player.schedule.steps, *player.action_steps] for player in self.players]
        update_groups = [player.update_steps for player in self.players]
        steps = self.feedback.order_steps(
            action_steps=self._bind_groups(action_groups, calendar.starting_frames),
            update_steps=self._bind_groups(update_groups, calendar.ending_frames),
        )
        steps += self._build_snapshot_steps()
        if self._synchronizes_blocks:
            return [Program(steps, 1)]
        return Program.split(steps, 1, calendar.layout.block_count, part_count)

    def unpack_players(self) -> None:
        """Do nothing: scheduled players are never packed."""

    def _bind_groups(self, groups: Sequence[Sequence[Step]], requests: BlockIntArray) -> list[Step]:
        if not self._synchronizes_blocks:
            return [bind_step_groups(groups, requests)]
        return [
            bind_step_groups([[step] if step else [] for step in stage], requests)
            for stage in zip_longest(*groups)
        ]

    def _build_snapshot_steps(self) -> list[Step]:
        """Snapshots follow global rounds, so they include the players that are inactive."""
        block_count = self.feedback.layout.block_count
        state = _SnapshotRequestState(
            Layout(block_count),
            snapshot_rounds=np.array([rounds for rounds in self._snapshot_rounds if rounds]),
            requests=allocate_requests(block_count, 1),
        )
        snapshot_steps = [step for player in self.players for step in player.snapshot_steps]
        return [
            bind_kernel(_request_snapshot, state),
            bind_step_groups([snapshot_steps], state.requests),
        ]
