"""The Typer application: its commands, and the exit code and message for each error."""

import re
import signal
import sys
from importlib.util import find_spec
from typing import Annotated, NoReturn
lazy from importlib.metadata import version

import typer

from ftql.cli.commands.agent import run_agent
from ftql.cli.console import print_status
from ftql.cli.parsing import CommandGroup, StrictCommand
from ftql.cli.settings_options import Command
from ftql_compiler.errors import FtqlError
from ftql_games.errors import GameError
from ftql_protocol.errors import InputError
lazy from ftql.cli.commands.analyze import analyze_game
lazy from ftql.cli.commands.convert import convert_game
lazy from ftql.cli.commands.coordinator import run_coordinator
lazy from ftql.cli.commands.games import list_games
lazy from ftql.cli.commands.keys import create_keys
lazy from ftql.cli.commands.plan import run_plan
lazy from ftql.cli.commands.report import write_report
lazy from ftql.cli.commands.reproduce import reproduce_claims
lazy from ftql.cli.commands.run import run_locally
lazy from ftql.cli.commands.simulate import run_simulation
lazy from ftql.cli.commands.sweep import run_sweep

EXIT_FAILURE = 1
EXIT_INVALID_INPUT = 2

_DEVICE_INSTALL_MESSAGE = (
    "this device install has only `ftql agent`; for the other commands, run `pip install .` in a"
    " checkout of ftql"
)

# A word of over 340 characters, with the start and the end that a message keeps.
_OVERLONG_WORD_PATTERN = re.compile(r"(\S{100})\S{200,}(\S{40})")


def _list_commands(is_agent_only: bool) -> dict[str, dict[str, Command]]:
    """Return the commands by name, under the headings of `ftql --help`."""
    if is_agent_only:
        return {"Play across machines": {"agent": run_agent}}
    return {
        "Play": {"run": run_locally, "simulate": run_simulation},
        "Play across machines": {
            "coordinator": run_coordinator,
            "agent": run_agent,
            "keys": create_keys,
        },
        "Study": {
            "plan": run_plan,
            "sweep": run_sweep,
            "report": write_report,
            "reproduce": reproduce_claims,
        },
        "Games": {"games": list_games, "analyze": analyze_game, "convert": convert_game},
    }


def build_application(*, is_agent_only: bool = False) -> typer.Typer:
    """Build the application. With `is_agent_only`, no other command's module is imported."""
    application = typer.Typer(
        cls=CommandGroup,
        callback=_accept_global_options,
        help="How few feedback bits do learning agents need to reach an equilibrium?",
        epilog=None if is_agent_only else "Example: ftql run prisoners-dilemma --bits 1",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for panel, commands in _list_commands(is_agent_only).items():
        for name, function in commands.items():
            application.command(name, cls=StrictCommand, rich_help_panel=panel)(function)
    return application


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"ftql {version('ftql')}")
        raise typer.Exit


def _accept_global_options(
    show_version: Annotated[
        bool,
        typer.Option(
            "--version",
            metavar="",
            help="Show the version.",
            callback=_print_version,
            is_eager=True,
        ),
    ] = False,
) -> None:
    """Declare the options that precede a command. Their callbacks handle them."""


def main() -> None:
    """Run the command in `sys.argv`, and exit."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as on Ctrl-C
    command_name = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    is_device_install = find_spec("ftql_coordinator") is None
    if is_device_install and command_name not in (None, "agent"):
        _exit_with_error(_DEVICE_INSTALL_MESSAGE, EXIT_INVALID_INPUT)
    is_agent_only = is_device_install or sys.argv[1:2] == ["agent"]
    try:
        build_application(is_agent_only=is_agent_only)(prog_name="ftql")
    except (InputError, GameError) as error:
        _exit_with_error(str(error), EXIT_INVALID_INPUT)
    except FtqlError as error:
        _exit_with_error(str(error), EXIT_FAILURE)
    except MemoryError:
        _exit_with_error(
            "out of memory; reduce `replicas`, `batch` or the game's size", EXIT_FAILURE
        )


def _exit_with_error(message: str, exit_code: int) -> NoReturn:
    print_status("error: " + _OVERLONG_WORD_PATTERN.sub(r"\1...\2", message))
    sys.exit(exit_code)
