"""The rounds in which frames start or end under scheduled play, read ahead from a calendar."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ftql_compiler.program import Program
from ftql_compiler.state import BlockIntArray, Layout
from ftql_compiler.step_groups import read_requests
from ftql_protocol.config import PlayerConfig
from ftql_protocol.scheduled.calendar import Calendar


class Frame(NamedTuple):
    """A frame of one block of a player's replicas. `start_round` is on the player's own clock."""

    block: int
    start_round: int
    round_count: int


class FrameBoundary(NamedTuple):
    """The frames that start, or else those that end, in the global round `round_index`.

    Attributes:
        frames: By the player's index in the calendar's configs, in order of block.
    """

    round_index: int
    is_start: bool
    frames: dict[int, list[Frame]]


def iter_boundaries(configs: Sequence[PlayerConfig], layout: Layout) -> Iterator[FrameBoundary]:
    """Yield every boundary of a run in order. In one round, the starts precede the ends."""
    calendar = Calendar(configs, layout)
    program = Program([calendar.step], 1)
    while (round_index := calendar.get_next_round()) < configs[0].round_count:
        program.run(round_index, 1)
        if starting_frames := _read_frames(calendar.starting_frames):
            yield FrameBoundary(round_index, True, starting_frames)
        if ending_frames := _read_frames(calendar.ending_frames):
            yield FrameBoundary(round_index, False, ending_frames)


def _read_frames(requests: BlockIntArray) -> dict[int, list[Frame]]:
    frames: dict[int, list[Frame]] = {}
    for block in np.nonzero(requests[:, 0])[0].tolist():
        for player, start_round, round_count in read_requests(requests, block).tolist():
            frames.setdefault(player, []).append(Frame(block, start_round, round_count))
    return frames
