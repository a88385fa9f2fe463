"""The welfare of the best central assignment and of random choice, in each phase of a run.

A phase is a range of rounds with one game in force and one set of players present.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched, islice

import numpy as np

from ftql.config.experiment import Experiment
from ftql.evaluation.absences import AbsenceTable
from ftql.evaluation.result import BoolArray, FloatArray, IntArray
from ftql_coordinator.metrics.checkpoint_plan import list_event_rounds
from ftql_games.game import Game
from ftql_games.welfare import WelfareLevels, compute_channel_levels, compute_welfare_levels
from ftql_games.wireless.trace import TraceTimeline

# For each range of rounds without a join or a leave: its number of phases, and its activities.
type _ActivityRanges = Iterable[tuple[int, FloatArray]]

_MIN_ENUMERATED_PROFILES = 4096  # a longer run may enumerate one profile for each of its rounds
_MAX_ENUMERATED_PAYOFFS = 10_000_000
_MAX_BATCH_PAYOFFS = 100_000


@dataclass(frozen=True)
class WelfareReference:
    """Expected welfare per round.

    Attributes:
        boundaries: [phase + 1], the completed rounds at which each phase starts, then all rounds.
        optimal: [phase], for the best assignment that knows the mean payoffs.
        random: [phase], for uniformly random actions.
        active_counts: [phase], the expected number of active players.
        is_bound: Whether `optimal` is only an upper bound.
        has_ratio_scale: Whether the ratio of two welfares has a meaning.
    """

    boundaries: IntArray
    optimal: FloatArray
    random: FloatArray
    active_counts: FloatArray
    is_bound: bool
    has_ratio_scale: bool

    def accumulate_optimal(self, completed_rounds: IntArray) -> FloatArray:
        """Return the total of `optimal` up to each of `completed_rounds`."""
        return self._accumulate(self.optimal, completed_rounds)

    def accumulate_random(self, completed_rounds: IntArray) -> FloatArray:
        """Return the total of `random` up to each of `completed_rounds`."""
        return self._accumulate(self.random, completed_rounds)

    def accumulate_active_counts(self, completed_rounds: IntArray) -> FloatArray:
        """Return the total of `active_counts` up to each of `completed_rounds`."""
        return self._accumulate(self.active_counts, completed_rounds)

    def _accumulate(self, rates: FloatArray, completed_rounds: IntArray) -> FloatArray:
        totals = np.cumulative_sum(rates * np.diff(self.boundaries), include_initial=True)
        return np.interp(completed_rounds, self.boundaries, totals)


def compute_welfare_reference(experiment: Experiment) -> WelfareReference | None:
    """Return the run's optimal and random welfare, or None if they are unknown."""
    if not experiment.game.has_known_payoffs:
        return None
    settings = experiment.settings
    timeline = experiment.environment_config.timeline
    change_rounds = list_event_rounds(experiment.player_configs)
    start_rounds = np.union1d(timeline.start_rounds, [0, *change_rounds])
    start_rounds = start_rounds[start_rounds < settings.rounds]
    starts_segment = np.isin(start_rounds, timeline.start_rounds, kind="sort")
    phase_counts = np.diff(np.searchsorted(start_rounds, [0, *change_rounds, settings.rounds]))
    activities = list(_iter_activities(experiment, [0, *change_rounds]))
    if settings.population > 1 and min(activity.min() for activity in activities) < 1:
        return None  # which members meet then depends on who is active
    role_activities = [activity[:: settings.population] for activity in activities]
    ranges = zip(phase_counts.tolist(), role_activities, strict=True)
    all_levels: Iterator[WelfareLevels | None]
    if isinstance(timeline, TraceTimeline):
        phase_payoffs = _repeat_by_phase(timeline.iter_solo_payoffs(), starts_segment)
        all_levels = _iter_trace_levels(experiment, phase_payoffs, ranges)
    else:
        games = _repeat_by_phase(timeline.iter_games(), starts_segment)
        all_levels = _iter_game_levels(experiment, games, ranges, len(start_rounds))

    levels = []
    for level in all_levels:
        if level is None:
            return None
        levels.append(level)
    return WelfareReference(
        boundaries=np.append(start_rounds, settings.rounds),
        optimal=settings.population * np.concatenate([level.optimal for level in levels]),
        random=settings.population * np.concatenate([level.random for level in levels]),
        active_counts=np.repeat([activity.sum() for activity in activities], phase_counts),
        is_bound=any(level.is_bound for level in levels),
        has_ratio_scale=all(level.has_ratio_scale for level in levels),
    )


def _repeat_by_phase[Item](by_segment: Iterator[Item], starts_segment: BoolArray) -> Iterator[Item]:
    """Yield the item of each phase's segment. The first phase starts a segment."""
    for is_new_segment in starts_segment.tolist():
        if is_new_segment:
            item = next(by_segment)
        yield item


def _iter_activities(experiment: Experiment, rounds: list[int]) -> Iterator[FloatArray]:
    """Yield each player's activity in each of `rounds`, which is 0 while it is absent."""
    configs = experiment.player_configs
    full_activity = np.array([config.activity for config in configs])
    absences = AbsenceTable(configs)
    for round_index in rounds:
        activity = full_activity.copy()
        activity[absences.find_absent_players(round_index)] = 0
        yield activity


def _iter_game_levels(
    experiment: Experiment, games: Iterator[Game], ranges: _ActivityRanges, phase_count: int
) -> Iterator[WelfareLevels | None]:
    played_profile_count = experiment.settings.rounds * experiment.settings.replicas // phase_count
    max_profile_count = min(
        max(played_profile_count, _MIN_ENUMERATED_PROFILES),
        _MAX_ENUMERATED_PAYOFFS // experiment.game.player_count,
    )
    for range_phase_count, activity in ranges:
        for game in islice(games, range_phase_count):
            yield compute_welfare_levels(game, activity, max_profile_count)


def _iter_trace_levels(
    experiment: Experiment, phase_payoffs: Iterator[FloatArray], ranges: _ActivityRanges
) -> Iterator[WelfareLevels]:
    """Evaluate a trace's phases in batches, since it may have one for every round."""
    game = experiment.game
    batch_size = max(_MAX_BATCH_PAYOFFS // game.total_action_count, 1)
    for phase_count, activity in ranges:
        copies = map(np.copy, islice(phase_payoffs, phase_count))
        for batch in batched(copies, batch_size, strict=False):
            yield compute_channel_levels(np.array(batch), activity, collisions=game.collisions)
