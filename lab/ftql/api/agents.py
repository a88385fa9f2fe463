"""`agent` and `connect`: players that join a coordinator. This path imports no coordinator."""

from collections.abc import Iterable, Iterator, Set
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Unpack

from msgspec import Meta, structs

from ftql.api.arguments import PathLike, convert_address, validate_keywords
from ftql.config.agent_overrides import parse_agent_overrides
from ftql.config.keywords import AgentKeywords
from ftql.config.settings import DEFAULT_TIMEOUT, RawSettings
from ftql.config.values import convert_value
from ftql_agent.device import AgentOptions, AgentResult, Device, connect_device, run_agents
from ftql_games.game import MAX_PLAYERS
from ftql_protocol.errors import InputError

_PlayerIndex = Annotated[int, Meta(ge=0, le=MAX_PLAYERS - 1)]
_PlayerIndices = Annotated[tuple[_PlayerIndex, ...], Meta(min_length=1)]


@validate_keywords
def agent(
    address: str,
    players: int | Iterable[int],
    *,
    keys: PathLike | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    **overrides: Unpack[AgentKeywords],
) -> list[AgentResult]:
    """Play one or several players of a coordinator's game until the run ends.

    Args:
        address: The coordinator's address, such as "tcp://127.0.0.1:5555".
        players: One player index or several, from 0.
        keys: A directory of CURVE keys, which encrypt and authenticate the connection.
        timeout: The inactivity timeout in seconds.
        **overrides: Settings that replace the coordinator's for these players; docs/options.md
            marks those that an agent may set.

    Returns:
        Each player's `rounds` and final `strategy`, as [replica, action].
    """
    listed_players = list(players) if isinstance(players, Iterator | Set) else players
    indices = convert_value("players", _PlayerIndices, listed_players)
    if not indices or len(set(indices)) < len(indices):
        raise InputError("`players` must name one player or more, each once", parameter="players")
    return run_agents(_build_options(address, keys, timeout, overrides), indices)


@validate_keywords
def connect(
    address: str,
    player: int,
    *,
    acknowledge: bool = False,
    keys: PathLike | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    **overrides: Unpack[AgentKeywords],
) -> AbstractContextManager[Device]:
    """Join as one player whose rounds the caller drives: `with connect(...) as device`.

    `player` is an index from 0. With `acknowledge`, the device tells the coordinator which codes
    arrived, and so may call `play(action, received=False)`. The other parameters are those of
    `agent`.
    """
    index = convert_value("player", _PlayerIndex, player)
    if index is None:
        raise InputError("`player` is required: expected an index from 0", parameter="player")
    options = _build_options(address, keys, timeout, overrides)
    device_overrides = structs.replace(options.overrides, acknowledge=bool(acknowledge))
    return connect_device(replace(options, overrides=device_overrides), index)


def _build_options(
    address: str, key_directory: PathLike | None, timeout: float, raw_settings: RawSettings
) -> AgentOptions:
    overrides, custom_learners, custom_quantizers = parse_agent_overrides(raw_settings)
    return AgentOptions(
        address=convert_address("address", address),
        key_directory=Path(key_directory) if key_directory else None,
        timeout=timeout,
        overrides=overrides,
        custom_learners=custom_learners,
        custom_quantizers=custom_quantizers,
    )
