"""`ftql keys`."""

from pathlib import Path
from typing import Annotated

import typer

from ftql.cli.console import print_line
from ftql_protocol.errors import InputError
lazy from ftql_games.game import MAX_PLAYERS
lazy from ftql_protocol.curve_keys import generate_keys


def create_keys(
    key_directory: Annotated[str, typer.Argument(metavar="DIR", help="The key directory.")],
    player_count: Annotated[
        int, typer.Option("--players", metavar="N", help="The number of players.")
    ],
) -> None:
    """Generate CURVE keys for a run across machines. Existing keys are kept.

    Example: ftql keys keys --players 2
    """
    if not 1 <= player_count <= MAX_PLAYERS:
        raise InputError(f"--players must be from 1 to {MAX_PLAYERS:,}, not {player_count}")
    try:
        created_count = generate_keys(Path(key_directory), player_count)
    except OSError as error:
        raise InputError(f"cannot write keys to {key_directory}: {error.strerror}") from None
    total_count = player_count + 1  # the coordinator has one too
    print_line(f"made {created_count} key pairs and kept {total_count - created_count}")
    print_line(
        f"copy {Path(key_directory, 'coordinator')} to the coordinator,"
        f" and {Path(key_directory, 'player-I')} to player I"
    )
