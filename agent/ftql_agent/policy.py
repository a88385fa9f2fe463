"""A policy is a learner's state and steps for one player. This module holds what all share.

The notation is the paper's: scores Y, strategy X = Q(Y), sampling strategy X̂, step size γ and
exploration ε. X is stored as `weights` / `total_weight`, which saves a division per action.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ftql_agent.schedules import NO_EXPLORATION, UNIT_RATE, Schedule, ScheduleFactory
from ftql_compiler.primitives import Lanes, Words, inline
from ftql_compiler.program import Kernel, Step, bind_kernel
from ftql_compiler.state import Layout, Rows, Scratch, State
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import Exploration, PlayerConfig, Rate
from ftql_protocol.initial_strategies import compute_initial_strategies
from ftql_protocol.random_streams import Purpose, derive_stream_keys


class PolicyState(State):
    """The fields that every learner has. A learner's own state is a subclass."""

    action_count: int
    stream_key: Words  # for sampling actions
    exploration: Scratch  # ε of the current frame, at index 0
    actions: Rows  # by round of the frame
    received: Rows  # by round of the frame: 0 where the feedback was lost
    payoffs: Rows  # by round of the frame, then by action unless the feedback is bandit
    uplink_strategy: Rows  # by action
    weights: Rows  # by action
    cumulative_weights: Rows  # by action
    total_weight: Lanes


@inline
def accumulate_weights(state: PolicyState) -> None:
    """Recompute `cumulative_weights` and `total_weight` from `weights`."""
    weights = state.weights
    cumulative_weights = state.cumulative_weights
    total_weight = weights[0]
    cumulative_weights[0] = total_weight
    for action in range(1, state.action_count):
        total_weight += weights[action]
        cumulative_weights[action] = total_weight
    state.total_weight = total_weight


def update_cumulative_weights(state: PolicyState, start_round: int, round_count: int) -> None:
    """The kernel that follows a change of `weights` from Python."""
    accumulate_weights(state)


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What a learner builds for one player.

    A reconnecting agent replays `update_steps` only, so no other step may change what is learned.

    Attributes:
        initial_kernel: Runs once, with round_count=0, to complete the first round's strategy.
        update_steps: Learn from a frame's payoffs, and set the next frame's strategy.
        action_kernel: Fills `actions`, if that is not done by sampling from `weights`.
        uplink_kernel: Fills `uplink_strategy`, if that is not done by normalizing `weights`.
        reported_weights: The weights that results show as the strategy, if not `weights`.
    """

    state: PolicyState
    schedule: Schedule
    initial_kernel: Kernel = update_cumulative_weights
    update_steps: Sequence[Step] = ()
    action_kernel: Kernel | None = None
    uplink_kernel: Kernel | None = None
    reported_weights: Rows | None = None


@dataclass(frozen=True)
class PolicyContext:
    """What a learner builds its policy from.

    Attributes:
        payoffs: The decoder's output.
        schedule_factory: May return one Schedule to several players that have equal arguments.
        sample_counts: If feedback summarizes windows, one row per action with the number of
            rounds behind its mean. `payoffs` then has one row per action too.
    """

    config: PlayerConfig
    buffers: FrameBuffers
    payoffs: Rows
    schedule_factory: ScheduleFactory
    sample_counts: Rows | None = None

    @property
    def layout(self) -> Layout:
        """The layout of the player's replicas."""
        return self.payoffs.layout

    def allocate_action_rows(self, fill: float | Sequence[float] = 0.0) -> Rows:
        """Allocate one row per action, set to `fill`."""
        return self.layout.allocate_rows(self.config.action_count, fill)

    def build_schedule(
        self, rate: Rate = UNIT_RATE, explore: Exploration = NO_EXPLORATION
    ) -> Schedule:
        """Return the schedule of γₙ = rate[0]/n^rate[1] and εₙ = explore[0]/n^explore[1]."""
        return self.schedule_factory(rate, explore, self.layout, self.config.batch_size)

    def build_state[StateT: PolicyState](
        self, state_class: type[StateT], schedule: Schedule, **fields: Any
    ) -> StateT:
        """Instantiate `state_class` with the initial strategy, and with its own `fields`."""
        config = self.config
        weights = self.allocate_action_rows(1 / config.action_count)
        if (initial_strategies := compute_initial_strategies(config)) is not None:
            weights.write(initial_strategies)
        return state_class(
            self.layout,
            action_count=config.action_count,
            stream_key=derive_stream_keys(config.seed, Purpose.ACTION, config.player, self.layout),
            exploration=schedule.exploration,
            actions=self.buffers.actions,
            received=self.buffers.received,
            payoffs=self.payoffs,
            uplink_strategy=self.buffers.strategy,
            weights=weights,
            cumulative_weights=self.allocate_action_rows(),
            **fields,
        )


def bind_kernels(kernels: Sequence[Kernel], state: PolicyState) -> list[Step]:
    """Bind each of `kernels` to `state`."""
    return [bind_kernel(kernel, state) for kernel in kernels]
