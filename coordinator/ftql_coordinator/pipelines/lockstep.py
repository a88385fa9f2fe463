"""The feedback pipeline of lockstep play, where all players share every frame."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ftql_compiler.optimizer import PipelineStage
from ftql_compiler.program import Step, bind_kernel, interleave_steps
from ftql_compiler.state import ByteArray, Layout, Rows, State
from ftql_coordinator.environments.base import (
    EnvironmentConfig,
    EnvironmentInputs,
)
from ftql_coordinator.environments.factory import create_environment
from ftql_coordinator.metrics.base import MetricInputs
from ftql_coordinator.metrics.checkpoint_plan import list_event_rounds
from ftql_coordinator.metrics.collection import Metrics
from ftql_coordinator.metrics.digest import DigestCollector
from ftql_coordinator.pipelines.base import FeedbackPipeline
from ftql_coordinator.pipelines.observation import Observation
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import PlayerConfig
from ftql_protocol.quantizers.codec import Encoder


class _ActionHoldState(State):
    presence_flag: ByteArray
    actions: Rows
    batch_size: int


def _repeat_last_action(state: _ActionHoldState, start_round: int, round_count: int) -> None:
    if not state.presence_flag[0]:
        for round_offset in range(state.batch_size - 1):
            state.actions[round_offset] = state.actions[state.batch_size - 1]


class LockstepPipeline(FeedbackPipeline):
    """Its steps run once a frame.

    Args:
        config: The game, noise and measures.
        player_configs: Every player's configuration, in player order.
        presence_flags: For each player, an array whose first byte is 0 in a frame that it misses.
            Its last action is then repeated, and nothing is encoded for it.
        layout: How replicas are divided into blocks; by default, the widest that suits them.

    Attributes:
        feedback_stages: [player], its steps from true payoffs to codes.
    """

    def __init__(
        self,
        config: EnvironmentConfig,
        player_configs: Sequence[PlayerConfig],
        presence_flags: Sequence[ByteArray] | None = None,
        layout: Layout | None = None,
    ) -> None:
        super().__init__()
        common = player_configs[0]  # for the fields that are equal among players
        self._round_count = common.round_count
        self._custom_quantizers = config.custom_quantizers
        layout = layout or Layout.from_replica_count(common.replica_count)
        action_counts = config.action_counts
        player_count = len(player_configs)
        code_count = sum(player.codes_per_round for player in player_configs)
        frame_buffer = layout.allocate_rows(common.batch_size * (player_count + code_count))
        inputs = EnvironmentInputs(
            actions=frame_buffer.slice(0, player_count * common.batch_size),
            strategies=layout.allocate_rows(sum(action_counts) if common.reports_strategy else 0),
            batch_size=common.batch_size,
            seed=common.seed,
        )
        self.environment = create_environment(config, inputs, player_configs)

        self.feedback_stages: list[PipelineStage] = []
        self._hold_steps: list[Step] = []
        player_buffers = _slice_frame_buffer(player_configs, frame_buffer, inputs)
        for player_config, buffers in zip(player_configs, player_buffers, strict=True):
            payoffs = self.environment.request_feedback_payoffs(player_config)
            noise = config.get_noise(player_config.player)
            observation = Observation(player_config, payoffs, noise)
            presence_flag = presence_flags[player_config.player] if presence_flags else None
            self._add_player(player_config, buffers, observation, presence_flag)

        metric_inputs = MetricInputs(
            environment=self.environment,
            action_counts=action_counts,
            actions=inputs.actions,
            frame_buffer=frame_buffer,
            batch_size=common.batch_size,
            round_count=common.round_count,
            event_rounds=list_event_rounds(player_configs, config.timeline.event_rounds),
        )
        self.metrics = Metrics(config, metric_inputs, DigestCollector(metric_inputs))
        self._environment_steps = self.environment.build_steps()

    @property
    def steps(self) -> list[Step]:
        return self.order_steps(feedback_steps=[stage.steps for stage in self.feedback_stages])

    def order_steps(
        self,
        *,
        action_steps: Iterable[Sequence[Step]] = (),
        feedback_steps: Iterable[Sequence[Step]],
        update_steps: Iterable[Sequence[Step]] = (),
    ) -> list[Step]:
        """Return the steps of one frame, in order.

        Args:
            action_steps: For each local player, or block of players, the steps that choose actions.
            feedback_steps: Likewise, the steps of `feedback_stages`.
            update_steps: Likewise, the steps that decode the codes and learn from them.
        """
        return [
            self.metrics.checkpoints.step,
            *interleave_steps(action_steps),
            *self._hold_steps,
            *self._environment_steps,
            *interleave_steps(feedback_steps),
            *interleave_steps(update_steps),
            # Last, since the next frame does not depend on them.
            *(collector.step for collector in self.metrics.collectors),
        ]

    def get_missed_rounds(self) -> list[int]:
        return [
            self._round_count - int(observation.get_sent_rounds()[0])
            for observation in self.observations
        ]

    def _add_player(
        self,
        config: PlayerConfig,
        buffers: FrameBuffers,
        observation: Observation,
        presence_flag: ByteArray | None,
    ) -> None:
        encoder = Encoder(config, buffers, observation.noisy_payoffs, self._custom_quantizers)
        steps = [*encoder.rollback_steps, observation.step, *encoder.steps]
        if presence_flag is not None:
            steps = [step.with_enable_flag(presence_flag) for step in steps]
        if presence_flag is not None and config.batch_size > 1:  # a single action repeats itself
            hold_state = _ActionHoldState(
                buffers.actions.layout,
                presence_flag=presence_flag,
                actions=buffers.actions,
                batch_size=config.batch_size,
            )
            self._hold_steps.append(bind_kernel(_repeat_last_action, hold_state))
        self._register_player(observation, encoder)
        self.feedback_stages.append(
            PipelineStage(steps, reads=[observation.true_payoffs], writes=[buffers.codes])
        )


def _slice_frame_buffer(
    player_configs: Sequence[PlayerConfig], frame_buffer: Rows, inputs: EnvironmentInputs
) -> list[FrameBuffers]:
    """Return each player's buffers, as views of the rows that all players share."""
    batch_size = inputs.batch_size
    code_counts = [batch_size * config.codes_per_round for config in player_configs]
    code_offsets = np.cumsum([len(inputs.actions), *code_counts])
    strategy_offsets = np.cumsum([0, *(config.action_count for config in player_configs)])
    return [
        replace(
            FrameBuffers.from_config(config, frame_buffer.layout),
            actions=inputs.actions.slice(player * batch_size, batch_size),
            strategy=inputs.strategies.slice(strategy_offsets[player], config.action_count),
            codes=frame_buffer.slice(code_offsets[player], code_counts[player]),
        )
        for player, config in enumerate(player_configs)
    ]
