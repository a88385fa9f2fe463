"""A check for the authors of environments."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ftql.api.runs import simulate
from ftql.config.environment import GameLike, resolve_game
from ftql.config.settings import Settings
from ftql_coordinator.environments.user_game import UserEnvironmentGame
from ftql_protocol.errors import InputError, RunError

_ROUND_COUNT = 100
_ACTIVITY = 0.5


def check_environment(environment: GameLike, game_params: Mapping[str, Any] | None = None) -> None:
    """Check that an environment follows the rules of docs/environments.md.

    This plays it for up to 300 rounds, so any hardware that it drives will transmit.

    Args:
        environment: A class, an instance, a PettingZoo environment, or a "module:name".
        game_params: Keyword arguments for its constructor.

    Raises:
        FtqlError: The message names the first rule that the environment violates.
    """
    game = resolve_game(
        environment, Settings.from_mapping({"game_params": game_params}).game_params
    )
    if not isinstance(game, UserEnvironmentGame):
        raise InputError(f"expected an environment with reset and step, not {environment!r:.80}")
    play = partial(simulate, game, rounds=_ROUND_COUNT, learner="exp3", bits=8)
    result = play()
    for player, saturated_count in enumerate(result.saturated):
        if saturated_count:
            low, high = game.get_bounds()[player]
            raise RunError(
                f"{game.title}.step() gave player {player} {saturated_count} rewards outside its"
                f" bounds, {low:g} to {high:g}"
            )
    if game.is_replayable and (play().mean_payoffs != result.mean_payoffs).any():
        raise RunError(
            f"{game.title} is replayable, but two runs with one seed differ: take all randomness"
            " from the rng of reset(), and restore all state there"
        )
    play(activity=_ACTIVITY)
