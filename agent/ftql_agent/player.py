"""One player from codes to actions: link model, decoder and policy, as steps of a program."""

from collections.abc import Mapping

import numpy as np

from ftql_agent.learners.base import Learner
from ftql_agent.learners.registry import get_learner
from ftql_agent.policy import PolicyContext
from ftql_agent.sampling import sample_actions, write_uplink_strategy
from ftql_agent.schedules import Schedule, ScheduleFactory
from ftql_compiler.primitives import unlikely
from ftql_compiler.program import Program, bind_kernel
from ftql_compiler.state import DynamicRows, FloatArray, IntArray, Layout, MutableInt, Rows, State
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import InputError
from ftql_protocol.link_model import build_delivery_step, build_link_steps
from ftql_protocol.quantizers.codec import Decoder
from ftql_protocol.quantizers.windows import WindowDecoder

_END_OF_SNAPSHOTS = -1  # never equals a round count


class _SnapshotState(State):
    snapshot_rounds: IntArray
    snapshot_count: MutableInt
    action_count: int
    weights: Rows
    snapshots: DynamicRows  # by snapshot, then by action


def _record_snapshot(state: _SnapshotState, start_round: int, round_count: int) -> None:
    if unlikely(start_round + round_count == state.snapshot_rounds[state.snapshot_count]):
        first_row = state.snapshot_count * state.action_count
        for action in range(state.action_count):
            state.snapshots[first_row + action] = state.weights[action]
        state.snapshot_count += 1


class Player:
    """The agent's steps for one player. They do no I/O.

    Args:
        config: The player's configuration.
        buffers: The player's frame buffers.
        custom_learners: The descriptors of the users' classes that this process may run.
        schedule_factory: Players share a Schedule if this is `functools.cache(Schedule)`.
        custom_quantizers: The users' quantizer classes that this process may run.

    Attributes:
        schedule: Its `steps` must run first in each frame.
        action_steps: Write the actions, and the strategy if it is reported, to `buffers`.
        delivered: With real losses, 0 in the rounds of the frame whose codes did not arrive.
        update_steps: Learn from the codes in `buffers`.
        snapshot_steps: Record the strategy at the snapshot rounds. They run last in each frame.
    """

    def __init__(
        self,
        config: PlayerConfig,
        buffers: FrameBuffers,
        custom_learners: Mapping[str, Learner] | None = None,
        schedule_factory: ScheduleFactory = Schedule,
        custom_quantizers: Mapping[str, type] | None = None,
    ) -> None:
        self.config = config
        link_steps, buffers = build_link_steps(config, buffers)
        self.delivered = buffers.received.layout.allocate_rows(len(buffers.received), 1.0)
        if config.link.has_real_losses:
            link_steps.append(build_delivery_step(config, self.delivered, buffers.received))
        self.decoder: Decoder | WindowDecoder
        if config.uses_windows:
            self.decoder = WindowDecoder(config, buffers)
            sample_counts = self.decoder.sample_counts
        else:
            self.decoder = Decoder(config, buffers, custom_quantizers)
            sample_counts = None
            buffers = self.decoder.buffers
        payoffs = self.decoder.payoffs
        context = PolicyContext(config, buffers, payoffs, schedule_factory, sample_counts)
        learner = get_learner(config.learner.name, custom_learners)
        if config.uses_windows and not learner.supports_windows(config.learner.params):
            raise InputError(f"{learner.name} cannot learn from windows", parameter="learner")
        policy = learner.build_policy(context)
        self._reported_weights = policy.reported_weights or policy.state.weights
        self.schedule = policy.schedule
        self.action_steps = [bind_kernel(policy.action_kernel or sample_actions, policy.state)]
        if config.reports_strategy:
            uplink_kernel = policy.uplink_kernel or write_uplink_strategy
            self.action_steps.append(bind_kernel(uplink_kernel, policy.state))
        self.update_steps = [*link_steps, *self.decoder.steps, *policy.update_steps]

        tracked_layout = Layout(config.tracked_replica_count, context.layout.lane_count)
        self._snapshots = tracked_layout.allocate_rows(
            len(config.snapshot_rounds) * config.action_count
        )
        self.snapshot_steps = []
        if config.tracked_replica_count:
            snapshot_state = _SnapshotState(
                tracked_layout,
                snapshot_rounds=np.array([*config.snapshot_rounds, _END_OF_SNAPSHOTS]),
                action_count=config.action_count,
                weights=self._reported_weights,
                snapshots=self._snapshots,
            )
            self.snapshot_steps.append(bind_kernel(_record_snapshot, snapshot_state))
        initial_step = bind_kernel(policy.initial_kernel, policy.state)
        Program([initial_step, *self.snapshot_steps], 0).run(0, 0)

    def get_strategy(self) -> FloatArray:
        """Return the current strategy, with shape (replica_count, action_count)."""
        return _normalize_weights(self._reported_weights.read())

    def get_snapshots(self) -> FloatArray:
        """Return the recorded strategies, with shape (tracked replicas, snapshots, actions)."""
        config = self.config
        shape = (config.tracked_replica_count, len(config.snapshot_rounds), config.action_count)
        return _normalize_weights(self._snapshots.read().reshape(shape))


def _normalize_weights(weights: FloatArray) -> FloatArray:
    probabilities: FloatArray = weights / weights.sum(axis=-1, keepdims=True)
    return probabilities
