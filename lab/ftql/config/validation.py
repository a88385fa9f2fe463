"""Rejects settings that conflict, that no player would use, or that need too much memory."""

from collections.abc import Iterable
from typing import Any

from ftql.config.learners import LearnerSet, check_shortcut_conflicts
from ftql.config.memory import check_memory
from ftql.config.migration import VERSION_1_RULE_PARAMS
from ftql.config.quantizers import (
    SIZE_SETTINGS,
    check_quantizer_settings,
    is_all_lossless,
    is_lossless,
)
from ftql.config.settings import LEARNER_SHORTCUTS, SETTINGS, Settings, get_player_value
from ftql_agent.learners.registry import LEARNERS
from ftql_games.game import MAX_PLAYERS, Game
from ftql_protocol.config import FLOAT_BITS
from ftql_protocol.errors import InputError

MAX_TRACE_LENGTH = 20_000_000  # rounds × players
MAX_FLIP_PROBABILITY = 0.5


def check_settings(settings: Settings, game: Game, learners: LearnerSet) -> None:
    """Validate the settings against each other and the game, before any player is resolved."""
    player_count = game.player_count * settings.population
    _check_population(settings, player_count)
    _check_list_lengths(settings, game.player_count, player_count)
    if settings.trace and settings.rounds * player_count > MAX_TRACE_LENGTH:
        raise InputError(
            f"`trace` records at most {MAX_TRACE_LENGTH:,} actions: reduce `rounds`",
            parameter="trace",
        )
    _check_link(settings)
    check_quantizer_settings(settings)
    check_memory(settings, game, learners, settings.batch * player_count)  # at least one a round
    learner_names = [
        str(get_player_value(settings.learner, player, player_count))
        for player in range(player_count)
    ]
    _check_learner_params(settings, learner_names, learners)
    _check_initial_state(settings, learner_names, learners)
    _check_list_entries(settings, learner_names, learners)


def find_unused_settings(settings: Settings, learners: LearnerSet) -> set[tuple[str, str]]:
    """Return the settings that would have no effect, whether or not they are specified.

    Each is a setting's name and a key, which is empty except for `learner_params`. A sweep clears
    these in each cell, so that `check_settings` does not reject the cell.
    """

    def is_accepted(key: str) -> bool:
        name = key.rpartition(":")[2]
        return any(learners.accepts_parameter(learner, name) for learner in settings.learner)

    is_unused = {
        **dict.fromkeys(SIZE_SETTINGS, is_all_lossless(settings)),
        **{name: not is_accepted(name) for name in LEARNER_SHORTCUTS},
        "prior": not _accepts_prior(settings.learner, learners),
        "burst": not any(settings.loss),
        "matching": settings.population == 1,
    }
    return {(name, "") for name in is_unused if is_unused[name]} | {
        ("learner_params", key) for key in settings.learner_params if not is_accepted(key)
    }


def _accepts_prior(learner_names: Iterable[str], learners: LearnerSet) -> bool:
    return any(learners.get(name).accepts_prior for name in learner_names)


def _check_population(settings: Settings, player_count: int) -> None:
    if player_count > MAX_PLAYERS:
        raise InputError(
            f"`population` makes {player_count:,} players; the limit is {MAX_PLAYERS:,}",
            parameter="population",
        )
    if settings.matching and settings.population == 1:
        raise InputError("`matching` requires a `population` of 2 or more", parameter="matching")


def _check_list_lengths(settings: Settings, role_count: int, player_count: int) -> None:
    valid_lengths = {
        name: {1, role_count, player_count}
        for name, declaration in SETTINGS.items()
        if declaration.metadata.is_per_player
    }
    valid_lengths["prior"] = {1, role_count}
    for name, lengths in valid_lengths.items():
        values = getattr(settings, name)
        if isinstance(values, tuple) and len(values) not in lengths:
            raise InputError(
                f"`{name}` has {len(values)} values for {player_count} players: expected"
                f" {' or '.join(map(str, sorted(lengths)))}",
                parameter=name,
            )


