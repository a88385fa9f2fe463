"""Build a `Game` from anything that a user may pass as one."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from ftql_games.catalogue import CATALOGUE
from ftql_games.errors import GameError
from ftql_games.function import from_function
from ftql_games.game import Game
from ftql_games.importing import import_object
from ftql_games.interop import convert_library_game
from ftql_games.parameters import (
    ActionCount,
    Real,
    convert_parameters,
    format_suggestion,
    get_function_parameters,
    normalize_name,
)
from ftql_games.payoff_structure import PayoffStructure, convert_to_table
from ftql_games.table import TableGame, convert_to_array
lazy from ftql_games.formats import SUFFIXES, read_game

PayoffsParameter = Annotated[PayoffStructure | None, "how the numbers map to players"]


def load_game(source: object, params: Mapping[str, object] | None = None) -> Game:
    """Build a game.

    Args:
        source: A catalogue name, a file, an object, or the `module:name` of an object. An object
            is a `Game`, an array of shape (player_count, *actions), a payoff function, or a game
            of Nashpy, QuantEcon, pygambit or OpenSpiel.
        params: The game's parameters, as command-line text or as numbers, lists and arrays.

    Raises:
        GameError: `source` or `params` is invalid.
    """
    build = _find_builder(source)
    owner = str(source) if isinstance(source, str | Path) else "the game"
    return build(**convert_parameters(owner, get_function_parameters(build), params or {}))


def is_list_parameter(source: str, name: str) -> bool:
    """Test whether one value of the game parameter `name` may itself contain commas."""
    parameter = get_function_parameters(_find_builder(source)).get(name)
    return parameter is not None and parameter.is_list


def is_object_reference(source: str) -> bool:
    """Test whether `source` is a `module:name`, which loading would import."""
    return ":" in source and Path(source).suffix.lower() not in SUFFIXES


def _find_builder(source: object) -> Callable[..., Game]:
    """Return a function whose keyword-only arguments are the parameters of `source`."""
    if not isinstance(source, str | Path):
        return partial(_convert_object, source)
    text = str(source)
    name = normalize_name(text)
    if name in CATALOGUE:
        return CATALOGUE[name].build
    path = Path(text)
    if path.suffix.lower() in SUFFIXES:
        return partial(_read_file, path)
    if is_object_reference(text):
        return partial(_convert_object, text)
    if path.is_file():  # read_game explains how to convert it
        return partial(_read_file, path)
    raise GameError(
        f"there is no game {text!r}{format_suggestion(name, CATALOGUE)}; specify a name that"
        f" `ftql games` lists, module:name, or a file ending in {', '.join(SUFFIXES)}"
    )


def _read_file(
    path: Path,
    *,
    payoffs: PayoffsParameter = None,
    header: Annotated[bool | None, "whether the first row of a matrix holds labels"] = None,
    sheet: Annotated[str | None, "the worksheet of a workbook"] = None,
) -> Game:
    return read_game(path, payoffs, header, sheet)


def _convert_object(
    source: object,
    *,
    actions: Annotated[tuple[ActionCount, ...] | None, "each player's action count"] = None,
    bounds: Annotated[
        tuple[tuple[Real, ...], ...] | None, "the minimum and maximum payoff, for all or per player"
    ] = None,
    payoffs: PayoffsParameter = None,
) -> Game:
    """Convert a Python object, or the one that a `module:name` string refers to."""
    title = source if isinstance(source, str) else ""
    value: Any = import_object(title) if title else source
    name = title or "the game"
    is_array = isinstance(value, np.ndarray | list | tuple)
    if payoffs and not is_array:
        raise GameError(f"{name} is not an array, so it takes no parameter 'payoffs'")
    if callable(value) and not isinstance(value, type):
        # The function's attributes are the defaults, and are validated like parameters.
        raw_values = {
            "actions": actions or getattr(value, "actions", None),
            "bounds": bounds or getattr(value, "bounds", None),
        }
        arguments = convert_parameters(name, get_function_parameters(_convert_object), raw_values)
        if not arguments["actions"]:
            raise GameError(f"{name} needs each player's action count: `game_params.actions=2,3,4`")
        return from_function(value, title=title, **arguments)
    if actions or bounds:
        raise GameError(f"{name} is not a function, so it takes neither actions nor bounds")
    if is_array:
        array = convert_to_array(value, reject_tuple_cells=payoffs is None)
        return TableGame(convert_to_table(array, payoffs), title)
    if isinstance(value, Game):
        return value
    if (game := convert_library_game(value)) is None:
        raise GameError(
            f"{name} must be a payoff function, a Game, an array, or a normal-form game of Nashpy,"
            f" QuantEcon, pygambit or OpenSpiel, not a {type(value).__name__}"
        )
    game.title = game.title or title
    return game
