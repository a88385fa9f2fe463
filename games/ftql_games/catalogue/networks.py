"""Games of many players, which have no table."""

from collections.abc import Iterable, Sequence
from math import isqrt
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike

from ftql_compiler.state import FloatArray
from ftql_games.catalogue.entry import register_game
from ftql_games.errors import GameError
from ftql_games.game import Game
from ftql_games.parameters import ActionCount, NonNegative, PlayerCount, Positive, Seed
from ftql_games.polymatrix import PolymatrixGame
from ftql_games.wireless.channels import ChannelGame
from ftql_games.wireless.fading import FadingPowerControlGame
from ftql_games.wireless.power import PowerControlGame
from ftql_games.wireless.trace import TraceGame
lazy from ftql_games.formats.traces.reader import expand_home_directory, read_trace

MAX_LINKS = 1_000
MAX_EDGES = 100_000
MAX_EDGE_PAYOFFS = 20_000_000

_DEFAULT_CHANNEL_COUNT = 3
_DEFAULT_LINK_COUNT = 4
_DEFAULT_POWERS = (0, 1, 2, 3, 4)
_DEFAULT_NOISE = 0.5
_TRANSMITTER_SPACING = 5  # the side of the square of area per link
_LINK_LENGTH_RANGE = (1, 1.6)
_PATH_LOSS_EXPONENT = 3

Graph = Literal["ring", "line", "star", "grid", "complete", "random"]
Decibels = Annotated[float, Meta(ge=-300, le=300)]
NonEmpty = Meta(min_length=1)


@register_game("channels", "Devices each select a channel, and share its capacity equally")
def build_channels(
    *,
    devices: Annotated[PlayerCount, "the number of devices"] = 6,
    channels: Annotated[
        ActionCount | None, "the number of channels (3), each of capacity 1"
    ] = None,
    capacities: Annotated[
        Annotated[tuple[NonNegative, ...], NonEmpty] | None, "each channel's capacity"
    ] = None,
    gains: Annotated[
        tuple[tuple[NonNegative, ...], ...] | None,
        "a factor on each device's payoff, or a row per device with one for each channel",
    ] = None,
    collisions: Annotated[bool, "whether a shared channel pays nothing"] = False,
) -> Game:
    if capacities and channels not in {None, len(capacities)}:
        raise GameError(f"channels is {channels}, but there are {len(capacities)} capacities")
    return ChannelGame(
        devices,
        capacities=capacities or np.ones(channels or _DEFAULT_CHANNEL_COUNT),
        gains=None if gains is None else _build_matrix("gains", gains),
        collisions=collisions,
    )


@register_game("trace", "Devices each select a channel, whose measured value changes over time")
def build_trace(
    *,
    file: Annotated[str | None, "the measurements: CSV, a workbook or k7"] = None,
    devices: Annotated[
        PlayerCount | None, "the number of devices: by default those that the file names, or 1"
    ] = None,
    receiver: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        "the node (dst) whose senders are the devices: by default that with the most",
    ] = None,
    column: Annotated[str | None, "the heading of the values, if there are several"] = None,
    seconds_per_round: Annotated[
        Positive | None, "the duration of a round: by default the trace spans the run"
    ] = None,
    collisions: Annotated[bool, "whether a shared channel pays nothing"] = True,
) -> Game:
    if not file:
        raise GameError("trace needs its measurements: `game_params.file=PATH`")
    trace = read_trace(expand_home_directory(file), receiver, column)
    return TraceGame(trace, devices or len(trace.device_names) or 1, collisions, seconds_per_round)


@register_game(
    "power-control", "Radio links each select a power, and earn log(1 + SINR) minus its cost"
)
def build_power_control(
    *,
    links: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_LINKS)] | None,
        "the number of links (4) in a random layout",
    ] = None,
    seed: Seed = 0,
    gains: Annotated[
        tuple[tuple[NonNegative, ...], ...] | None,
        "instead of a layout: a row per receiver, with the gain from each transmitter",
    ] = None,
    gains_db: Annotated[tuple[tuple[Decibels, ...], ...] | None, "the gains in dB"] = None,
    powers: Annotated[
        Annotated[tuple[NonNegative, ...], NonEmpty] | None, "the transmit powers in mW (0,1,2,3,4)"
    ] = None,
    powers_dbm: Annotated[
        Annotated[tuple[Decibels, ...], NonEmpty] | None, "the transmit powers in dBm"
    ] = None,
    noise: Annotated[Positive | None, "the noise power at each receiver in mW (0.5)"] = None,
    noise_dbm: Annotated[Decibels | None, "the noise power in dBm"] = None,
    cost: Annotated[NonNegative, "the price of 1 mW of transmit power"] = 0.25,
    fading: Annotated[
        Literal["none", "rayleigh"], "whether each gain has a new random factor in each round"
    ] = "none",
) -> Game:
    _check_exclusive(gains=gains, gains_db=gains_db)
    _check_exclusive(powers=powers, powers_dbm=powers_dbm)
    _check_exclusive(noise=noise, noise_dbm=noise_dbm)
    if gains is not None:
        gain_matrix = _build_matrix("gains", gains)
    elif gains_db is not None:
        gain_matrix = _convert_decibels(_build_matrix("gains_db", gains_db))
    else:
        gain_matrix = _draw_layout_gains(links or _DEFAULT_LINK_COUNT, seed)
    if links not in {None, len(gain_matrix)}:
        raise GameError(f"links is {links}, but the gains have {len(gain_matrix)} rows")
    if noise_dbm is not None:
        noise = float(_convert_decibels(noise_dbm))
    game_class = FadingPowerControlGame if fading == "rayleigh" else PowerControlGame
    return game_class(
        gain_matrix,
        powers=_convert_decibels(powers_dbm) if powers_dbm else powers or _DEFAULT_POWERS,
        noise=noise or _DEFAULT_NOISE,
        cost=cost,
        level_names=[f"{power:g} dBm" for power in powers_dbm or ()],
    )


