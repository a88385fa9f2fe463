"""ftql's game document, as JSON or TOML: names, and a table or the edges of a polymatrix game."""

import json
import tomllib
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import msgspec
import numpy as np

from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.formats.number_parsing import parse_payoffs, truncate_repr
from ftql_games.game import Game
from ftql_games.parameters import ActionCount, PlayerCount
from ftql_games.payoff_structure import PayoffStructure, convert_to_table, reject_structure
from ftql_games.polymatrix import Edge, PolymatrixGame
from ftql_games.table import MAX_TABLE_PLAYERS, TableGame

VERSION = 1

_MAX_MESSAGE_LENGTH = 200


class _VersionHeader(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1)] = VERSION


class _EdgeEntry(msgspec.Struct, forbid_unknown_fields=True):
    players: tuple[int | str, int | str]
    payoffs: list[Any]


class _Document(_VersionHeader, forbid_unknown_fields=True):
    title: str = ""
    players: PlayerCount | list[str] | None = None
    actions: list[ActionCount | list[str | int | float]] | None = None
    payoffs: list[Any] | None = None
    edges: list[_EdgeEntry] | None = None


def read_json(text: str, structure: PayoffStructure | None) -> Game:
    parse = partial(json.loads, object_pairs_hook=_reject_duplicate_keys)
    return _build_game(_parse_document(parse, text), structure)


def read_toml(text: str, structure: PayoffStructure | None) -> Game:
    return _build_game(_parse_document(tomllib.loads, text), structure)


def format_json(game: TableGame) -> str:
    """Format a document with one key per line."""
    fields = {
        "version": VERSION,
        "title": game.title,
        "players": game.player_names,
        "actions": game.action_names,
        "payoffs": game.table.tolist(),
    }
    lines = (f'  "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise GameError(f"the key {truncate_repr(key)} is given {count} times")
    return dict(pairs)


def _parse_document(parse: Callable[[str], Any], text: str) -> _Document:
    try:
        fields = parse(text)
        # The version is checked first, since a later version may have unknown keys.
        version = msgspec.convert(fields, _VersionHeader, strict=False).version
        if version > VERSION:
            raise GameError(f"version {version} needs a newer ftql; this one reads {VERSION}")
        return msgspec.convert(fields, _Document, strict=False)
    except json.JSONDecodeError as error:
        location = f"line {error.lineno}, column {error.colno}"
        raise GameError(f"{location}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise GameError("the lists are nested too deeply") from None
    except ValueError as error:
        raise GameError(str(error)[:_MAX_MESSAGE_LENGTH]) from None


def _build_game(document: _Document, structure: PayoffStructure | None) -> Game:
    player_names = document.players if isinstance(document.players, list) else None
    entries = document.actions or []
    actions = [_get_count(entry) for entry in entries]
    action_names = [list(map(str, entry)) for entry in entries if isinstance(entry, list)]
    if 0 < len(action_names) < len(actions):
        raise GameError("actions: specify a list of names for every player, or a count for each")
    game: Game
    if document.payoffs is not None and document.edges is None:
        table = convert_to_table(_parse_array(document.payoffs, "payoffs"), structure, actions)
        game = TableGame(table, document.title, player_names, action_names)
    elif document.edges is not None and document.payoffs is None:
        reject_structure(structure)
        if not actions:
            raise GameError("edges need the key actions, with an entry for each player")
        edges = _parse_edges(document.edges, player_names or [])
        game = PolymatrixGame(actions, edges, document.title, player_names, action_names)
    else:
        raise GameError("specify exactly one of the keys payoffs and edges")
    if document.players is not None and _get_count(document.players) != game.player_count:
        count = _get_count(document.players)
        raise GameError(f"players: there are {count}, but the game has {game.player_count}")
    if document.actions is not None and tuple(actions) != game.actions:
        raise GameError(
            f"actions: there are {truncate_repr(actions)}, but the payoffs have {game.actions}"
        )
    return game


def _get_count(entry: int | list[Any]) -> int:
    return entry if isinstance(entry, int) else len(entry)


def _parse_edges(entries: list[_EdgeEntry], player_names: list[str]) -> list[Edge]:
    name_counts = Counter(player_names)
    players_by_name = {name: player for player, name in enumerate(player_names)}
    edges: list[Edge] = []
    for index, entry in enumerate(entries):
        for endpoint in entry.players:
            if isinstance(endpoint, str) and name_counts[endpoint] != 1:
                raise GameError(
                    f"edges[{index}].players: {name_counts[endpoint]} players are named"
                    f" {truncate_repr(endpoint)}"
                )
        first, second = (
            players_by_name[endpoint] if isinstance(endpoint, str) else endpoint
            for endpoint in entry.players
        )
        payoffs = _parse_array(entry.payoffs, f"edges[{index}].payoffs")
        if payoffs.ndim != 3 or len(payoffs) != 2:
            raise GameError(f"edges[{index}].payoffs: expected two matrices, one for each player")
        edges.append((first, second, payoffs[0], payoffs[1]))
    return edges


def _parse_array(nested_lists: list[Any], key: str) -> FloatArray:
    """Flatten nested lists one level at a time, so that a ragged list is reported by its path."""
    shape: list[int] = []

    def locate(index: int) -> str:
        indices = np.unravel_index(index, shape) if shape else ()
        return key + "".join(f"[{axis_index}]" for axis_index in indices)

    items = [nested_lists]
    while isinstance(items[0], list):
        if not (length := len(items[0])):
            raise GameError(f"{locate(0)}: the list is empty")
        if len(shape) > MAX_TABLE_PLAYERS:
            raise GameError(f"{key}: the lists are nested too deeply")
        for index, item in enumerate(items):
            if not isinstance(item, list) or len(item) != length:
                raise GameError(f"{locate(index)}: expected a list of {length}, like {locate(0)}")
        shape.append(length)
        items = [child for item in items for child in item]
    return parse_payoffs(list(map(str, items)), locate).reshape(shape)
