"""The pure equilibria of an experiment's game, and the bit width that Theorem 1 requires."""

from functools import lru_cache

from ftql.config.experiment import Experiment
from ftql_games.analysis import PureEquilibria, equilibria

GAME_CACHE_SIZE = 4

_find_equilibria_cached = lru_cache(GAME_CACHE_SIZE)(equilibria)


def find_pure_equilibria(experiment: Experiment) -> PureEquilibria | None:
    """Return the final game's pure equilibria, or None if it is unknown or too large."""
    if not experiment.game.has_known_payoffs:
        return None
    noise_bound = experiment.environment_config.noise_bound or 0.0
    return _find_equilibria_cached(experiment.final_game, noise_bound)


def compute_guaranteed_bits(experiment: Experiment) -> int | None:
    """Return Theorem 1's bit width for the strict equilibrium with the widest gap.

    It is None if the noise is unbounded or no strict equilibrium is known.
    """
    if experiment.environment_config.noise_bound is None:
        return None
    pure_equilibria = find_pure_equilibria(experiment)
    if pure_equilibria is None:
        return None
    bit_widths = [equilibrium.bits_guaranteed for equilibrium in pure_equilibria.listed]
    return min(filter(None, bit_widths), default=None)