@register_game(
    "polymatrix", "Players on a graph earn the sum of random games with their neighbours"
)
def build_polymatrix(
    *,
    players: Annotated[PlayerCount, "the number of players"] = 8,
    actions: Annotated[ActionCount, "each player's number of actions"] = 3,
    graph: Annotated[Graph, "the topology"] = "ring",
    degree: Annotated[Positive, "the mean number of neighbours in a random graph"] = 3.0,
    payoffs: Annotated[
        Literal["common", "zero-sum", "general"], "the payoff structure of each edge"
    ] = "common",
    seed: Seed = 0,
) -> Game:
    rng = np.random.default_rng(seed)
    pairs: list[tuple[int, int]] = []
    for player in range(1, players):
        neighbours = _find_lower_neighbours(player, players, graph, degree, rng)
        pairs += [(int(neighbour), player) for neighbour in neighbours]
        if len(pairs) > MAX_EDGES or 2 * len(pairs) * actions**2 > MAX_EDGE_PAYOFFS:
            raise GameError(
                f"polymatrix draws at most {MAX_EDGES:,} edges and {MAX_EDGE_PAYOFFS:,} payoffs"
            )
    first_payoffs, second_payoffs = rng.random((2, len(pairs), actions, actions))
    if payoffs != "general":
        second_payoffs = first_payoffs if payoffs == "common" else -first_payoffs
    edges = [
        (first, second, first_payoffs[index], second_payoffs[index])
        for index, (first, second) in enumerate(pairs)
    ]
    return PolymatrixGame([actions] * players, edges, f"Polymatrix, {graph} graph, seed {seed}")


def _check_exclusive(**parameters: object) -> None:
    if all(value is not None for value in parameters.values()):
        raise GameError(f"specify {' or '.join(parameters)}, not both")


def _convert_decibels(decibels: ArrayLike) -> FloatArray:
    """Convert dB to a power ratio, or dBm to mW."""
    return np.power(10.0, np.asarray(decibels, dtype=np.float64) / 10)


def _build_matrix(parameter: str, rows: Sequence[Sequence[float]]) -> FloatArray:
    if len({len(row) for row in rows}) != 1:
        raise GameError(f"{parameter} needs one or more rows, all of the same length")
    return np.array(rows)


def _draw_layout_gains(link_count: int, seed: int) -> FloatArray:
    """Draw link positions in the complex plane, and return the gains [receiver, transmitter]."""
    rng = np.random.default_rng(seed)
    side_length = _TRANSMITTER_SPACING * np.sqrt(link_count)
    transmitters = side_length * (rng.random(link_count) + 1j * rng.random(link_count))
    link_lengths = rng.uniform(*_LINK_LENGTH_RANGE, link_count)
    receivers = transmitters + link_lengths * np.exp(2j * np.pi * rng.random(link_count))
    distances = np.abs(receivers[:, None] - transmitters)
    gains: FloatArray = np.maximum(distances, 1.0) ** -_PATH_LOSS_EXPONENT
    return gains


def _find_lower_neighbours(
    player: int, player_count: int, graph: Graph, degree: float, rng: np.random.Generator
) -> Iterable[int]:
    """Return the neighbours of `player` that have a lower index."""
    match graph:
        case "line":
            return [player - 1]
        case "ring":
            return [player - 1, 0] if 1 < player == player_count - 1 else [player - 1]
        case "star":
            return [0]
        case "grid":
            column_count = isqrt(player_count - 1) + 1
            left = [player - 1] if player % column_count > 0 else []
            above = [player - column_count] if player >= column_count else []
            return left + above
        case "complete":
            return range(player)
        case "random":
            return map(int, np.flatnonzero(rng.random(player) < degree / (player_count - 1)))
