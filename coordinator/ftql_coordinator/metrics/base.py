"""The interface of a metric collector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ftql_compiler.program import Kernel, Step, bind_kernel
from ftql_compiler.state import BlockIntArray, IntArray, Layout, Rows, State
from ftql_coordinator.environments.base import Environment


@dataclass(frozen=True)
class MetricInputs:
    """What a collector may read.

    Attributes:
        action_counts: The number of actions of each player.
        actions: The frame's actions, as [player, round].
        frame_buffer: All actions of the frame, followed by all its codes.
        round_count: The length of the run.
        event_rounds: The completed rounds at which a player joins or leaves, or the game changes.
        sent_bits: Running sums of the payload bits sent, unless their rate is constant.
        active_players: As in `EnvironmentInputs`.
    """

    environment: Environment
    action_counts: list[int]
    actions: Rows
    frame_buffer: Rows
    batch_size: int
    round_count: int
    event_rounds: tuple[int, ...] = ()
    sent_bits: Rows | None = None
    active_players: BlockIntArray | None = None

    @property
    def layout(self) -> Layout:
        return self.actions.layout

    @property
    def player_count(self) -> int:
        return len(self.action_counts)

    @cached_property
    def action_offsets(self) -> IntArray:
        """[player + 1]: each player's first action among all players' actions."""
        return np.cumsum([0, *self.action_counts])

    def bind_variant(self, state: State, dense_kernel: Kernel, sparse_kernel: Kernel) -> Step:
        """Bind the kernel for all players, or else the one that reads `state.active_players`."""
        if self.active_players is None:
            return bind_kernel(dense_kernel, state)
        state.set("active_players", self.active_players)
        return bind_kernel(sparse_kernel, state)


class Collector:
    """Accumulates one metric. Its `step` runs at the end of each frame, and changes no play."""

    step: Step
