"""Pack similar players of a single replica into the lanes of one block.

One replica uses one lane. Players that run the same kernels on states of the same shape can use
the others: their states are copied into one wide state, and copied back when the run ends.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from ftql_compiler.fields import FieldKind, Storage
from ftql_compiler.state import ConstantIntArray, Layout, Rows, Scratch, State
from ftql_compiler.steps import Kernel, Step, bind_kernel


@dataclass(frozen=True)
class PipelineStage:
    """Some of a player's steps, with all the rows that they share with steps outside the player."""

    steps: Sequence[Step]
    reads: Sequence[Rows] = ()
    writes: Sequence[Rows] = ()


class _RowsLocation(NamedTuple):
    buffer_index: int  # into `_PlayerPipeline.buffers`
    start: int
    row_count: int


class _PlayerPipeline:
    """One player's stages, with their states and buffers in order of first use."""

    def __init__(self, stages: Sequence[PipelineStage]) -> None:
        self.stages = stages
        steps = [step for stage in stages for step in stage.steps]
        self.states = list(dict.fromkeys(step.state for step in steps))
        shared = [rows for stage in stages for rows in (*stage.reads, *stage.writes)]
        self.buffers = list(shared)  # `locate_rows` appends the player's private allocations
        self._shared_indices = {
            (id(rows.base_array), rows.start): index for index, rows in enumerate(shared)
        }
        self._private_indices: dict[int, int] = {}
        self.shape = (
            *(id(rows.base_array) for rows in shared),
            *(
                (step.kernel, step.state.state_class, self.states.index(step.state))
                for step in steps
            ),
            *(
                self._get_field_shape(field.kind, value)
                for state in self.states
                for field, value in state.iter_fields()
            ),
        )

    def locate_rows(self, rows: Rows) -> _RowsLocation:
        """Find `rows` in `buffers`, adding its allocation if that is new."""
        allocation = id(rows.base_array)
        if (index := self._shared_indices.get((allocation, rows.start))) is not None:
            return _RowsLocation(index, 0, len(rows))
        if allocation not in self._private_indices:
            self._private_indices[allocation] = len(self.buffers)
            self.buffers.append(rows.get_base_rows())
        return _RowsLocation(self._private_indices[allocation], rows.start, len(rows))

    def _get_field_shape(self, kind: FieldKind, value: Any) -> Hashable:
        """The part of a field that must be equal for two players to share a block."""
        if kind.storage is Storage.LANES:
            return None
        if isinstance(value, Rows):
            return self.locate_rows(value) if kind.storage is Storage.ROWS else id(value)
        return np.asarray(value).tobytes()


class _TransferState(State):
    unpacked: Scratch
    packed: Scratch
    starts: ConstantIntArray  # by lane: the player's first row in `unpacked`
    lane_count: int
    row_count: int


def _gather_rows(state: _TransferState, start_round: int, round_count: int) -> None:
    for row in range(state.row_count):
        for lane in range(state.lane_count):
            state.packed[row * state.lane_count + lane] = state.unpacked[state.starts[lane] + row]


def _scatter_rows(state: _TransferState, start_round: int, round_count: int) -> None:
    for row in range(state.row_count):
        for lane in range(state.lane_count):
            state.unpacked[state.starts[lane] + row] = state.packed[row * state.lane_count + lane]


