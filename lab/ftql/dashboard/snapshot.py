"""The state of a run as the page and the metrics see it. Its size does not grow with the rounds."""

from enum import StrEnum

import msgspec

from ftql.reports.player_panel import ActionShares, PlayerList


class RunStatus(StrEnum):
    """The last three statuses are final."""

    STARTING = "starting"
    RUNNING = "running"
    FINISHED = "finished"
    INTERRUPTED = "interrupted"
    FAILED = "failed"


class AgentStatus(StrEnum):
    CONNECTED = "connected"
    LATE = "late"  # it is connected, but play waits for it or continues without it
    GONE = "gone"  # its connection closed
    WAITING = "waiting"  # it has not joined this coordinator yet
    ABSENT = "absent"  # a scheduled event removed its player


class Totals(msgspec.Struct, frozen=True, kw_only=True):
    """Sums over all players and replicas, from the start of the run."""

    rounds: int = 0
    actions: int = 0
    payoff: float = 0.0
    collisions: int | None = None
    bits_down: int = 0
    bits_up: int = 0
    messages_down: int = 0


class Rates(msgspec.Struct, frozen=True, kw_only=True):
    """Means over the interval that ends at `rounds`. A value that is undefined is None."""

    rounds: int
    welfare: float
    optimal_welfare: float | None
    efficiency: float | None
    collision_rate: float | None
    bits_per_action: float | None


class LogEntry(msgspec.Struct, frozen=True):
    """Something that happened after `rounds` rounds. Charts mark the scheduled entries."""

    rounds: int
    text: str
    is_scheduled: bool = False


class RunDescription(msgspec.Struct, frozen=True, kw_only=True):
    """The part of a snapshot that is constant during a run."""

    title: str
    subtitle: str
    round_count: int
    replica_count: int
    has_channels: bool
    player_list: PlayerList


class Snapshot(msgspec.Struct, frozen=True, kw_only=True):
    """One immutable sample of a run.

    Attributes:
        is_final: Whether no snapshot follows this one.
        conclusion: The result or the error, once the run has ended.
        play: [displayed player], its recent play in replica 0.
        loads: [action], its recent mean number of players in replica 0. It is empty unless all
            players have the same actions.
        recent: The rates of the latest rounds.
        history: The rates of consecutive intervals that cover the rounds observed so far.
        is_optimum_bound: Whether `optimal_welfare` is only an upper bound.
        agent_statuses: [displayed player]; None where there is nothing to report.
        agent_counts: The number of agents with each status; empty in a simulation.
        overhead_bytes: Handshakes, control messages and telemetry between agents and coordinator.
    """

    run: RunDescription
    status: RunStatus = RunStatus.STARTING
    is_final: bool = False
    conclusion: str = ""
    totals: Totals = Totals()
    play: list[ActionShares] = []
    loads: list[float] = []
    recent: Rates | None = None
    history: list[Rates] = []
    is_optimum_bound: bool = False
    agent_statuses: list[AgentStatus | None] = []
    agent_counts: dict[AgentStatus, int] = {}
    overhead_bytes: int = 0
    log: list[LogEntry] = []
