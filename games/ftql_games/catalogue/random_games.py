"""Seeded random tables."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from msgspec import Meta

from ftql_compiler.state import FloatArray
from ftql_games.catalogue.entry import register_game
from ftql_games.game import Game
from ftql_games.parameters import ActionCount, Positive, Real, Seed
from ftql_games.table import TableGame, check_table_size

#: Draws a table of shape (player_count, *actions).
type TableSampler = Callable[[np.random.Generator, tuple[int, ...]], FloatArray]

_DOMINANCE_MARGIN_RANGE = (0.1, 0.3)


def _register_sampler(name: str, summary: str) -> Callable[[TableSampler], TableSampler]:
    """Register the decorated sampler as a game with the parameters of all random games."""

    def register(draw_table: TableSampler) -> TableSampler:
        @register_game(name, summary)
        def build(
            *,
            actions: Annotated[
                tuple[ActionCount, ...], Meta(min_length=2), "each player's number of actions"
            ] = (3, 3),
            seed: Seed = 0,
            scale: Annotated[Positive, "multiplies every payoff"] = 1.0,
            offset: Annotated[Real, "is then added to every payoff"] = 0.0,
        ) -> Game:
            check_table_size(actions)
            table = draw_table(np.random.default_rng(seed), actions)
            return TableGame(table * scale + offset, f"{name}, seed {seed}")

        return draw_table

    return register


@_register_sampler("random", "Independent payoffs, uniform from 0 to 1")
def draw_general(rng: np.random.Generator, actions: tuple[int, ...]) -> FloatArray:
    return rng.random((len(actions), *actions))


@_register_sampler("random-zero-sum", "Payoffs uniform from −1 to 1, which the last player pays")
def draw_zero_sum(rng: np.random.Generator, actions: tuple[int, ...]) -> FloatArray:
    table = 2 * draw_general(rng, actions) - 1
    table[-1] = -table[:-1].sum(axis=0)
    return table


@_register_sampler("random-common", "Common interest: all earn the same, uniform from 0 to 1")
def draw_common(rng: np.random.Generator, actions: tuple[int, ...]) -> FloatArray:
    return np.broadcast_to(rng.random(actions), (len(actions), *actions))


@_register_sampler("random-potential", "A shared potential, plus a term in the others' actions")
def draw_potential(rng: np.random.Generator, actions: tuple[int, ...]) -> FloatArray:
    table = draw_common(rng, actions).copy()
    for player, payoffs in enumerate(table):
        payoffs += rng.random((*actions[:player], 1, *actions[player + 1 :]))
    return table / 2


@_register_sampler("random-dominance", "Solvable by iterated strict dominance")
def draw_dominance_solvable(rng: np.random.Generator, actions: tuple[int, ...]) -> FloatArray:
    # Elimination in reverse: each added action is dominated in the subgame of the earlier ones.
    table = draw_general(rng, actions)
    subgame = [slice(1)] * len(actions)
    for action in range(1, max(actions)):
        for player, action_count in enumerate(actions):
            if action >= action_count:
                continue
            subgame[player] = slice(action + 1)
            payoffs = np.moveaxis(table[player][*subgame], player, 0)
            dominating_action = rng.integers(action)
            margins = rng.uniform(*_DOMINANCE_MARGIN_RANGE, payoffs.shape[1:])
            payoffs[action] = payoffs[dominating_action] - margins
    for player, action_count in enumerate(actions):
        table = table.take(rng.permutation(action_count), axis=player + 1)
    normalized_table: FloatArray = (table - table.min()) / np.ptp(table)
    return normalized_table
