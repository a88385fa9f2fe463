"""The worked examples of the FTQL paper, and games from the textbooks."""

from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike

from ftql_games.catalogue.entry import register_game
from ftql_games.errors import GameError
from ftql_games.game import Game
from ftql_games.parameters import ActionCount, NonNegative, PlayerCount, Positive, Real
from ftql_games.table import TableGame, check_table_size

_DEFAULT_COURNOT_LEVEL_COUNT = 7


def _build_bimatrix(
    title: str, action_names: str, row_payoffs: ArrayLike, column_payoffs: ArrayLike | None = None
) -> Game:
    """Build a two-player game, symmetric by default. Spaces separate the `action_names`."""
    if column_payoffs is None:
        column_payoffs = np.transpose(row_payoffs)
    table = np.stack([row_payoffs, column_payoffs])
    return TableGame(table, title, ["row", "column"], [action_names.split()] * 2)


@register_game(
    "paper-example-1", "Anti-coordination near 100; a lattice of step 2 freezes learning"
)
def build_paper_example_1() -> Game:
    return _build_bimatrix("Example 1 of the FTQL paper", "a b", [[99.1, 100.9], [100.9, 99.1]])


@register_game(
    "paper-example-2", "Anti-coordination; rounding the feedback is not rounding the game"
)
def build_paper_example_2() -> Game:
    return _build_bimatrix("Example 2 of the FTQL paper", "a b", [[0.04, 0.8], [0.8, 0.04]])


@register_game("prisoners-dilemma", "Defecting is dominant, and both lose by it (3, 0, 5, 1)")
def build_prisoners_dilemma() -> Game:
    return _build_bimatrix("Prisoner's dilemma", "cooperate defect", [[3, 0], [5, 1]])


@register_game("stag-hunt", "Two strict equilibria: one pays more, the other is safer")
def build_stag_hunt() -> Game:
    return _build_bimatrix("Stag hunt", "stag hare", [[4, 0], [3, 2]])


@register_game(
    "battle-of-the-sexes", "Two strict equilibria, and each player prefers a different one"
)
def build_battle_of_the_sexes() -> Game:
    return _build_bimatrix(
        "Battle of the sexes", "opera football", [[3, 0], [0, 2]], [[2, 0], [0, 3]]
    )


@register_game(
    "chicken", "One yields and one dares; a correlated equilibrium pays more than either"
)
def build_chicken() -> Game:
    return _build_bimatrix("Chicken", "yield dare", [[6, 2], [7, 0]])


@register_game("matching-pennies", "Zero-sum, with no pure equilibrium; row wins on a match")
def build_matching_pennies() -> Game:
    return _build_bimatrix("Matching pennies", "H T", [[1, -1], [-1, 1]], [[-1, 1], [1, -1]])


@register_game("rock-paper-scissors", "Zero-sum and cyclic; the only equilibrium is uniform")
def build_rock_paper_scissors() -> Game:
    row_payoffs = [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
    return _build_bimatrix("Rock-paper-scissors", "rock paper scissors", row_payoffs)


@register_game("shapley", "Shapley's 3×3 game, in which fictitious play cycles forever")
def build_shapley(
    *, diagonal: Annotated[Real, "the payoff when both actions are equal"] = 0.0
) -> Game:
    row_payoffs = np.roll(np.eye(3), 1, axis=1) + diagonal * np.eye(3)
    return _build_bimatrix("Shapley's game", "a b c", row_payoffs)


@register_game("jordan", "Three-player matching pennies: 0 matches 1, 1 matches 2, 2 mismatches 0")
def build_jordan() -> Game:
    first, second, third = 1 - 2 * np.indices((2, 2, 2))
    table = [first * second, second * third, -third * first]
    return TableGame(table, "Jordan's game", action_names=[["H", "T"]] * 3)


@register_game("teaching", "Row earns more by committing to its dominated action than by learning")
def build_teaching() -> Game:
    table = [[[1, 3], [2, 4]], [[0, 2], [1, 0]]]
    return TableGame(table, "Teaching", ["row", "column"], [["up", "down"], ["left", "right"]])


@register_game("coordination", "Everyone earns 1 if all choose the same action, and 0 otherwise")
def build_coordination(
    *,
    players: Annotated[PlayerCount, "the number of players"] = 2,
    actions: Annotated[ActionCount, "each player's number of actions"] = 2,
) -> Game:
    check_table_size([actions] * players)
    payoffs = np.zeros([actions] * players)
    payoffs[(np.arange(actions),) * players] = 1
    return TableGame([payoffs] * players, "Coordination")


@register_game("cournot", "Firms choose quantities on a grid, and sell at the price a − b × total")
def build_cournot(
    *,
    firms: Annotated[PlayerCount, "the number of firms"] = 2,
    a: Annotated[Positive, "the price at a total quantity of 0"] = 100.0,
    b: Annotated[Positive, "the price decrease per unit"] = 1.0,
    c: Annotated[NonNegative, "the cost of a unit"] = 10.0,
    levels: Annotated[
        Annotated[int, Meta(ge=2, le=2_000)] | None,
        "the number of quantities (7), from 0 to about twice the equilibrium's",
    ] = None,
    quantities: Annotated[
        Annotated[tuple[NonNegative, ...], Meta(min_length=1)] | None,
        "the grid itself, instead of levels",
    ] = None,
) -> Game:
    if a <= c:
        raise GameError(f"a ({a:g}) must be above the unit cost c ({c:g})")
    if quantities and levels not in {None, len(quantities)}:
        raise GameError(f"levels is {levels}, but there are {len(quantities)} quantities")
    with np.errstate(all="ignore"):  # TableGame rejects overflowed payoffs
        grid = np.array(
            quantities
            or _build_cournot_grid(
                (a - c) / ((firms + 1) * b), levels or _DEFAULT_COURNOT_LEVEL_COUNT
            )
        )
        check_table_size([len(grid)] * firms)
        outputs = np.stack(np.meshgrid(*[grid] * firms, indexing="ij"))
        profits = outputs * (a - c - b * outputs.sum(axis=0))
    names = [f"{quantity:g}" for quantity in grid]
    return TableGame(profits, "Cournot", [f"firm {firm}" for firm in range(firms)], [names] * firms)


def _build_cournot_grid(equilibrium: float, level_count: int) -> list[float]:
    # On an even grid, the best response to the equilibrium's neighbours is a tie. The steps
    # above it are wider by 1/divisor. An even divisor greater than `middle` leaves no ties.
    middle = level_count // 2
    divisor = 10 * (middle // 10 + 1)
    positions = [level + max(level - middle, 0) / divisor for level in range(level_count)]
    return [equilibrium * position / middle for position in positions]
