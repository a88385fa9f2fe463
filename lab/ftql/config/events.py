"""The setting `events`: players that leave and join, and game parameters that change."""

import re
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ftql_games.parameters import normalize_name
from ftql_protocol.config import MAX_ROUNDS
from ftql_protocol.errors import InputError

EVENT_SYNTAX = "ROUND:KEY=VALUE, like 5000:leave=3, 5000:join=3-7 or 5000:capacities=0.1,0.9"
MAX_PRESENCE_CHANGES = 1_000_000  # summed over players
MAX_PLAYER_CHANGES = 10_000  # of one player, whose welcome lists its absences

_LEAVE = "leave"
_JOIN = "join"
_EVENT_PATTERN = re.compile(r"\s*(\d[\d_]{0,19})\s*:\s*([A-Za-z][\w-]*)\s*=\s*(\S.*?)\s*", re.ASCII)
_PLAYER_RANGE_PATTERN = re.compile(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", re.ASCII)

type Absences = tuple[tuple[int, int], ...]


class Event(NamedTuple):
    """A change that holds from the round with the index `start_round`, counted from 0."""

    start_round: int
    key: str
    value_text: str

    def __str__(self) -> str:
        return f"{self.start_round}:{self.key}={self.value_text}"


@dataclass(frozen=True)
class Events:
    """The events of a run, each list in round order."""

    presence_events: list[Event]
    parameter_events: list[Event]


def parse_events(texts: Iterable[str]) -> Events:
    """Parse each event, or raise InputError. The keys of parameter events are not checked."""
    events = sorted(map(_parse_event, texts), key=lambda event: event.start_round)
    parameter_events = [event for event in events if event.key not in (_LEAVE, _JOIN)]
    _check_unique_values(parameter_events)
    return Events(
        presence_events=[event for event in events if event.key in (_LEAVE, _JOIN)],
        parameter_events=parameter_events,
    )


def _check_unique_values(parameter_events: list[Event]) -> None:
    """Reject two values for one parameter in one round."""
    first_events: dict[tuple[int, str], Event] = {}
    for event in parameter_events:
        first_event = first_events.setdefault((event.start_round, normalize_name(event.key)), event)
        if first_event.value_text != event.value_text:
            raise _build_error(f"{event.key} has two values in round {event.start_round}")


def _parse_event(text: str) -> Event:
    match = _EVENT_PATTERN.fullmatch(text)
    if not match:
        raise _build_error(f"{reprlib.repr(text)} is not {EVENT_SYNTAX}")
    start_round = int(match[1].replace("_", ""))
    if start_round >= MAX_ROUNDS:
        raise _build_error(f"the round of {reprlib.repr(text)} must be below {MAX_ROUNDS:,}")
    is_presence_event = match[2].lower() in (_LEAVE, _JOIN)
    return Event(start_round, match[2].lower() if is_presence_event else match[2], match[3])


def check_event_rounds(events: Events, round_count: int) -> None:
    """Reject an event that would never happen."""
    for event in events.presence_events + events.parameter_events:
        if event.start_round >= round_count:
            raise _build_error(
                f"{_quote_event(event)} is after the last round, whose index is {round_count - 1}:"
                " increase `rounds`"
            )


def compute_absences(events: Events, player_count: int) -> list[Absences]:
    """Return [player]: the value of `TimingConfig.absences`."""
    changes: list[list[Event]] = [[] for _ in range(player_count)]
    change_count = 0
    for event in events.presence_events:
        for players in _parse_player_ranges(event, player_count):
            change_count += len(players)
            if change_count > MAX_PRESENCE_CHANGES:
                raise _build_error(
                    f"players leave or join more than {MAX_PRESENCE_CHANGES:,} times"
                )
            for player in players:
                changes[player].append(event)
    return [_pair_changes(player, changes[player]) for player in range(player_count)]


def _parse_player_ranges(event: Event, player_count: int) -> list[range]:
    ranges = []
    for text in event.value_text.split(","):
        match = _PLAYER_RANGE_PATTERN.fullmatch(text)
        players = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not players or players.stop > player_count:
            raise _build_error(
                f"{_quote_event(event)} must name players from 0 to {player_count - 1},"
                " singly or as FIRST-LAST"
            )
        ranges.append(players)
    return ranges


def _pair_changes(player: int, changes: list[Event]) -> Absences:
    if len(changes) > MAX_PLAYER_CHANGES:
        raise _build_error(f"player {player} leaves or joins over {MAX_PLAYER_CHANGES:,} times")
    for previous, event in pairwise(changes):
        if previous.start_round == event.start_round:
            raise _build_error(f"player {player} has two events in round {event.start_round}")
        if previous.key == event.key:
            raise _build_error(
                f"player {player} cannot {event.key} in round {event.start_round}, since it"
                f" already did in round {previous.start_round}"
            )
    bounds = [event.start_round for event in changes]
    if changes and changes[0].key == _JOIN:
        bounds.insert(0, 0)
    if changes and changes[-1].key == _LEAVE:
        bounds.append(MAX_ROUNDS)
    absences = zip(bounds[::2], bounds[1::2], strict=True)
    return tuple((start, end) for start, end in absences if start < end)


def _quote_event(event: Event) -> str:
    return reprlib.repr(str(event))


def _build_error(cause: str) -> InputError:
    return InputError(f"`events`: {cause}", parameter="events")
