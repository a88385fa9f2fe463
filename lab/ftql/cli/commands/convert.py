"""`ftql convert`."""

import os
from pathlib import Path
from typing import Annotated

import typer

import ftql
from ftql.cli.console import announce_compilation, print_line
from ftql.cli.options import OUTPUT_PANEL, declare_option
from ftql.cli.settings_options import add_settings_options, parse_game_settings
from ftql.config.settings import RawSettings
from ftql_protocol.errors import InputError
lazy from ftql_games.formats import write_game
lazy from ftql_games.tabulate import tabulate_game

TargetArgument = Annotated[
    str | None,
    typer.Argument(metavar="OUT", help="A .nfg, .json, .csv, .tsv or .npy file to write."),
]
ForceOption = Annotated[
    bool, declare_option("--force", help_text="Replace OUT if it exists.", panel=OUTPUT_PANEL)
]


@add_settings_options(include=["game", "game_params"])
def convert_game(
    raw_settings: RawSettings, target: TargetArgument = None, force: ForceOption = False
) -> None:
    """Write a game as a payoff table, in the format of OUT's extension.

    Example: ftql convert stag-hunt stag-hunt.nfg
    """
    settings = parse_game_settings(raw_settings)
    if not target:
        raise InputError("specify the output file, as in `ftql convert stag-hunt stag-hunt.nfg`")
    if os.path.lexists(target) and not force:
        raise InputError(f"{target} exists: choose another name, or use `force` to replace it")
    with announce_compilation():
        game = tabulate_game(ftql.load_game(settings.game, settings.game_params))
    write_game(game, Path(target))
    print_line(f"wrote {target}: {'×'.join(map(str, game.actions))} actions")
