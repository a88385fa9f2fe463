"""The data of a finished run. docs/results.md defines each field."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from ftql.evaluation.curves import Curve, iter_curve_rows
from ftql_games.table import TableGame

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
Verdict = Literal["equilibrium", "frequencies", "cycling", "frozen", "resting", "unsettled"]

#: Fields of `RunData` that `to_dict` omits, because they are stored in files of their own.
NON_JSON_FIELDS = ("history", "curves", "unnamed_game")
#: Fields that `to_dict` keeps if they are None, since they are unknown and not merely unrequested.
NULLABLE_JSON_FIELDS = frozenset().union(
    ["optimal_welfare", "random_welfare", "efficiency", "fairness", "collision_rate"],
    ["converged", "stable", "nash_conv", "frequency_nash_conv", "played_nash_conv"],
    ["verdict", "verdicts", "theorem"],
)


class DownlinkRates(msgspec.Struct, frozen=True):
    """What one device is sent per active round, as if each replica had its own connection."""

    messages: float
    payload_bits: float
    stream_bytes: float
    ip_bytes: float  # an estimate: the stream, and the IPv4 and TCP headers of its packets


class TrafficStats(msgspec.Struct, frozen=True, omit_defaults=True):
    """Traffic, summed over players. "Down" is towards the agents."""

    payload_bits_down: int
    payload_bits_up: int
    stream_bytes_down: int  # round frames, with msgpack, ZeroMQ and CURVE framing
    stream_bytes_up: int
    overhead_bytes: int  # handshakes, control messages and telemetry
    payoffs_sent: int
    messages_down: int | None = None  # frames that carried feedback; not stored by release 0.1
    per_active_round: DownlinkRates | None = None  # not stored by release 0.1


class TheoremCoverage(msgspec.Struct, frozen=True):
    """Whether Theorem 1 covers the run's settings, and why or why not."""

    covered: bool
    reason: str


class Recovery(msgspec.Struct, frozen=True):
    """How long the efficiency took to return to 90% after an event."""

    round: int  # the rounds completed before the event
    recovery_rounds: int | None  # None if it did not return before the next event or the end


class GameInfo(msgspec.Struct, frozen=True):
    """What a report needs to know of the game. Lists are indexed by player."""

    title: str
    player_names: list[str]
    action_names: list[list[str]]
    payoff_range: float  # the largest of the players' ranges
    payoffs: list[list[list[float]]] | None = None  # the table, for two players with few actions
    capacities: list[float] | None = None  # indexed by channel, if the actions are channels


class NashConvEvaluator(Protocol):
    """Evaluates snapshots against a game."""

    def compute_nash_conv_history(self, snapshots: Sequence[FloatArray]) -> FloatArray:
        """Map [player][replica, snapshot, action] to NashConv as [replica, snapshot]."""


@dataclass(frozen=True)
class StrategyHistory:
    """Snapshots of the tracked replicas' strategies.

    Attributes:
        rounds: [snapshot], the number of completed rounds at each snapshot.
        strategies: [player][replica, snapshot, action].
        nash_conv_source: The values of `nash_conv`, or an evaluator that computes them on first
            access. None if the environment has no fixed game.
        count_rounds: [point], the completed rounds at each row of `action_counts`.
        action_counts: [point, all players' actions], how often each was played in replica 0.
            Only small games in which a player has three actions record them.
    """

    rounds: IntArray
    strategies: list[FloatArray]
    nash_conv_source: FloatArray | NashConvEvaluator | None = field(default=None, repr=False)
    count_rounds: IntArray | None = None
    action_counts: FloatArray | None = None

    @cached_property
    def nash_conv(self) -> FloatArray | None:
        """[replica, snapshot]. Computed on first access, since it can cost as much as the run."""
        source = self.nash_conv_source
        if source is None or isinstance(source, np.ndarray):
            return source
        return source.compute_nash_conv_history(self.strategies)


