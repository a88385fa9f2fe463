"""What a coordinator reports during a run. `str(event)` is the event's log line."""

from dataclasses import dataclass

MAX_LISTED_PLAYERS = 10


@dataclass(frozen=True)
class WaitingForPlayers:
    """The run is stalled. `completed_rounds` is None until all players have joined."""

    players: tuple[int, ...]
    completed_rounds: int | None

    def __str__(self) -> str:
        noun = "player" if len(self.players) == 1 else "players"
        indices = ", ".join(map(str, self.players[:MAX_LISTED_PLAYERS]))
        if len(self.players) > MAX_LISTED_PLAYERS:
            indices += f" and {len(self.players) - MAX_LISTED_PLAYERS:,} more"
        if self.completed_rounds is None:
            return f"waiting for {noun} {indices} to join"
        return f"waiting for {noun} {indices} after round {self.completed_rounds:,}"


@dataclass(frozen=True)
class StallEnded:
    """The run has made progress after a WaitingForPlayers event."""

    completed_rounds: int

    def __str__(self) -> str:
        return f"play continues at round {self.completed_rounds:,}"


@dataclass(frozen=True)
class PlayerTakenOver:
    """An agent has replaced one whose connection closed."""

    player: int
    completed_rounds: int

    def __str__(self) -> str:
        return (
            f"another agent took over player {self.player} after round {self.completed_rounds:,}:"
            " the previous agent's connection closed"
        )


@dataclass(frozen=True)
class TakeoverRejected:
    """An agent asked for a player whose agent is still connected."""

    player: int

    def __str__(self) -> str:
        return f"refused a second agent for player {self.player}: the first is still connected"


type Event = WaitingForPlayers | StallEnded | PlayerTakenOver | TakeoverRejected
