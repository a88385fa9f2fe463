"""The rounds at which a run records its cumulative metrics, within a memory budget."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, log10

import numpy as np

from ftql_compiler.state import IntArray
from ftql_games.game import Game
from ftql_protocol.config import PlayerConfig

#: Recent play is the last 1 / RECENT_PLAY_DIVISOR of the rounds, rounded up.
RECENT_PLAY_DIVISOR = 10
TOTALS_PER_CHECKPOINT = 6
MAX_RECORDED_VALUES = 4_000_000  # of totals, and again of action counts
MIN_CHECKPOINT_COUNT = 4  # the totals keep this many, whatever their size

_EVEN_CHECKPOINT_COUNT = 50
_CHECKPOINTS_PER_DECADE = 5
_EVENT_CHECKPOINTS_PER_DECADE = 12  # consecutive ones are 21% apart
_MAX_EVENT_THINNING = 4  # consecutive ones are then a factor of 2.2 apart
_MAX_CHECKPOINT_COUNT = 5_000
# Evaluating a run's action counts may take this many operations, or as many as its play took.
_FREE_EVALUATION_OPERATIONS = 5_000_000
_PLAY_OPERATIONS_PER_ACTION = 3
_EVALUATION_OPERATIONS_PER_ACTION = 60


@dataclass(frozen=True)
class CheckpointPlan:
    """Counts of completed rounds, in ascending order.

    Attributes:
        total_rounds: Where the totals are recorded. The first is 0, and the last ends the run.
        recent_start_rounds: For each of `evaluation_rounds`, the start of its last tenth.
        evaluation_rounds: Where the action counts are evaluated; empty if that costs too much.
        resolved_event_rounds: All event rounds, or none if too few checkpoints follow them.
    """

    total_rounds: IntArray
    recent_start_rounds: IntArray
    evaluation_rounds: IntArray
    resolved_event_rounds: tuple[int, ...]


def list_event_rounds(
    player_configs: Sequence[PlayerConfig], change_rounds: Iterable[int] = ()
) -> tuple[int, ...]:
    """Return the completed rounds at each join, leave and change of the game, in order."""
    rounds = {
        bound for config in player_configs for absence in config.absences for bound in absence
    }
    rounds.update(map(int, change_rounds))
    return tuple(sorted(index for index in rounds if 0 < index < player_configs[0].round_count))


def plan_checkpoints(
    game: Game,
    event_rounds: Sequence[int],
    *,
    round_count: int,
    batch_size: int,
    replica_count: int,
    action_count: int,
) -> CheckpointPlan:
    """Plan a run's checkpoints. `action_count` is summed over all players."""
    max_total_count = MAX_RECORDED_VALUES // (TOTALS_PER_CHECKPOINT * replica_count)
    max_evaluation_count = min(
        MAX_RECORDED_VALUES // (2 * action_count * replica_count),
        _count_affordable_evaluations(game, round_count, replica_count),
    )
    return _build_plan(
        tuple(event_rounds),
        round_count,
        batch_size,
        min(max(max_total_count, MIN_CHECKPOINT_COUNT), _MAX_CHECKPOINT_COUNT),
        max_evaluation_count,
    )


def _count_affordable_evaluations(game: Game, round_count: int, replica_count: int) -> int:
    """Return at how many rounds the two NashConvs can be evaluated in the time of the play."""
    if not game.exact_expectation:
        return 0
    table = game.get_table()
    query_operations = _EVALUATION_OPERATIONS_PER_ACTION * game.total_action_count
    if table is not None:
        query_operations = max(query_operations, table.size)
    play_operations = _PLAY_OPERATIONS_PER_ACTION * game.total_action_count * round_count
    budget = max(play_operations, _FREE_EVALUATION_OPERATIONS // replica_count)
    return budget // (2 * query_operations)


@lru_cache
def _build_plan(
    event_rounds: tuple[int, ...],
    round_count: int,
    batch_size: int,
    max_total_count: int,
    max_evaluation_count: int,
) -> CheckpointPlan:
    def align_to_frames(rounds: IntArray) -> IntArray:
        frame_counts = (rounds + batch_size - 1) // batch_size
        return np.unique(np.minimum(frame_counts * batch_size, round_count))

    logarithmic = _space_logarithmically(round_count, _CHECKPOINTS_PER_DECADE)
    even = np.linspace(0, round_count, _EVEN_CHECKPOINT_COUNT + 1).round().astype(np.int64)
    grids = [even, logarithmic[logarithmic < even[1]]]
    for start, end in zip(event_rounds, (*event_rounds[1:], round_count), strict=False):
        grids.append(start + _space_logarithmically(end - start, _EVENT_CHECKPOINTS_PER_DECADE))
    boundaries = np.array([0, *event_rounds[: max_total_count // 2]])
    candidates = np.setdiff1d(np.concatenate(grids), boundaries)
    kept = _subsample_evenly(candidates, max_total_count - len(boundaries))
    total_rounds = align_to_frames(np.concatenate([boundaries, kept]))
    resolves_events = (
        len(boundaries) > len(event_rounds)
        and _MAX_EVENT_THINNING * len(kept) >= len(candidates)
        # A whole frame must follow each event.
        and np.diff([*event_rounds, round_count]).min(initial=2 * batch_size) >= 2 * batch_size - 1
    )

    evaluation_rounds = _subsample_evenly(align_to_frames(logarithmic), max_evaluation_count)
    if len(evaluation_rounds) < min(MIN_CHECKPOINT_COUNT, len(align_to_frames(logarithmic))):
        evaluation_rounds = evaluation_rounds[:0]
    recent_lengths = (evaluation_rounds + RECENT_PLAY_DIVISOR - 1) // RECENT_PLAY_DIVISOR
    return CheckpointPlan(
        total_rounds=total_rounds,
        recent_start_rounds=(evaluation_rounds - recent_lengths) // batch_size * batch_size,
        evaluation_rounds=evaluation_rounds,
        resolved_event_rounds=event_rounds if resolves_events else (),
    )


def _space_logarithmically(last: int, count_per_decade: int) -> IntArray:
    """Return distinct integers from 1 to `last`, with a constant ratio before rounding."""
    count = ceil(count_per_decade * log10(max(last, 1))) + 1
    return np.unique(np.geomspace(1, max(last, 1), count).round().astype(np.int64))


def _subsample_evenly(rounds: IntArray, max_count: int) -> IntArray:
    """Keep at most `max_count` of `rounds`, at a constant stride that ends on the last."""
    if max_count < 1:
        return rounds[:0]
    stride = max(ceil(len(rounds) / max_count), 1)
    return rounds[::-stride][::-1]
