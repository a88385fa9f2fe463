"""The calendar of scheduled play: who is active in a round, and whose frames start or end in it.

A player's own clock counts its active rounds, and its frames partition that clock. The simulator,
the coordinator and the agent each run a `Calendar`, so no message has to say who is active.
"""

from collections.abc import Sequence

import numpy as np

from ftql_compiler.primitives import inline, to_integer
from ftql_compiler.program import Program, Step, bind_kernel
from ftql_compiler.state import BlockIntArray, Layout
from ftql_compiler.step_groups import REQUEST_SIZE, allocate_requests, append_request
from ftql_protocol.config import PlayerConfig
from ftql_protocol.quantizers.windows import compute_window_end, plan_windows
from ftql_protocol.scheduled.activity import (
    ActivityState,
    count_active_rounds,
    draw_next_active_round,
)

_END_OF_BUCKET = -1

# The columns of `_CalendarState.clocks`. Only _NEXT_ROUND is a global round.
_NEXT_ROUND = 0
_NEXT_IN_BUCKET = 1
_OWN_ROUND = 2
_FRAME_START = 3
_FRAME_END = 4
_BATCH_SIZE = 5
_ACTIVE_ROUND_COUNT = 6
_WINDOW_COUNT = 7  # 0 for a player whose frames are batches
_WINDOW_NUMBER = 8
_MESSAGE_INTERVAL = 9
_COLUMN_COUNT = 10


class _CalendarState(ActivityState):
    clocks: BlockIntArray  # [player, column]
    # A calendar queue: bucket b is a linked list of the players whose next round, masked, is b.
    buckets: BlockIntArray
    bucket_mask: int
    active_players: BlockIntArray
    starting_frames: BlockIntArray
    ending_frames: BlockIntArray


@inline
def _enqueue_player(state: _CalendarState, player: int) -> None:
    row = player * _COLUMN_COUNT
    bucket = state.clocks[row + _NEXT_ROUND] & state.bucket_mask
    state.clocks[row + _NEXT_IN_BUCKET] = state.buckets[bucket]
    state.buckets[bucket] = player


def _enqueue_all_players(state: _CalendarState, start_round: int, round_count: int) -> None:
    for player in range(state.player_count):
        next_round = draw_next_active_round(state, player, 0)
        state.clocks[player * _COLUMN_COUNT + _NEXT_ROUND] = next_round
        _enqueue_player(state, player)


@inline
def _start_frame(state: _CalendarState, player: int) -> None:
    clocks = state.clocks
    row = player * _COLUMN_COUNT
    frame_start = clocks[row + _OWN_ROUND]
    if not clocks[row + _WINDOW_COUNT]:
        frame_end = frame_start + clocks[row + _BATCH_SIZE]
        if frame_end > clocks[row + _ACTIVE_ROUND_COUNT]:
            frame_end = clocks[row + _ACTIVE_ROUND_COUNT]
    else:
        clocks[row + _WINDOW_NUMBER] += 1
        window_end = compute_window_end(
            float(clocks[row + _WINDOW_NUMBER]),
            float(clocks[row + _WINDOW_COUNT]),
            float(clocks[row + _ACTIVE_ROUND_COUNT]),
            float(clocks[row + _MESSAGE_INTERVAL]),
        )
        frame_end = to_integer(window_end)
    clocks[row + _FRAME_START] = frame_start
    clocks[row + _FRAME_END] = frame_end
    append_request(state.starting_frames, player, frame_start, frame_end - frame_start)


@inline
def _advance_clock(state: _CalendarState, player: int) -> None:
    clocks = state.clocks
    row = player * _COLUMN_COUNT
    own_round = clocks[row + _OWN_ROUND]
    if own_round == clocks[row + _FRAME_END]:
        _start_frame(state, player)
    frame_start = clocks[row + _FRAME_START]
    append_request(state.active_players, player, own_round, own_round - frame_start)
    clocks[row + _OWN_ROUND] = own_round + 1
    if own_round + 1 == clocks[row + _FRAME_END]:
        append_request(state.ending_frames, player, frame_start, own_round + 1 - frame_start)