class _PackedBlock:
    """Players of one shape, one in each lane. Unused lanes repeat the last player."""

    def __init__(self, players: Sequence[_PlayerPipeline]) -> None:
        lane_count = 1 << (len(players) - 1).bit_length()
        players = [*players, *[players[-1]] * (lane_count - len(players))]
        self._first_player = players[0]
        self._layout = Layout(lane_count, lane_count)
        self._buffers_by_lane = list(zip(*(player.buffers for player in players), strict=True))
        self._packed_buffers = [self._pack_rows(by_lane) for by_lane in self._buffers_by_lane]
        self._states_by_lane = list(zip(*(player.states for player in players), strict=True))
        self._packed_states = {
            by_lane[0]: self._pack_states(by_lane) for by_lane in self._states_by_lane
        }
        self.stages = [self._build_steps(stage) for stage in self._first_player.stages]

    def restore(self) -> None:
        """Copy each lane back to its player's buffers and states."""
        for packed, buffers in zip(self._packed_buffers, self._buffers_by_lane, strict=True):
            for lane, rows in enumerate(buffers):
                rows.array[..., 0] = packed.array[..., lane]
        for states in self._states_by_lane:
            for field, values in self._packed_states[states[0]].iter_fields():
                if field.kind.storage is Storage.LANES:
                    for state, value in zip(states, values, strict=True):
                        state.set(field.name, value)
                elif field.kind.is_mutable:
                    for state in states:
                        state.set(field.name, values[0])

    def _pack_rows(self, by_lane: Sequence[Rows]) -> Rows:
        packed = self._layout.allocate_rows(len(by_lane[0]))
        packed.array[:] = np.concatenate([rows.array for rows in by_lane], axis=2)
        return packed

    def _pack_states(self, by_lane: Sequence[State]) -> State:
        packed = object.__new__(type(by_lane[0]))  # a subclass may have its own constructor
        State.__init__(packed, self._layout)
        for field, value in by_lane[0].iter_fields():
            if field.kind.storage is Storage.LANES:
                packed.set(
                    field.name, np.concatenate([state.read(field.name) for state in by_lane])
                )
            elif field.kind.storage is Storage.ROWS and isinstance(value, Rows):
                index, start, count = self._first_player.locate_rows(value)
                packed.set(field.name, self._packed_buffers[index].slice(start, count))
            elif field.kind.is_mutable or hasattr(by_lane[0], field.name):
                packed.set(field.name, value)
        return packed

    def _build_steps(self, stage: PipelineStage) -> list[Step]:
        return [
            *(self._build_transfer(_gather_rows, rows) for rows in stage.reads if len(rows)),
            *(bind_kernel(step.kernel, self._packed_states[step.state]) for step in stage.steps),
            *(self._build_transfer(_scatter_rows, rows) for rows in stage.writes if len(rows)),
        ]

    def _build_transfer(self, kernel: Kernel, rows: Rows) -> Step:
        index, _, row_count = self._first_player.locate_rows(rows)
        state = _TransferState(
            Layout(),
            unpacked=rows.get_base_rows(),
            packed=self._packed_buffers[index],
            starts=np.array([lane_rows.start for lane_rows in self._buffers_by_lane[index]]),
            lane_count=self._layout.lane_count,
            row_count=row_count,
        )
        return bind_kernel(kernel, state)


class PlayerPacker:
    """Packs `players`, each a sequence of stages, into blocks of at most `lane_count` lanes.

    `stages[i][j]` holds the steps of stage j for the i-th packed block or unpacked player.
    A `lane_count` of 1 packs nothing.
    """

    def __init__(self, players: Sequence[Sequence[PipelineStage]], lane_count: int) -> None:
        self._blocks: list[_PackedBlock] = []
        unpacked_players = players
        if lane_count > 1:
            by_shape = defaultdict(list)
            for pipeline in map(_PlayerPipeline, players):
                by_shape[pipeline.shape].append(pipeline)
            groups = [
                group
                for pipelines in by_shape.values()
                for group in batched(pipelines, lane_count, strict=False)
            ]
            self._blocks = [_PackedBlock(group) for group in groups if len(group) > 1]
            unpacked_players = [group[0].stages for group in groups if len(group) == 1]
        self.stages: list[Sequence[Sequence[Step]]] = [
            *(block.stages for block in self._blocks),
            *([stage.steps for stage in stages] for stages in unpacked_players),
        ]

    def restore(self) -> None:
        """Update the players' own states, which are stale while they are packed."""
        for block in self._blocks:
            block.restore()
