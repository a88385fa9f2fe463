"""From `init=random` and `init=grid` to each role's pattern of initial strategies."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import count

from ftql.config.settings import Settings
from ftql_protocol.config import MAX_REPLICAS, GridInit, RandomInit, count_grid_points
from ftql_protocol.errors import InputError

_MIN_RESOLUTION = 2
_INVERSE_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def build_init_patterns(
    settings: Settings, action_counts: Sequence[int]
) -> Sequence[RandomInit | GridInit]:
    """Return the pattern that each role's members share, or () if `init` names no pattern."""
    if settings.init == "random":
        return [RandomInit(stream=role) for role in range(len(action_counts))]
    return _build_grid(action_counts, settings.replicas) if settings.init == "grid" else ()


def _build_grid(action_counts: Sequence[int], replica_count: int) -> list[GridInit]:
    """Return each role's part of the finest grid that has at most `replica_count` profiles."""

    def count_profiles(resolution: int) -> int:
        return math.prod(count_grid_points(resolution, size) for size in action_counts)

    min_replica_count = count_profiles(_MIN_RESOLUTION)
    if min_replica_count > replica_count:
        remedy = "use `init=random`"
        if min_replica_count <= MAX_REPLICAS:
            remedy = f"set `replicas` to {min_replica_count:,} or more, or {remedy}"
        raise InputError(
            f"`init=grid` needs a replica for each point of the grid: {remedy}", parameter="init"
        )
    resolution = bisect_right(range(1, replica_count + 1), replica_count, key=count_profiles)
    profile_count = count_profiles(resolution)
    # Consecutive replicas then lie far apart, so the tracked ones represent the whole grid.
    candidates = count(round(_INVERSE_GOLDEN_RATIO * profile_count))
    multiplier = next(value for value in candidates if math.gcd(value, profile_count) == 1)
    patterns = []
    stride = 1
    for action_count in action_counts:
        patterns.append(
            GridInit(
                resolution=resolution,
                profile_count=profile_count,
                multiplier=multiplier,
                stride=stride,
            )
        )
        stride *= count_grid_points(resolution, action_count)
    return patterns
