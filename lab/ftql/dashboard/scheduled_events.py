"""The experiment's `events`, as log entries and as the players that are absent."""

from bisect import bisect_left
from operator import attrgetter

import numpy as np

from ftql.config.events import Event, parse_events
from ftql.config.experiment import Experiment
from ftql.dashboard.snapshot import LogEntry
from ftql.evaluation.absences import AbsenceTable

_MAX_TEXT_LENGTH = 80
_get_start_round = attrgetter("start_round")


class ScheduledEvents:
    """Follows the events that have taken effect."""

    def __init__(self, experiment: Experiment) -> None:
        events = parse_events(experiment.settings.events or ())
        self._events = sorted(
            events.presence_events + events.parameter_events, key=_get_start_round
        )
        self._logged_count = 0
        self._timeline = experiment.environment_config.timeline
        self._absences = AbsenceTable(experiment.player_configs)

    def pop_entries(self, completed_rounds: int, max_count: int) -> list[LogEntry]:
        """Describe the last `max_count` events that have taken effect since the previous call."""
        end_index = bisect_left(self._events, completed_rounds, key=_get_start_round)
        events = self._events[max(self._logged_count, end_index - max_count) : end_index]
        self._logged_count = end_index
        return [
            LogEntry(event.start_round, self._describe_event(event), is_scheduled=True)
            for event in events
        ]

    def find_absent_players(self, completed_rounds: int) -> list[int]:
        """Return the players that were absent in the last completed round, or else in the first."""
        round_index = max(completed_rounds - 1, 0)
        absent_players: list[int] = self._absences.find_absent_players(round_index).tolist()
        return absent_players

    def _describe_event(self, event: Event) -> str:
        """Name the channel if only one capacity changes, and otherwise repeat the event."""
        if event.key == "capacities" and event.start_round > 0:
            segment = bisect_left(self._timeline.start_rounds, event.start_round)
            before = np.asarray(self._timeline.get_game(segment - 1).capacities)
            after = np.asarray(self._timeline.get_game(segment).capacities)
            changed_channels = np.flatnonzero(before != after)
            if len(changed_channels) == 1:
                (channel,) = changed_channels
                return f"channel {channel}: capacity {before[channel]:g} → {after[channel]:g}"
        text = f"{event.key}={event.value_text}"
        return text if len(text) <= _MAX_TEXT_LENGTH else f"{text[:_MAX_TEXT_LENGTH]}…"
