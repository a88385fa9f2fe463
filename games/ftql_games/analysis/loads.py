"""Pure equilibria of channel selection, found from the loads: the device count per channel.

All devices must rank the channels in the same order, so each has at most one gain.
"""

from collections.abc import Iterator
from itertools import combinations
from math import comb, inf

import numpy as np

from ftql_compiler.state import FloatArray, IntArray
from ftql_games.measures import RELATIVE_TIE_TOLERANCE
from ftql_games.wireless.channels import ChannelGame


def has_common_ranking(game: ChannelGame) -> bool:
    """Test whether all devices rank the channels alike, and some channel pays them."""
    return game.gains.shape[1] == 1 and bool(game.gains.all() and game.capacities.any())


def find_equilibrium_loads(game: ChannelGame) -> tuple[int, Iterator[IntArray]]:
    """Return the number of equilibrium load vectors, and an iterator over them."""
    device_count = game.player_count
    channel_count = len(game.capacities)
    is_jammed = game.capacities == 0
    total_load = device_count + int(is_jammed.sum())  # with an extra device per jammed channel
    if game.collisions and total_load > channel_count:
        # Some devices must earn 0. They cannot gain exactly when only jammed channels are free.
        partitions = combinations(range(1, total_load), channel_count - 1)
        vectors = (np.diff([0, *boundaries, total_load]) - is_jammed for boundaries in partitions)
        return comb(total_load - 1, channel_count - 1), vectors

    # The k-th slot of a channel pays capacity / k, and the devices occupy the best slots.
    max_load = 1 if game.collisions else device_count
    slot_payoffs = game.capacities[:, None] / np.arange(1, max_load + 1)
    marginal_payoff = np.partition(slot_payoffs, -device_count, axis=None)[-device_count]
    tolerance = RELATIVE_TIE_TOLERANCE * game.capacities.max()
    base_loads = np.count_nonzero(slot_payoffs > marginal_payoff + tolerance, axis=1)
    is_marginal = np.abs(slot_payoffs - marginal_payoff) <= tolerance
    tied_channels = np.flatnonzero(is_marginal.any(axis=1))
    remaining_count = device_count - int(base_loads.sum())
    vectors = (
        base_loads + np.bincount(channels, minlength=channel_count)
        for channels in combinations(tied_channels, remaining_count)
    )
    return comb(len(tied_channels), remaining_count), vectors


def find_min_gap_profile(game: ChannelGame, loads: IntArray) -> tuple[list[int], float]:
    """Return an equilibrium with these loads that has the smallest gap, and that gap."""
    profile = np.repeat(np.arange(len(loads)), loads)
    if len(loads) == 1:
        return profile.tolist(), inf
    entry_payoffs = _compute_channel_payoffs(game, loads + 1)
    second_channel, best_channel = np.argsort(entry_payoffs)[-2:]
    deviation_payoffs = entry_payoffs[
        np.where(profile == best_channel, second_channel, best_channel)
    ]
    losses = _compute_channel_payoffs(game, loads)[profile] - deviation_payoffs
    min_loss = float(losses.min())
    if min_loss <= RELATIVE_TIE_TOLERANCE * game.capacities.max():
        return profile.tolist(), 0.0
    # The gap is smallest when the device with the lowest gain has the smallest loss.
    devices = np.array([game.gains.argmin(), losses.argmin()])
    if losses[devices[0]] > min_loss:
        profile[devices] = profile[devices[::-1]]
    return profile.tolist(), min_loss * float(game.gains.min())


def _compute_channel_payoffs(game: ChannelGame, loads: IntArray) -> FloatArray:
    """Compute the payoff of each channel to a device with a gain of 1."""
    return game.capacities * (loads == 1 if game.collisions else 1 / np.maximum(loads, 1))