def _open_round(state: _CalendarState, start_round: int, round_count: int) -> None:
    state.active_players[0] = 0
    state.starting_frames[0] = 0
    state.ending_frames[0] = 0
    player = state.buckets[start_round & state.bucket_mask]
    state.buckets[start_round & state.bucket_mask] = _END_OF_BUCKET
    while player != _END_OF_BUCKET:
        row = player * _COLUMN_COUNT
        next_player = state.clocks[row + _NEXT_IN_BUCKET]
        if state.clocks[row + _NEXT_ROUND] == start_round:
            _advance_clock(state, player)
            state.clocks[row + _NEXT_ROUND] = draw_next_active_round(state, player, start_round + 1)
        _enqueue_player(state, player)
        player = next_player


@inline
def get_player(entries: BlockIntArray, index: int) -> int:
    """In a kernel, return the player of entry `index` of one of a Calendar's lists."""
    return int(entries[1 + index * REQUEST_SIZE])


@inline
def get_own_round(entries: BlockIntArray, index: int) -> int:
    """In a kernel, return an entry's round on the player's own clock: the current or the first."""
    return int(entries[2 + index * REQUEST_SIZE])


@inline
def get_frame_rounds(entries: BlockIntArray, index: int) -> int:
    """In a kernel, return an active player's offset in its frame, or a frame's length."""
    return int(entries[3 + index * REQUEST_SIZE])


class Calendar:
    """Lists the active players and the frame boundaries of one round, for each block of replicas.

    Each list holds, for each block, a count and then that many entries of three integers, in no
    particular order. A player is identified by its index in `configs`. The two lists of frames are
    requests for `bind_step_groups`.

    Args:
        configs: The players of one run, or some of them.
        layout: From `select_layout`, for these players or for more.

    Attributes:
        step: Fills the lists for the global round `start_round`. It must run in a program with a
            `batch_size` of 1, in round order, and may skip only rounds before `get_next_round()`.
        active_players: Entries of (player, own round, offset in the current frame).
        starting_frames: Entries of (player, the frame's first own round, its length).
        ending_frames: The same, for the frames of which this is the last round.
    """

    def __init__(self, configs: Sequence[PlayerConfig], layout: Layout) -> None:
        self.layout = layout
        block_count = layout.block_count
        player_count = len(configs)
        self.active_players = allocate_requests(block_count, player_count)
        self.starting_frames = allocate_requests(block_count, player_count)
        self.ending_frames = allocate_requests(block_count, player_count)
        self._clocks = np.zeros((block_count, player_count, _COLUMN_COUNT), np.int64)
        self._plan_frames(configs)
        bucket_count = 1 << (player_count - 1).bit_length()
        state = _CalendarState(
            Layout(block_count),
            clocks=self._clocks,
            buckets=np.full((block_count, bucket_count), _END_OF_BUCKET, np.int64),
            bucket_mask=bucket_count - 1,
            active_players=self.active_players,
            starting_frames=self.starting_frames,
            ending_frames=self.ending_frames,
        )
        state.initialize(configs)
        Program([bind_kernel(_enqueue_all_players, state)], 1).run(0, 1)
        self.step: Step = bind_kernel(_open_round, state)

    def get_next_round(self) -> int:
        """Return the next global round in which anyone is active, or else the run's length."""
        return int(self._clocks[:, :, _NEXT_ROUND].min())

    def _plan_frames(self, configs: Sequence[PlayerConfig]) -> None:
        """Fill the constant columns of the clocks."""
        clocks = self._clocks
        clocks[:, :, _BATCH_SIZE] = [config.batch_size for config in configs]
        clocks[:, :, _MESSAGE_INTERVAL] = [config.message_interval for config in configs]
        clocks[:, :, _ACTIVE_ROUND_COUNT] = configs[0].round_count
        if not any(config.batch_size > 1 or config.uses_windows for config in configs):
            return  # no frame depends on the number of active rounds, so they are not counted
        counts = count_active_rounds(configs)[:, :: self.layout.lane_count]
        clocks[:, :, _ACTIVE_ROUND_COUNT] = counts.T
        for player, config in enumerate(configs):
            if config.uses_windows:
                clocks[:, player, _WINDOW_COUNT] = plan_windows(
                    config, counts[player]
                ).window_counts