def _check_link(settings: Settings) -> None:
    if max(settings.loss) == 1:
        raise InputError("`loss` must be below 1", parameter="loss")
    if settings.flip > MAX_FLIP_PROBABILITY:
        raise InputError(f"`flip` must be at most {MAX_FLIP_PROBABILITY}", parameter="flip")
    if settings.burst:
        max_loss = settings.burst / (settings.burst + 1)
        if not 0 < max(settings.loss) <= max_loss:
            raise InputError(
                f"`burst={settings.burst:g}` requires a `loss` above 0 and up to {max_loss:.3g}",
                parameter="burst",
            )


def _check_learner_params(
    settings: Settings, learner_names: list[str], learners: LearnerSet
) -> None:
    """Check that some player uses each learner parameter."""
    params = settings.learner_params
    learner_by_player = {str(player): name for player, name in enumerate(learner_names)}
    shortcuts = [name for name in LEARNER_SHORTCUTS if getattr(settings, name)]
    for key in (*shortcuts, *params):
        player, separator, name = key.rpartition(":")
        if (key, params.get(key)) in VERSION_1_RULE_PARAMS.items():
            continue  # it holds for every other learner too, and migration adds it
        if not separator:
            learners.check_parameter(set(learner_names), name)
            if not any(
                learners.accepts_parameter(learner, name) and f"{index}:{name}" not in params
                for index, learner in learner_by_player.items()
            ):
                raise InputError(f"every player has its own {name}: remove the shared value")
        elif player in learner_by_player:
            learners.check_parameter({learner_by_player[player]}, name)
        else:
            raise InputError(
                f"`learner_params` has the key {key!r}, but there is no player {player!r}:"
                f" expected 0 to {len(learner_names) - 1}",
                parameter="learner_params",
            )
    check_shortcut_conflicts(settings)


def _check_initial_state(
    settings: Settings, learner_names: list[str], learners: LearnerSet
) -> None:
    if settings.init and not any(settings.init):
        raise InputError(
            '`init` is empty: expected probabilities, as "0.8,0.2;0.2,0.8"', parameter="init"
        )
    if not settings.prior:
        return
    if not any(settings.prior):
        raise InputError('`prior` is empty: expected weights, as "1.5,2;2,1.5"', parameter="prior")
    if not _accepts_prior(learner_names, learners):
        names = [name for name, learner in LEARNERS.items() if learner.accepts_prior]
        raise InputError(
            f"`prior` requires the learner {' or '.join(names)}; others start from `init`",
            parameter="prior",
        )
    if len(settings.prior) == 1:
        return
    for role, row in enumerate(settings.prior):
        first_player = role * settings.population
        role_learners = learner_names[first_player : first_player + settings.population]
        if row and not _accepts_prior(role_learners, learners):
            raise InputError(
                f"player {first_player}'s learner accepts no `prior`: leave its row empty,"
                ' as in "1,2;" or ";1,2"',
                parameter="prior",
            )


def _check_list_entries(settings: Settings, learner_names: list[str], learners: LearnerSet) -> None:
    """A single value applies to the players that can use it, but each list entry must be used."""
    player_count = len(learner_names)

    def get_list_entry(values: tuple[Any, ...] | None, player: int) -> Any:
        if values is None or len(values) == 1:
            return None
        return get_player_value(values, player, player_count)

    for player, learner in enumerate(learner_names):
        quantizer = get_player_value(settings.quantizer, player, player_count)
        bits = get_list_entry(settings.bits, player)
        if is_lossless(quantizer) and bits not in (None, FLOAT_BITS):
            raise InputError(
                f"player {player} has `quantizer={quantizer}`: its entry in `bits` must be"
                f" {FLOAT_BITS}",
                parameter="bits",
            )
        if get_list_entry(settings.regularizer, player) and (
            f"{player}:regularizer" in settings.learner_params
            or not learners.accepts_parameter(learner, "regularizer")
        ):
            raise InputError(
                f"player {player} would not use its entry in `regularizer`: set"
                " PLAYER:regularizer in `learner_params` for each player that accepts one",
                parameter="regularizer",
            )
