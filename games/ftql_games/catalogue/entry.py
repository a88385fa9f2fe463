"""The registry of named games."""

from collections.abc import Callable
from dataclasses import dataclass

from ftql_games.game import Game
from ftql_games.parameters import Parameter, get_function_parameters

type GameBuilder = Callable[..., Game]


@dataclass(frozen=True)
class Entry:
    """A named game: its one-line description, its parameters and its builder."""

    summary: str
    parameters: dict[str, Parameter]
    build: GameBuilder


CATALOGUE: dict[str, Entry] = {}


def register_game(name: str, summary: str) -> Callable[[GameBuilder], GameBuilder]:
    """Add the decorated builder to CATALOGUE. Its keyword-only arguments are the parameters."""

    def register(build: GameBuilder) -> GameBuilder:
        CATALOGUE[name] = Entry(summary, get_function_parameters(build), build)
        return build

    return register
