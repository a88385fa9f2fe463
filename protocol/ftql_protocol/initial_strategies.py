"""Initial strategies that differ between replicas. SPEC.md specifies the arithmetic."""

from itertools import combinations_with_replacement

import numpy as np

from ftql_compiler.state import FloatArray, Layout
from ftql_protocol.config import GridInit, PlayerConfig, RandomInit
from ftql_protocol.random_streams import GOLDEN_GAMMA, Purpose, derive_stream_keys, mix_splitmix64

_MANTISSA_BITS = 52


def compute_initial_strategies(config: PlayerConfig) -> FloatArray | None:
    """Return the configured strategies, as (replica_count, action_count), or None for defaults."""
    match config.learner.init_pattern:
        case RandomInit(stream=stream):
            return _sample_simplex(config, stream)
        case GridInit() as grid:
            return _select_grid_points(config, grid)
    if not config.learner.init:
        return None
    return np.broadcast_to(config.learner.init, (config.replica_count, config.action_count))


def _sample_simplex(config: PlayerConfig, stream: int) -> FloatArray:
    """Return the gaps between sorted uniform samples, which are uniform on the simplex."""
    keys = derive_stream_keys(config.seed, Purpose.INIT, stream, Layout(config.replica_count))
    positions = np.arange(config.action_count - 1, dtype=np.uint64)
    words = mix_splitmix64(keys + positions * np.uint64(GOLDEN_GAMMA))
    samples = (words >> (64 - _MANTISSA_BITS)) / 2**_MANTISSA_BITS
    gaps: FloatArray = np.diff(np.sort(samples), prepend=0.0, append=1.0)
    return gaps


def _select_grid_points(config: PlayerConfig, grid: GridInit) -> FloatArray:
    """Return points (k + 1/action_count) / resolution, for counts k that sum to resolution − 1."""
    cuts = list(combinations_with_replacement(range(grid.resolution), config.action_count - 1))
    counts = np.diff(cuts, prepend=0, append=grid.resolution - 1)
    points = (counts + 1 / config.action_count) / grid.resolution
    profile_indices = np.arange(config.replica_count) * grid.multiplier % grid.profile_count
    strategies: FloatArray = points[profile_indices // grid.stride % len(points)]
    return strategies
