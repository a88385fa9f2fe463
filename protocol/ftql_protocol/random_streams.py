"""SplitMix64 random numbers, as a function of (seed, purpose, player, replica, position)."""

import math
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ftql_compiler.math import log, sin
from ftql_compiler.primitives import Lanes, Words, as_word, from_bits, inline, sqrt, to_bits
from ftql_compiler.state import Layout

GOLDEN_GAMMA = 0x9E3779B97F4A7C15  # SplitMix64's increment
_NON_MANTISSA_BITS = 12


class Purpose(IntEnum):
    """What a stream is used for. SPEC.md fixes the values."""

    ACTION = 0
    NOISE = 1
    CODE = 2
    LOSS = 3
    FLIP = 4
    MATCH = 5
    DIGEST = 6
    LEARNER = 7
    ACTIVITY = 8
    FADING = 9
    ENVIRONMENT = 10
    INIT = 11


@inline
def mix_splitmix64(value: Any) -> Any:
    """Apply SplitMix64's finalizer to Words in a kernel, or to a uint64 array outside one."""
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9
    value = (value ^ (value >> 27)) * 0x94D049BB133111EB
    return value ^ (value >> 31)


def derive_stream_keys(
    seed: int, purpose: Purpose, player: int, layout: Layout
) -> NDArray[np.uint64]:
    """Return each replica's stream key, with shape (block_count, lane_count)."""
    player_key = mix_splitmix64(_derive_purpose_key(seed, purpose) + int(player) + GOLDEN_GAMMA)
    replica_indices = np.arange(layout.block_count * layout.lane_count, dtype=np.uint64)
    keys: NDArray[np.uint64] = mix_splitmix64(player_key + replica_indices + GOLDEN_GAMMA)
    return keys.reshape(layout.block_count, layout.lane_count)


@lru_cache(maxsize=len(Purpose))
def _derive_purpose_key(seed: int, purpose: Purpose) -> NDArray[np.uint64]:
    """Return the part of the derivation that all players share, with shape (1,)."""
    key = np.zeros(1, np.uint64)
    for component in (seed, purpose):
        key = mix_splitmix64(key + np.uint64(component) + GOLDEN_GAMMA)
    return key


@inline
def _draw_mantissa(stream_key: Words, position: int, power_of_two: float) -> Lanes:
    """Return a uniform sample from [power_of_two, 2 × power_of_two)."""
    random_bits = mix_splitmix64(stream_key + as_word(position) * GOLDEN_GAMMA)
    return from_bits((random_bits >> _NON_MANTISSA_BITS) | to_bits(power_of_two))


@inline
def draw_uniform(stream_key: Words, position: int) -> Lanes:
    """Return the stream's sample at `position`, uniform on [0, 1)."""
    return _draw_mantissa(stream_key, position, 1.0) - 1.0


@inline
def draw_symmetric_uniform(stream_key: Words, position: int) -> Lanes:
    """Return exactly 2 × draw_uniform(stream_key, position) − 1."""
    return _draw_mantissa(stream_key, position, 2.0) - 3.0


@inline
def draw_gaussian(stream_key: Words, position: int) -> Lanes:
    """Return a standard normal sample, by Box–Muller from 2 × position and 2 × position + 1."""
    radius = sqrt(-2.0 * log(1.0 - draw_uniform(stream_key, 2 * position)))
    return radius * sin(math.pi * (draw_uniform(stream_key, 2 * position + 1) - 0.5))
