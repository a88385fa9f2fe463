"""What the verdict and the measures of a large game cost, against its play."""

import time
from typing import Any
from unittest import mock

import numpy as np
from tables import format_upper_bound, print_table

import ftql
from ftql.runners import simulator
from ftql_games.function import from_function
from speed_sections.measurement import measure_seconds, pin_to_one_core

_DEVICE_COUNT = 10_000
_CHANNEL_COUNT = 50
_ROUND_COUNT = 100
_TURN_COUNT = 2  # the first may compile
_PYTHON_GAME_PLAYER_COUNT = 18  # 2¹⁸ profiles, too many for a table
_PYTHON_GAME_ROUND_COUNTS = (10, 1000, 10_000)
_TARGET = 1


def _measure_phases() -> tuple[float, float, float]:
    """Return the seconds of one call's set-up, play and evaluation."""
    build_result = simulator.build_result
    evaluation_seconds = 0.0

    def build_timed_result(*arguments: Any) -> Any:
        nonlocal evaluation_seconds
        start_time = time.perf_counter()
        result = build_result(*arguments)
        evaluation_seconds = time.perf_counter() - start_time
        return result

    capacities = np.linspace(0.5, 1, _CHANNEL_COUNT).tolist()
    game_params = {"devices": _DEVICE_COUNT, "capacities": capacities}
    results = []
    with mock.patch.object(simulator, "build_result", build_timed_result):
        total_seconds = measure_seconds(
            lambda: results.append(
                ftql.simulate("channels", game_params=game_params, rounds=_ROUND_COUNT)
            )
        )
    play_seconds = results[0].seconds
    return total_seconds - play_seconds - evaluation_seconds, play_seconds, evaluation_seconds


@pin_to_one_core()
def print_evaluation_time(title: str) -> None:
    phase_seconds = np.min([_measure_phases() for _ in range(_TURN_COUNT)], axis=0)
    ratio = phase_seconds[2] / phase_seconds[1]
    seconds = [f"{value:.2f}" for value in phase_seconds]
    header = ["Set-up, s", "Play, s", "Evaluation, s", "Evaluation against play", "Target"]
    print_table(title, header, [[*seconds, f"{ratio:.2f}", format_upper_bound(ratio, _TARGET)]])


def _count_python_game_calls(round_count: int) -> list[str]:
    call_count = 0

    def compute_minority_payoffs(actions: tuple[int, ...]) -> list[float]:
        nonlocal call_count
        call_count += 1
        return [1 - actions.count(action) / len(actions) for action in actions]

    game = from_function(compute_minority_payoffs, (2,) * _PYTHON_GAME_PLAYER_COUNT, bounds=(0, 1))
    loading_call_count = call_count
    ftql.simulate(game, rounds=round_count)
    extra_call_count = call_count - loading_call_count - round_count
    ratio = extra_call_count / round_count
    counts = [f"{count:,}" for count in (round_count, loading_call_count, extra_call_count)]
    return [*counts, f"{ratio:.2f}", format_upper_bound(ratio, _TARGET)]


def print_python_game_calls(title: str) -> None:
    call_labels = ["Calls in play", "Calls to load the game", "Other calls"]
    header = [*call_labels, "Other calls against play", "Target"]
    print_table(title, header, map(_count_python_game_calls, _PYTHON_GAME_ROUND_COUNTS))
