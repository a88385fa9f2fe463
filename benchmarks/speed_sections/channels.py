"""Devices that learn channels from acknowledgements: nine channels, and the IoT network."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np
from peers import bandits
from peers.default_learner import DefaultLearner
from suite import NINE_CHANNEL_MEANS
from tables import format_lower_bound, format_upper_bound, print_table

import ftql
from speed_sections.measurement import build_timer, measure_best_times, pin_to_one_core

_PEER_LEARNERS = {"thompson": bandits.Thompson, "kl-ucb": bandits.KlUcb, "ftql": DefaultLearner}
_NINE_CHANNEL_DEVICE_COUNT = 6
_NINE_CHANNEL_REPLICA_COUNT = 1000
_NINE_CHANNEL_ROUND_COUNT = 1000
_PEER_ROUND_COUNT = 100  # a peer does the same work in every round, so it plays fewer
_NINE_CHANNEL_TARGET = 2

_IOT_DEVICE_COUNT = 2000
_IOT_ACTIVITY = 0.001
_IOT_SLOT_COUNT = 1_000_000
_IOT_SUCCESS_RATES = [0.58, 0.7, 0.84, 0.84, 0.91, 0.91, 0.96, 0.87, 0.98, 0.85]
_IOT_TARGET = 3
_IOT_TURN_COUNT = 3  # the first may compile


def _simulate_channels(
    device_count: int, success_rates: list[float], **settings: Any
) -> ftql.Result:
    game_params = {"devices": device_count, "capacities": success_rates, "collisions": True}
    return ftql.simulate("channels", game_params=game_params, noise="bernoulli", **settings)


@pin_to_one_core()
def print_nine_channels(title: str) -> None:
    def measure_row(learner: str) -> list[str]:
        experiment = bandits.Experiment(
            learner_class=_PEER_LEARNERS[learner],
            channel_means=NINE_CHANNEL_MEANS,
            device_count=_NINE_CHANNEL_DEVICE_COUNT,
            replica_count=_NINE_CHANNEL_REPLICA_COUNT,
            round_count=_PEER_ROUND_COUNT,
        )
        ftql_job = partial(
            _simulate_channels,
            _NINE_CHANNEL_DEVICE_COUNT,
            NINE_CHANNEL_MEANS,
            learner=learner,
            replicas=_NINE_CHANNEL_REPLICA_COUNT,
            rounds=_NINE_CHANNEL_ROUND_COUNT,
        )
        times = measure_best_times(
            build_timer(bandits.build_numpy_job(experiment), _PEER_ROUND_COUNT),
            build_timer(bandits.build_jax_job(experiment), _PEER_ROUND_COUNT),
            build_timer(ftql_job, _NINE_CHANNEL_ROUND_COUNT),
        )
        *peer_times, ftql_time = times
        ratio = min(peer_times) / ftql_time
        microseconds = [f"{1e6 * time:,.0f}" for time in times]
        target = format_lower_bound(ratio, _NINE_CHANNEL_TARGET)
        return [f"`{learner}`", *microseconds, f"{ratio:.2f}", target]

    time_labels = [f"{name}, µs a round" for name in ("NumPy", "JAX", "ftql")]
    header = ["Learner", *time_labels, "Speed against the faster peer", "Target"]
    print_table(title, header, map(measure_row, _PEER_LEARNERS))


def _measure_call_and_play(simulate: Callable[[], ftql.Result]) -> tuple[float, float]:
    start_time = perf_counter()
    play_seconds = simulate().seconds
    return perf_counter() - start_time, play_seconds


@pin_to_one_core()
def print_iot_network(title: str) -> None:
    def measure_rows(learner: str) -> Iterator[list[str]]:
        simulate = partial(
            _simulate_channels, _IOT_DEVICE_COUNT, _IOT_SUCCESS_RATES, learner=learner
        )
        jobs = [
            partial(simulate, rounds=round(_IOT_ACTIVITY * _IOT_SLOT_COUNT)),
            partial(simulate, rounds=_IOT_SLOT_COUNT, activity=_IOT_ACTIVITY),
        ]
        turns = [[_measure_call_and_play(job) for job in jobs] for _ in range(_IOT_TURN_COUNT)]
        best_times = np.min(turns, axis=0).T  # [timed part, job]
        for part, times in zip(("The whole call", "The play"), best_times, strict=True):
            ratio = times[1] / times[0]
            seconds = [f"{time:.2f}" for time in times]
            target = format_upper_bound(ratio, _IOT_TARGET)
            yield [f"`{learner}`", part, *seconds, f"{ratio:.2f}", target]

    time_labels = ["All active, s", "Sleeping, s", "Time against all active"]
    rows = chain.from_iterable(map(measure_rows, ("ftql", "thompson")))
    print_table(title, ["Learner", "Timed part", *time_labels, "Target"], rows)
