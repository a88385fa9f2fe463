"""`ftql.simulate` on random games: Algorithm 1, the default learner and fictitious play."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from peers import algorithm_one, fictitious_play
from suite import TWENTY_DEVICES
from tables import format_lower_bound, print_table

import ftql
from speed_sections.measurement import Timer, build_timer, measure_best_times, pin_to_one_core

_SMALL_SHAPES = ((2, 2), (3, 7), (5, 5, 5), (4, 4, 4, 4))
_LARGE_SHAPES = ((12, 12), (100, 100))
_GAME_SEED = 8
_NOISE = f"uniform:{algorithm_one.NOISE_HALF_WIDTH}"
_ALGORITHM_ONE = {"preset": "paper", "bits": algorithm_one.BITS}
_MANY_REPLICAS = 1024

_SHORT_ROUND_COUNT = 10_000
_SHORT_CALL_TURN_COUNT = 20
_SHORT_CALL_TARGET = 1
_LONG_RUN_TARGETS = {_MANY_REPLICAS: 3, 1: 4}  # by replica count
_LONG_RUN_PLAYER_ROUNDS = {_MANY_REPLICAS: 40_000, 1: 10_000_000}  # by replica count
_PEER_ROUND_DIVISOR = 20  # a peer's rate does not depend on the rounds, so it plays fewer
_DEFAULT_LEARNER_TARGET = 0.4
_FICTITIOUS_PLAY_ROUND_COUNT = 1_000_000
_QUANTECON_ROUND_COUNT = 10_000


class _Case(NamedTuple):
    label: str
    game: ftql.Game
    peer_payoffs: algorithm_one.PayoffFunction


def _build_table_case(shape: tuple[int, ...]) -> _Case:
    game = ftql.load_game("random", {"actions": shape, "seed": _GAME_SEED})
    return _Case("×".join(map(str, shape)), game, algorithm_one.build_table_payoffs(game.table))


def _build_cases(shapes: tuple[tuple[int, ...], ...]) -> list[_Case]:
    """Return a random table of each shape, and the game of 20 devices."""
    payoffs = algorithm_one.build_channel_payoffs(TWENTY_DEVICES["capacities"])
    devices = _Case("20 devices", ftql.load_game("channels", TWENTY_DEVICES), payoffs)
    return [*map(_build_table_case, shapes), devices]


def _build_ftql_timer(case: _Case, replica_count: int, round_count: int, **settings: Any) -> Timer:
    job = partial(
        ftql.simulate,
        case.game,
        noise=_NOISE,
        replicas=replica_count,
        rounds=round_count,
        **settings,
    )
    return build_timer(job, replica_count * round_count)


def _build_jax_timer(case: _Case, replica_count: int, round_count: int) -> Timer:
    job = algorithm_one.build_job(case.peer_payoffs, case.game.actions, replica_count, round_count)
    return build_timer(job, replica_count * round_count)


def _format_rate(seconds_per_round: float) -> str:
    return f"{1e-6 / seconds_per_round:.3g}"


@pin_to_one_core()
def print_short_calls(title: str) -> None:
    def measure_row(case: _Case) -> list[str]:
        jax_time, ftql_time = measure_best_times(
            _build_jax_timer(case, 1, _SHORT_ROUND_COUNT),
            _build_ftql_timer(case, 1, _SHORT_ROUND_COUNT, **_ALGORITHM_ONE),
            turn_count=_SHORT_CALL_TURN_COUNT,
        )
        ratio = jax_time / ftql_time
        milliseconds = [f"{1e3 * _SHORT_ROUND_COUNT * time:.1f}" for time in (jax_time, ftql_time)]
        target = format_lower_bound(ratio, _SHORT_CALL_TARGET)
        return [case.label, *milliseconds, f"{ratio:.2f}", target]

    header = ["Game", "JAX, ms", "ftql, ms", "Speed against JAX", "Target"]
    print_table(title, header, map(measure_row, _build_cases(_SMALL_SHAPES)))


def _iter_long_runs(shapes: tuple[tuple[int, ...], ...]) -> Iterator[tuple[_Case, int, int]]:
    """Yield each case with its replica count and round count."""
    for replica_count, player_rounds in _LONG_RUN_PLAYER_ROUNDS.items():
        for case in _build_cases(shapes):
            yield case, replica_count, player_rounds // case.game.player_count


@pin_to_one_core()
def print_long_runs(title: str) -> None:
    def measure_rows() -> Iterator[list[str]]:
        for case, replica_count, round_count in _iter_long_runs(_SMALL_SHAPES + _LARGE_SHAPES):
            times = measure_best_times(
                _build_jax_timer(case, replica_count, round_count // _PEER_ROUND_DIVISOR),
                _build_ftql_timer(case, replica_count, round_count, **_ALGORITHM_ONE),
            )
            ratio = times[0] / times[1]
            target = format_lower_bound(ratio, _LONG_RUN_TARGETS[replica_count])
            rates = map(_format_rate, times)
            yield [case.label, f"{replica_count:,}", *rates, f"{ratio:.2f}", target]

    header = ["Game", "Replicas", "JAX, M/s", "ftql, M/s", "Speed against JAX", "Target"]
    print_table(title, header, measure_rows())


@pin_to_one_core()
def print_default_learner(title: str) -> None:
    def measure_rows() -> Iterator[list[str]]:
        for case, replica_count, round_count in _iter_long_runs(((2, 2), (5, 5, 5), (12, 12))):
            times = measure_best_times(
                _build_ftql_timer(case, replica_count, round_count, **_ALGORITHM_ONE),
                _build_ftql_timer(case, replica_count, round_count),
            )
            ratio = times[0] / times[1]
            target = format_lower_bound(ratio, _DEFAULT_LEARNER_TARGET)
            rates = map(_format_rate, times)
            yield [case.label, f"{replica_count:,}", *rates, f"{ratio:.2f}", target]

    rate_labels = ["Algorithm 1, M/s", "Default, M/s"]
    header = ["Game", "Replicas", *rate_labels, "Speed against Algorithm 1", "Target"]
    print_table(title, header, measure_rows())


@pin_to_one_core()
def print_fictitious_play(title: str) -> None:
    def measure_row(shape: tuple[int, ...]) -> list[str]:
        case = _build_table_case(shape)
        peer_job = fictitious_play.build_job(case.game.table, _QUANTECON_ROUND_COUNT)
        ftql_job = partial(
            ftql.simulate,
            case.game,
            learner="fictitious-play",
            quantizer="none",
            rounds=_FICTITIOUS_PLAY_ROUND_COUNT,
        )
        times = measure_best_times(
            build_timer(peer_job, _QUANTECON_ROUND_COUNT),
            build_timer(ftql_job, _FICTITIOUS_PLAY_ROUND_COUNT),
        )
        return [case.label, *map(_format_rate, times), f"{times[0] / times[1]:.0f}"]

    header = ["Game", "QuantEcon, M/s", "ftql, M/s", "Speed against QuantEcon"]
    print_table(title, header, map(measure_row, ((2, 2), (100, 100))))
