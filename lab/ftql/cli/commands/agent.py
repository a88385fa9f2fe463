"""`ftql agent`. It runs on devices, so it must import no coordinator, analysis or chart code."""

import os
import re
from typing import Annotated

import ftql
from ftql.cli.console import announce_compilation, print_json, print_line, print_status
from ftql.cli.options import NETWORK_PANEL, JsonOption, KeysOption, TimeoutOption, declare_option
from ftql.cli.settings_options import add_settings_options
from ftql.config.settings import AGENT_SETTINGS, DEFAULT_ADDRESS, DEFAULT_TIMEOUT, RawSettings
from ftql.reports.text.formatting import format_count, format_top_actions
from ftql_protocol.errors import InputError

_MAX_LISTED_PLAYERS = 10
_PLAYER_RANGE_PATTERN = re.compile(r"(?P<first>[0-9]{1,5})(?:(?:-|\.\.)(?P<last>[0-9]{1,5}))?")

ConnectOption = Annotated[
    str,
    declare_option(
        help_text=f"The coordinator's address; {DEFAULT_ADDRESS} by default.",
        panel=NETWORK_PANEL,
        metavar="ADDR",
    ),
]
PlayerOption = Annotated[
    str | None,
    declare_option(
        help_text="Player indices: 3, or several as 0-49 or 0,2.", panel=NETWORK_PANEL, metavar="I"
    ),
]


@add_settings_options(include=AGENT_SETTINGS)
def run_agent(
    raw_settings: RawSettings,
    connect: ConnectOption = DEFAULT_ADDRESS,
    player: PlayerOption = None,
    keys: KeysOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    json: JsonOption = False,
) -> None:
    """Join a coordinator's game. Unspecified settings come from the coordinator.

    Example: ftql agent --connect tcp://127.0.0.1:5555 --player 0 --bits 1
    """
    players = _parse_player_indices(player or "")
    # NumPy starts a BLAS thread for each core when it is imported, and no learner uses them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with announce_compilation():
        results = ftql.agent(connect, players, keys=keys, timeout=timeout, **raw_settings)
    if json:
        print_json({"players": [result.to_dict() for result in results]})
        return
    for result in results[:_MAX_LISTED_PLAYERS]:
        line = f"player {result.player} finished {format_count(result.rounds, 'round')}"
        if result.strategy is not None:
            line += f", at action {format_top_actions(result.strategy[0])}"
        print_line(line)
    if len(results) > _MAX_LISTED_PLAYERS:
        print_line(f"and {len(results) - _MAX_LISTED_PLAYERS:,} more; --json lists all")
    if dropped_count := sum(result.dropped_frames for result in results):
        print_status(f"dropped {format_count(dropped_count, 'malformed frame')}")


def _parse_player_indices(text: str) -> list[int]:
    """Parse comma-separated indices and inclusive ranges, such as "0,2,10-19"."""
    players: list[int] = []
    for part in text.split(","):
        match = _PLAYER_RANGE_PATTERN.fullmatch(part.strip())
        indices = range(0)
        if match:
            indices = range(int(match["first"]), int(match["last"] or match["first"]) + 1)
        if not indices:
            raise InputError("`player` must be player indices from 0, such as 3, 0-49 or 0,2")
        players.extend(indices)
    return players
