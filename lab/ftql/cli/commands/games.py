"""`ftql games`."""

from typing import Annotated, Any

import typer

from ftql.cli.console import print_json, print_summary
from ftql.cli.options import JsonOption
from ftql_protocol.errors import InputError
lazy from ftql.reports.text.table import Table
lazy from ftql_games.catalogue import CATALOGUE
lazy from ftql_games.parameters import format_suggestion, normalize_name


def list_games(
    name: Annotated[str | None, typer.Argument(help="Show only this game, in detail.")] = None,
    json: JsonOption = False,
) -> None:
    """List the built-in games and their parameters.

    Example: ftql games channels
    """
    game_names = list(CATALOGUE) if name is None else [_resolve_game_name(name)]
    games = [_describe_game(game_name) for game_name in game_names]
    if json:
        print_json({"games": games})
        return
    rows = []
    for game in games:
        rows.append((game["name"], game["summary"]))
        for parameter_name, parameter in game["parameters"].items():
            description = parameter["description"]
            if name is not None:
                description += f": {parameter['accepts']}"
            rows.append((f"  -g {parameter_name}={parameter['default']}", f"  {description}"))
    print_summary([Table(rows)])


def _resolve_game_name(name: str) -> str:
    game_name = normalize_name(name)
    if game_name not in CATALOGUE:
        suggestion = format_suggestion(game_name, CATALOGUE)
        raise InputError(f"there is no built-in game {name!r}{suggestion}")
    return game_name


def _describe_game(game_name: str) -> dict[str, Any]:
    """Return a catalogue entry as `--json` prints it."""
    entry = CATALOGUE[game_name]
    parameters = {
        parameter.name: {
            "default": parameter.default_text,
            "description": parameter.description,
            "accepts": parameter.accepts,
        }
        for parameter in entry.parameters.values()
    }
    return {"name": game_name, "summary": entry.summary, "parameters": parameters}
