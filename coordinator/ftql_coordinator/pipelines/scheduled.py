"""The feedback pipeline of scheduled play, where each player has its own clock and frames.

A `Calendar` says whose frames start and end in each global round. A player's steps are those of
`LockstepPipeline`, and run once a frame on its own clock. The environment and the collectors run
once in every global round.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ftql_compiler.program import Step
from ftql_compiler.state import ByteArray, IntArray, Layout, Rows
from ftql_compiler.step_groups import bind_step_groups
from ftql_coordinator.environments.base import (
    INACTIVE,
    EnvironmentConfig,
    EnvironmentInputs,
    PayoffBuffer,
)
from ftql_coordinator.environments.factory import create_environment
from ftql_coordinator.metrics.base import MetricInputs
from ftql_coordinator.metrics.checkpoint_plan import list_event_rounds
from ftql_coordinator.metrics.collection import Metrics
from ftql_coordinator.metrics.digest import ScheduledDigestCollector
from ftql_coordinator.pipelines.base import FeedbackPipeline
from ftql_coordinator.pipelines.dispatcher import (
    build_action_steps,
    build_payoff_steps,
    build_presence_step,
)
from ftql_coordinator.pipelines.message_counter import MessageCounter
from ftql_coordinator.pipelines.observation import Observation
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import InputError
from ftql_protocol.quantizers.codec import Encoder
from ftql_protocol.quantizers.width_check import build_width_check_steps
from ftql_protocol.quantizers.windows import WindowEncoder
from ftql_protocol.scheduled.activity import select_layout
from ftql_protocol.scheduled.calendar import Calendar
from ftql_protocol.user_classes import synchronize_blocks


def check_scheduled_play(config: EnvironmentConfig, player_configs: Sequence[PlayerConfig]) -> None:
    """Raise InputError for the settings that need every player to act in the same frames."""
    if any(player.feedback == "mixed" for player in player_configs):
        raise InputError(
            "mixed feedback needs every player's strategy in every frame, which `activity`,"
            " absences, windows and a `quantizer` class do not provide: use `feedback=vector`",
            parameter="feedback",
        )
    has_inactive_players = any(player.can_be_inactive for player in player_configs)
    if config.population > 1 and config.game.accepts_inactive_players and has_inactive_players:
        raise InputError(
            "a `population` of devices that sleep or leave has incomplete matches: remove it,"
            " and give the game more devices",
            parameter="population",
        )


class ScheduledPipeline(FeedbackPipeline):
    """Its steps run once a global round, in a program with a `batch_size` of 1.

    They read a player's actions in `buffers` during its frame, and write its codes there in the
    frame's last round.

    Args:
        config: The game, noise and measures.
        player_configs: Every player's configuration, in player order. None has mixed feedback.
        presence: [player, replica], 0 throughout a frame that the player misses. It is then
            inactive and is sent nothing, but its own clock advances.
        has_remote_agents: Whether the agents decode in other processes. The codes of a user's
            quantizer are then also decoded here, which verifies their widths.

    Attributes:
        message_counters: [player], what it sent and was sent.
    """

    def __init__(
        self,
        config: EnvironmentConfig,
        player_configs: Sequence[PlayerConfig],
        presence: ByteArray | None = None,
        *,
        has_remote_agents: bool = False,
    ) -> None:
        self._has_remote_agents = has_remote_agents
        super().__init__()
        check_scheduled_play(config, player_configs)
        self.layout = layout = select_layout(player_configs)
        self.calendar = calendar = Calendar(player_configs, layout)
        common = player_configs[0]  # for the fields that are equal among players
        has_inactive_players = presence is not None or any(
            player.can_be_inactive for player in player_configs
        )
        inputs = EnvironmentInputs(
            actions=layout.allocate_rows(len(player_configs), INACTIVE),
            strategies=layout.allocate_rows(0),
            batch_size=1,
            seed=common.seed,
            active_players=calendar.active_players if has_inactive_players else None,
        )
        self.environment = create_environment(config, inputs, player_configs)
        frames = _FrameRows(player_configs, layout)
        self._publish_step, self._clear_step = build_action_steps(
            calendar, frames.buffer, frames.action_starts, inputs.actions
        )
        self._payoff_steps = build_payoff_steps(
            calendar,
            [self.environment.request_feedback_payoffs(player) for player in player_configs],
            [player.codes_per_round for player in player_configs],
            PayoffBuffer(frames.payoffs, 0, frames.payoff_starts),
        )

        self.message_counters: list[MessageCounter] = []
        self._sent_bits = layout.allocate_rows(1)
        self._feedback_groups = [
            self._add_player(config, player, frames) for player in player_configs
        ]

        self._missed_rounds = np.zeros((layout.block_count, len(player_configs)), np.int64)
        self._presence_steps = self._build_presence_steps(presence)
        metric_inputs = MetricInputs(
            environment=self.environment,
            action_counts=config.action_counts,
            actions=inputs.actions,
            frame_buffer=frames.buffer,
            batch_size=1,
            round_count=common.round_count,
            event_rounds=list_event_rounds(player_configs, config.timeline.event_rounds),
            sent_bits=self._sent_bits,
            active_players=inputs.active_players,
        )
        digest = ScheduledDigestCollector(
            metric_inputs, player_configs, calendar, frames.code_starts
        )
        self.metrics = Metrics(config, metric_inputs, digest)
        self._environment_steps = self.environment.build_steps()

    @property
    def steps(self) -> list[Step]:
        return self.order_steps()

    def order_steps(
        self, *, action_steps: Sequence[Step] = (), update_steps: Sequence[Step] = ()
    ) -> list[Step]:
        """Return the steps of one global round, in order.

        Args:
            action_steps: Choose the actions of the calendar's `starting_frames`.
            update_steps: Learn from the codes of the calendar's `ending_frames`.
        """
        return [
            self.metrics.checkpoints.step,
            self.calendar.step,
            *action_steps,
            *self._presence_steps,
            self._publish_step,
            *self._environment_steps,
            *self._payoff_steps,
            bind_step_groups(self._feedback_groups, self.calendar.ending_frames),
            *update_steps,
            *(collector.step for collector in self.metrics.collectors),
            self._clear_step,
        ]

    def get_missed_rounds(self) -> list[int]:
        """Return [player]: the most active rounds that it missed in any replica."""
        missed_rounds: list[int] = self._missed_rounds.max(axis=0).tolist()
        return missed_rounds

    def _add_player(
        self, config: EnvironmentConfig, player: PlayerConfig, frames: _FrameRows
    ) -> list[Step]:
        """Return the steps that run at the end of each of the player's frames."""
        buffers = frames.slice_buffers(player)
        payoffs = PayoffBuffer(frames.payoffs, player.codes_per_round, frames.payoff_starts)
        observation = Observation(player, payoffs, config.get_noise(player.player))
        encoder: Encoder | WindowEncoder
        if player.uses_windows:
            encoder = WindowEncoder(player, buffers, observation.noisy_payoffs)
        else:
            encoder = Encoder(player, buffers, observation.noisy_payoffs, config.custom_quantizers)
        counter = MessageCounter(player, encoder.buffers, self._sent_bits)
        self._register_player(observation, encoder)
        self.message_counters.append(counter)
        steps = [
            *encoder.rollback_steps,
            observation.step,
            *encoder.width_steps,
            *encoder.steps,
            counter.step,
        ]
        if self._has_remote_agents:
            steps += build_width_check_steps(player, buffers, config.custom_quantizers)
        return synchronize_blocks(player, steps)

    def _build_presence_steps(self, presence: ByteArray | None) -> list[Step]:
        if presence is None:
            return []
        calendar = self.calendar
        missed_frames = np.zeros_like(self._missed_rounds)
        return [
            build_presence_step(
                self.layout, presence, calendar.active_players, self._missed_rounds
            ),
            build_presence_step(self.layout, presence, calendar.ending_frames, missed_frames),
        ]


