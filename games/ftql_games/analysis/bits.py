"""The bit width that Theorem 1 of the FTQL paper requires: a quantizer spacing below d*/3."""

from fractions import Fraction
from math import floor, inf

import numpy as np

from ftql_games.errors import GameError
from ftql_games.game import MAX_PAYOFF, Game

_MARGIN = 1 + Fraction(1, 10**9)  # a spacing that equals d*/3 up to rounding is not below it


def compute_payoff_range(game: Game, noise_bound: float = 0.0) -> float:
    """Compute the largest payoff range of any player, with noise of up to ±noise_bound."""
    if not 0 <= noise_bound <= MAX_PAYOFF:
        raise GameError(f"the noise bound must be from 0 to {MAX_PAYOFF:g}, not {noise_bound}")
    return float(np.ptp(game.get_bounds(), axis=1).max() + 2 * noise_bound)


def compute_guaranteed_bits(gap: float, payoff_range: float) -> int | None:
    """Compute the smallest b with payoff_range / (2^b − 1) < gap / 3, or None unless gap > 0."""
    if not gap > 0:
        return None
    if gap == inf:
        return 1
    interval_count = 3 * Fraction(payoff_range) / Fraction(gap) * _MARGIN
    return (floor(interval_count) + 1).bit_length()
