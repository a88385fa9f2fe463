"""Rounds over loopback TCP, and what an open dashboard costs."""

import json
import threading
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener

from peers import echo
from tables import format_lower_bound, print_table

import ftql
from speed_sections.measurement import measure_best_times

_TCP_CASES = ((2, 1), (8, 1), (2, 256))  # agent count, batch size
_MESSAGE_COUNT = 20_000  # in each direction, about
_TCP_TURN_COUNT = 5
_LOCK_STEP_TARGET = 0.85
_DASHBOARD_TARGET = 0.9
_DASHBOARD_CASES = {
    "`run`, 2 agents": partial(ftql.run, "channels", game_params={"devices": 2}, rounds=10_000),
    "`simulate`, 20 devices, 256 replicas": partial(
        ftql.simulate, "channels", game_params={"devices": 20}, replicas=256, rounds=10_000
    ),
}


def _measure_tcp_row(agent_count: int, batch_size: int) -> list[str]:
    frame_count = _MESSAGE_COUNT // (agent_count + 1)
    round_count = frame_count * batch_size
    settings = {"game_params": {"devices": agent_count}, "batch": batch_size, "rounds": round_count}
    times = measure_best_times(
        lambda: echo.measure_seconds(agent_count, frame_count) / frame_count,
        lambda: ftql.run("channels", **settings).seconds / round_count,
        turn_count=_TCP_TURN_COUNT,
    )
    ratio = times[0] / times[1]
    rates = [f"{1 / time:,.0f}" for time in times]
    target = format_lower_bound(ratio, _LOCK_STEP_TARGET) if batch_size == 1 else ""
    return [str(agent_count), str(batch_size), *rates, f"{ratio:.2f}", target]


def print_tcp_rounds(title: str) -> None:
    rate_labels = ["Echo, rounds/s", "ftql, rounds/s"]
    header = ["Agents", "`batch`", *rate_labels, "Speed against the echo", "Target"]
    print_table(title, header, (_measure_tcp_row(*case) for case in _TCP_CASES))


def _poll_snapshots(dashboard_url: str) -> None:
    """Request every snapshot until the final one, as the page does."""
    opener = build_opener(ProxyHandler({}))
    version = ""
    while True:
        url = urljoin(dashboard_url, f"/snapshot?viewer=benchmark&version={version}")
        with opener.open(url) as response:
            body = json.load(response)
        if body["snapshot"]["is_final"]:
            return
        version = body["version"]


def _measure_watched_seconds(play: Callable[..., Any]) -> float:
    """Return the seconds of play while a client polls the dashboard."""
    clients = []

    def start_client(message: str) -> None:
        if message.startswith("dashboard at "):
            clients.append(threading.Thread(target=_poll_snapshots, args=(message.split()[-1],)))
            clients[0].start()

    seconds: float = play(dashboard=0, notify=start_client).seconds
    clients[0].join()
    return seconds


def print_dashboard_cost(title: str) -> None:
    def measure_row(label: str) -> list[str]:
        play = _DASHBOARD_CASES[label]
        times = measure_best_times(lambda: play().seconds, partial(_measure_watched_seconds, play))
        ratio = times[0] / times[1]
        seconds = [f"{time:.2f}" for time in times]
        return [label, *seconds, f"{ratio:.2f}", format_lower_bound(ratio, _DASHBOARD_TARGET)]

    header = ["Job", "No dashboard, s", "Dashboard open, s", "Speed against none", "Target"]
    print_table(title, header, map(measure_row, _DASHBOARD_CASES))
