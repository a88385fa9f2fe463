"""Basins of attraction: the share of replicas that ends at each pure equilibrium."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ftql.evaluation.result import BoolArray, FloatArray
from ftql_protocol.config import PlayerConfig
from ftql_protocol.initial_strategies import compute_initial_strategies

type BasinShares = dict[str, float]  # keyed by the roles' action indices, as in "0,1"


def list_initial_strategies(player_configs: Sequence[PlayerConfig]) -> list[FloatArray] | None:
    """Return [player][replica, action], or None unless the strategies vary by replica."""
    if not player_configs[0].learner.init_pattern:
        return None
    return [np.asarray(compute_initial_strategies(config)) for config in player_configs]


def compute_basin_shares(
    strategies: Sequence[FloatArray], stable: BoolArray, population: int
) -> BasinShares:
    """Return the share of all replicas at each equilibrium that is reached, the largest first.

    Args:
        strategies: [player][replica, action].
        stable: [replica], whether every player is concentrated on a pure equilibrium.
        population: The players in each role. In a stable replica they play alike.
    """
    actions = [strategy[stable].argmax(axis=1) for strategy in strategies[::population]]
    profile_counts = Counter(map(tuple, np.transpose(actions).tolist()))
    return {
        ",".join(map(str, profile)): count / len(stable)
        for profile, count in profile_counts.most_common()
    }


def parse_basin_profile(key: str) -> list[int]:
    """Return the action of each role in a key of BasinShares."""
    return [int(action) for action in key.split(",")]


def pool_basin_shares(samples: Sequence[Mapping[str, float]]) -> BasinShares:
    """Average the shares of runs that have equal numbers of replicas."""
    totals: dict[str, float] = {}
    for shares in samples:
        for key, share in shares.items():
            totals[key] = totals.get(key, 0.0) + share
    ranked_keys = sorted(totals, key=totals.__getitem__, reverse=True)
    return {key: totals[key] / len(samples) for key in ranked_keys}
