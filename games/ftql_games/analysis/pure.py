"""Pure Nash equilibria, with their gaps and guaranteed bits."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from math import factorial, inf, lgamma, log, prod

import numpy as np
from msgspec.structs import replace

from ftql_games.analysis.bits import compute_guaranteed_bits, compute_payoff_range
from ftql_games.analysis.loads import (
    find_equilibrium_loads,
    find_min_gap_profile,
    has_common_ranking,
)
from ftql_games.analysis.results import MAX_COUNT, PureEquilibria, PureEquilibrium
from ftql_games.game import Game
from ftql_games.measures import compute_tie_tolerances, widen_tolerance
from ftql_games.table import MAX_TABLE_PLAYERS, TableGame
from ftql_games.tabulate import tabulate_game
from ftql_games.wireless.channels import ChannelGame

MAX_LISTED_EQUILIBRIA = 1_000
MAX_LISTED_INTEGERS = 200_000  # in all profiles and load vectors together
MAX_TABULATED_PAYOFFS = 10_000_000

_MAX_EXACT_COUNT_DIGITS = 17
_MAX_RELATIVE_GAP_ERROR = 1e-3

#: Builds an entry from a profile and its gap.
type EquilibriumFactory = Callable[[Iterable[int], float], PureEquilibrium]


def equilibria(game: Game, noise_bound: float = 0.0) -> PureEquilibria | None:
    """Find a game's pure equilibria, or return None if it is too large to search.

    Args:
        game: The game to search.
        noise_bound: The maximum magnitude of the noise on observed payoffs.
    """
    build_entry = partial(
        _build_equilibrium,
        payoff_range=compute_payoff_range(game, noise_bound),
        tolerance=float(widen_tolerance(0.0, game.get_bounds()).max()),
    )
    if isinstance(game, ChannelGame) and has_common_ranking(game):
        return _search_loads(game, build_entry)
    table_game = tabulate_if_small(game)
    return None if table_game is None else _search_table(table_game, build_entry)


def tabulate_if_small(game: Game) -> TableGame | None:
    """Return `game` as a table, if it is one or can be tabulated quickly."""
    is_small = (
        game.is_compiled
        and game.player_count <= MAX_TABLE_PLAYERS
        and game.player_count * prod(game.actions) <= MAX_TABULATED_PAYOFFS
    )
    return tabulate_game(game) if is_small or isinstance(game, TableGame) else None


def _search_table(game: TableGame, build_entry: EquilibriumFactory) -> PureEquilibria:
    gaps = np.full(game.actions, inf)
    for player, tolerance in enumerate(compute_tie_tolerances(game)):
        payoffs = game.table[player]
        best_payoffs = payoffs.max(axis=player, keepdims=True)
        is_best = best_payoffs - payoffs <= widen_tolerance(tolerance, best_payoffs)
        second_best = payoffs.max(axis=player, keepdims=True, where=~is_best, initial=-inf)
        is_tied = np.count_nonzero(is_best, axis=player, keepdims=True) > 1
        np.minimum(gaps, np.where(is_tied, 0.0, best_payoffs - second_best), out=gaps)
        gaps[~is_best] = -inf
    flat_gaps = gaps.ravel()
    strict_indices = np.flatnonzero(flat_gaps > 0)
    strict_indices = strict_indices[np.argsort(-flat_gaps[strict_indices], kind="stable")]
    indices = np.concatenate([strict_indices, np.flatnonzero(flat_gaps == 0)])
    listed = [
        build_entry(map(int, np.unravel_index(index, game.actions)), float(flat_gaps[index]))
        for index in np.sort(indices[:MAX_LISTED_EQUILIBRIA])
    ]
    return PureEquilibria(listed, len(indices))


def _search_loads(game: ChannelGame, build_entry: EquilibriumFactory) -> PureEquilibria:
    vector_count, load_vectors = find_equilibrium_loads(game)
    device_count = game.player_count
    integers_per_entry = device_count + len(game.capacities)
    max_count = min(MAX_LISTED_EQUILIBRIA, MAX_LISTED_INTEGERS // integers_per_entry)
    listed = []
    for load_vector in islice(load_vectors, max_count):
        loads = load_vector.tolist()
        # The number of profiles with these loads is a multinomial coefficient.
        log10_count = (lgamma(device_count + 1) - sum(lgamma(load + 1) for load in loads)) / log(10)
        count = None
        if log10_count < _MAX_EXACT_COUNT_DIGITS:
            count = _limit_count(factorial(device_count) // prod(map(factorial, loads)))
        entry = build_entry(*find_min_gap_profile(game, load_vector))
        listed.append(replace(entry, loads=loads, profiles=count, log10_profiles=log10_count))
    return PureEquilibria(listed, _limit_count(vector_count))


def _limit_count(count: int) -> int | None:
    return count if count <= MAX_COUNT else None


def _build_equilibrium(
    profile: Iterable[int], gap: float, *, payoff_range: float, tolerance: float
) -> PureEquilibrium:
    # With a large payoff offset, the gap includes the rounding error of two payoffs.
    gap_error = min(tolerance, gap * _MAX_RELATIVE_GAP_ERROR)
    return PureEquilibrium(
        profile=list(profile),
        strict=gap > 0,
        gap=None if gap == inf else gap,
        threshold=None if gap == inf else gap / 3,
        bits_guaranteed=compute_guaranteed_bits(gap - gap_error, payoff_range),
    )
