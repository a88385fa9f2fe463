"""The games of the benchmarks. Random ones are a function of their seed."""

from collections.abc import Iterator

import numpy as np

import ftql

TWENTY_DEVICES = {"devices": 20, "capacities": [1, 0.8, 0.6, 0.4]}
NINE_CHANNEL_MEANS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
_MAX_GAME_SEED = 10**9
_COURNOT_COST = 10
_COURNOT_LEVEL_COUNT = 7


def _draw_table_game(rng: np.random.Generator, name: str, actions: tuple[int, ...]) -> ftql.Game:
    scale = 10.0 ** rng.integers(-3, 4)
    params = {"scale": scale, "offset": scale * rng.choice([0, 100, -1000])}
    return ftql.load_game(name, params | {"actions": actions, "seed": rng.integers(_MAX_GAME_SEED)})


def _draw_cournot_game(rng: np.random.Generator, firm_count: int) -> ftql.Game:
    market = {"firms": firm_count, "a": rng.uniform(20, 200), "b": rng.uniform(0.5, 2)}
    equilibrium_quantity = (market["a"] - _COURNOT_COST) / ((firm_count + 1) * market["b"])
    levels = np.arange(_COURNOT_LEVEL_COUNT) + rng.uniform(0, 0.8, _COURNOT_LEVEL_COUNT)
    quantities = 2 * equilibrium_quantity / _COURNOT_LEVEL_COUNT * levels
    return ftql.load_game("cournot", market | {"c": _COURNOT_COST, "quantities": quantities})


def generate_strict_games(seed: int) -> Iterator[ftql.Game]:
    """Yield 13 games with strict equilibria, at many scales and offsets."""
    rng = np.random.default_rng(seed)
    for actions in ((5, 5), (4, 4, 4), (10, 10)):
        yield _draw_table_game(rng, "random-common", actions)
    for actions in ((6, 4), (3, 3, 3, 3)):
        yield _draw_table_game(rng, "random-potential", actions)
    for actions in ((5, 5), (3, 4, 3)):
        yield _draw_table_game(rng, "random-dominance", actions)
    for firm_count in (2, 3):
        yield _draw_cournot_game(rng, firm_count)
    for device_count, channel_count in ((6, 3), (20, 4)):
        capacities = rng.uniform(0.4, 1, channel_count) * 10.0 ** rng.integers(0, 7)
        yield ftql.load_game("channels", {"devices": device_count, "capacities": capacities})
    for link_count in (3, 6):
        params = {"links": link_count, "seed": rng.integers(_MAX_GAME_SEED)}
        yield ftql.load_game("power-control", params)


def build_biased_pennies(largest_payoff: float) -> ftql.Game:
    """Return the zero-sum game [[largest_payoff, −1], [−1, 1]]."""
    row_payoffs = np.array([[largest_payoff, -1.0], [-1.0, 1.0]])
    return ftql.TableGame([row_payoffs, -row_payoffs])


def generate_zero_sum_games(seed: int) -> Iterator[ftql.Game]:
    """Yield 6 two-player zero-sum games."""
    for actions in ((2, 2), (3, 3), (5, 5), (4, 8), (10, 10)):
        yield ftql.load_game("random-zero-sum", {"actions": actions, "seed": seed})
    yield build_biased_pennies(2 + seed % 4)


def build_dilemma_with_penalty(penalty: float) -> ftql.Game:
    """Return the prisoner's dilemma with a third action, which pays its player `penalty`."""
    row_payoffs = np.array([[3, 0, 0], [5, 1, 1], [penalty] * 3], dtype=float)
    return ftql.TableGame([row_payoffs, row_payoffs.T])