class RunData(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """One run. Payoffs are in the game's own units."""

    config: dict[str, Any]
    game: GameInfo

    # Play.
    strategies: list[FloatArray]  # [player][replica, action]
    initial_strategies: list[FloatArray] | None = None  # the same, if they vary by replica
    frequencies: list[FloatArray]  # [player][replica, action]
    recent_frequencies: list[FloatArray] | None = None  # the same; not stored by release 0.1
    active_rounds: IntArray | None = None  # [player, replica]; not stored by release 0.1
    absent_players: list[int] = []  # indices of players that are absent in the last round
    mean_payoffs: FloatArray  # [player, replica]
    switching: FloatArray  # [player, replica]
    collision_rate: float | None = None  # for games in which transmissions can collide
    actions: IntArray | None = None  # [round, player], with `trace`; -1 where inactive

    # Welfare: None where unknown or meaningless. Not stored by release 0.1.
    welfare: float | None = None
    optimal_welfare: float | None = None
    optimal_welfare_is_bound: bool = False
    random_welfare: float | None = None
    efficiency: float | None = None
    fairness: float | None = None
    recoveries: list[Recovery] | None = None

    # Equilibrium measures: None if the environment has no fixed game.
    converged: float | None = None
    stable: BoolArray | None = None  # [replica]: those that `converged` counts
    basins: dict[str, float] | None = None  # `converged` by equilibrium, with keys like "0,1"
    nash_conv: float | None = None
    frequency_nash_conv: float | None = None
    played_nash_conv: float | None = None  # not stored by release 0.1
    nash_conv_is_estimate: bool = False
    verdict: Verdict | None = None
    verdicts: dict[str, float] | None = None  # the fraction of tracked replicas with each verdict
    verdict_reason: str | None = None  # a clause that explains `verdict`; not stored by release 0.1
    theorem: TheoremCoverage | None = None

    # With `measures`.
    regrets: FloatArray | None = None  # [player, replica]
    correlated_gap: float | None = None
    coarse_correlated_gap: float | None = None
    joint_play: FloatArray | None = None  # [*action_counts], averaged over replicas

    # Execution.
    digest: str
    seconds: float
    wire: TrafficStats
    bits: list[int | float]  # [player]: the width of its codes; with windows, its budget per round
    saturated: list[int]  # [player]
    missed_rounds: list[int]  # [player]
    unreported_players: list[int] = []  # indices of players that sent no final report
    networked: bool = False  # whether the run was played over sockets
    dropped_frames: int = 0
    resumed_from: int | None = None

    history: StrategyHistory
    curves: Mapping[str, Curve] = {}
    unnamed_game: TableGame | None = None  # a table that `config` has no name or path for

    def __repr__(self) -> str:
        measures = ""
        if self.converged is not None and self.nash_conv is not None:
            measures = (
                f" verdict={self.verdict!r}, converged={self.converged:g},"
                f" nash_conv={self.nash_conv:.3g},"
            )
        return f"{type(self).__name__}({self.game.title!r},{measures} digest={self.digest!r})"

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON types, without `history`, `curves` and unrequested fields."""
        fields = self.select_json_fields()
        builtins: dict[str, Any] = msgspec.to_builtins(fields, enc_hook=np.ndarray.tolist)
        return builtins

    def select_json_fields(self) -> dict[str, Any]:
        """Return the fields of `to_dict` unconverted, since lists of all arrays are large."""
        return {
            name: value
            for name, value in msgspec.structs.asdict(self).items()
            if (value is not None or name in NULLABLE_JSON_FIELDS) and name not in NON_JSON_FIELDS
        }

    def curve_rows(self) -> Iterator[dict[str, Any]]:
        """Yield `curves` with one point a row, as `pandas.DataFrame` accepts it."""
        return iter_curve_rows(self.curves)

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield `history` with one probability a row, as `pandas.DataFrame` accepts it."""
        snapshot_rounds = self.history.rounds.tolist()
        for player, snapshots in enumerate(self.history.strategies):
            action_names = self.game.action_names[player]
            for replica, strategies in enumerate(snapshots.tolist()):
                for completed_rounds, strategy in zip(snapshot_rounds, strategies, strict=True):
                    for action, probability in enumerate(strategy):
                        yield {
                            "round": completed_rounds,
                            "replica": replica,
                            "player": player,
                            "action": action,
                            "action_name": action_names[action],
                            "probability": probability,
                        }
