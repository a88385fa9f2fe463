"""The `payoffs` parameter, which maps the numbers of a matrix or array to players."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.table import check_table_size

PayoffStructure = Literal["zero-sum", "common", "symmetric", "per-player", "pair-per-cell"]

MATRIX_STRUCTURES = ("zero-sum", "common", "symmetric")  # for one number per cell
MATRIX_STRUCTURE_HINT = (
    "add `game_params.payoffs=zero-sum` (the column player pays it to the row player),"
    " `game_params.payoffs=common` (all receive it) or `game_params.payoffs=symmetric`"
)


def validate_structure(structure: PayoffStructure | None) -> None:
    if structure is not None and structure not in get_args(PayoffStructure):
        choices = ", ".join(get_args(PayoffStructure))
        raise GameError(f"payoffs must be one of {choices}, not {structure!r}")


def reject_structure(structure: PayoffStructure | None) -> None:
    """Raise GameError if `structure` is given for input that has every player's payoffs."""
    if structure is not None:
        raise GameError(
            f"each player's payoff is already given; remove `game_params.payoffs={structure}`"
        )


def expand_matrix(
    values: FloatArray, structure: PayoffStructure | None, labels: Sequence[list[str]] = ()
) -> FloatArray:
    """Build a table of shape (player_count, *actions) from the first player's payoffs.

    Args:
        values: Player 0's payoffs, with an axis per player.
        structure: How the other players' payoffs follow from them.
        labels: The action names along each axis, if there are any.
    """
    if structure not in MATRIX_STRUCTURES:
        raise GameError(f"there is one number per cell; {MATRIX_STRUCTURE_HINT}")
    check_table_size(values.shape)
    if structure == "common":
        return np.stack([values] * values.ndim)
    if values.ndim != 2:
        raise GameError(f"`game_params.payoffs={structure}` needs 2 players, not {values.ndim}")
    if structure == "zero-sum":
        return np.stack([values, 0.0 - values])  # unary minus would turn 0 into -0
    if values.shape[0] != values.shape[1]:
        raise GameError(f"a symmetric game needs a square matrix, not the shape {values.shape}")
    if labels and labels[0] != labels[1] and set(labels[0]) == set(labels[1]):
        raise GameError("a symmetric game needs both players' actions in the same order")
    return np.stack([values, values.T])


def convert_to_table(
    array: NDArray[Any], structure: PayoffStructure | None, actions: Sequence[int] = ()
) -> NDArray[Any]:
    """Convert a matrix, or an array with players on its first or last axis, to a table.

    Args:
        array: The payoffs.
        structure: The layout. By default the first axis is the players', if its length fits.
        actions: Each player's action count, if it is known.
    """
    # By default, a single row is the table of a one-player game.
    if array.ndim == 2 and (structure in MATRIX_STRUCTURES or len(array) != 1):
        return expand_matrix(array.astype(np.float64), structure)
    if structure in MATRIX_STRUCTURES:
        reject_structure(structure)
    player_count = array.ndim - 1
    fits_first_axis = array.shape == (player_count, *(actions or array.shape[1:]))
    fits_last_axis = array.shape == (*(actions or array.shape[:-1]), player_count)
    if structure == "pair-per-cell" and not fits_last_axis:
        raise GameError(f"pair-per-cell needs the shape (*actions, players), not {array.shape}")
    if structure == "pair-per-cell" or (not structure and fits_last_axis and not fits_first_axis):
        return np.moveaxis(array, -1, 0)
    return array
