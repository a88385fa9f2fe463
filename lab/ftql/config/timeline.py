"""From a game and the events that change its parameters to a `GameTimeline`."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from ftql.config.events import Event
from ftql.config.settings import Settings
from ftql_games.errors import GameError
from ftql_games.game import Game
from ftql_games.kernel import Query
from ftql_games.load import is_object_reference, load_game
from ftql_games.timeline import GameTimeline
from ftql_games.wireless.trace import TraceGame, TraceTimeline
from ftql_protocol.errors import InputError

MAX_EVENT_PARAMETERS = 50_000_000  # segments × the numbers that define the game


def build_timeline(
    game: Game, settings: Settings, events: Sequence[Event], from_object: bool
) -> GameTimeline:
    """Load the game that is in force after each event. Changes accumulate.

    Args:
        game: The game with `settings.game_params`.
        settings: The run's settings.
        events: The changes of parameters, in any order.
        from_object: Whether `game` was passed as an object, so that it cannot be loaded again.
    """
    if not events:
        if isinstance(game, TraceGame):
            return TraceTimeline(game, settings.rounds)
        return GameTimeline([0], [game])
    if from_object or isinstance(game, TraceGame) or is_object_reference(settings.game):
        raise InputError(
            f"`events` cannot change {events[0].key} of a trace or a Python object, only that of"
            " another game from the catalogue or a file",
            parameter="events",
        )
    get_start_round = attrgetter("start_round")
    segment_count = len(set(map(get_start_round, events))) + 1
    if segment_count * GameTimeline([0], [game]).count_parameters() > MAX_EVENT_PARAMETERS:
        raise InputError(
            f"the games of all `events` together have at most {MAX_EVENT_PARAMETERS:,} parameters",
            parameter="events",
        )
    games = {0: game}
    params = settings.game_params
    for start_round, group in groupby(sorted(events, key=get_start_round), get_start_round):
        params = params | {event.key: event.value_text for event in group}
        try:
            games[start_round] = load_game(settings.game, params)
            _check_compatible(game, games[start_round])
        except GameError as error:
            raise InputError(
                f"`events` at round {start_round}: {error}", parameter="events"
            ) from None
    return GameTimeline(list(games), list(games.values()))


def _check_compatible(game: Game, changed_game: Game) -> None:
    if changed_game.actions != game.actions:
        raise GameError(
            "the numbers of players and actions cannot change; use leave and join for players,"
            " and a capacity of 0 for a channel"
        )
    kernels = [item.get_sampling_kernel(Query.PAYOFFS) for item in (game, changed_game)]
    if len({(kernel.function, kernel.random_row_count) for kernel in kernels}) > 1:
        raise GameError("this parameter selects another kind of game, so it cannot change")