class _FrameRows:
    """All players' frames in shared rows, so that one kernel can reach any of them.

    Attributes:
        buffer: Every player's actions, followed by every player's codes.
        payoffs: Every player's payoffs before noise.
        action_starts: [player + 1], its first row in `buffer`. The other starts are likewise.
    """

    def __init__(self, player_configs: Sequence[PlayerConfig], layout: Layout) -> None:
        self.action_starts: IntArray = np.cumsum(
            [0, *(config.batch_size for config in player_configs)]
        )
        self.code_starts: IntArray = np.cumsum(
            [self.action_starts[-1], *(config.code_row_count for config in player_configs)]
        )
        self.payoff_starts: IntArray = np.cumsum(
            [0, *(config.batch_size * config.codes_per_round for config in player_configs)]
        )
        self.buffer: Rows = layout.allocate_rows(self.code_starts[-1])
        self.payoffs: Rows = layout.allocate_rows(self.payoff_starts[-1])

    def slice_buffers(self, config: PlayerConfig) -> FrameBuffers:
        """Return a player's buffers, whose actions and codes are views of `buffer`."""
        return replace(
            FrameBuffers.from_config(config, self.buffer.layout),
            actions=self.buffer.slice(self.action_starts[config.player], config.batch_size),
            codes=self.buffer.slice(self.code_starts[config.player], config.code_row_count),
        )
