"""A run's history by role: one player's own, or the mean over the members of a population."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ftql.evaluation.result import FloatArray, IntArray, RunData
from ftql.reports.style import escape_label
from ftql_coordinator.metrics.frequency_path import SIMPLEX_ACTION_COUNT

UNSTABLE = -1  # the outcome of a replica that did not end at a pure equilibrium


@dataclass(frozen=True)
class FrequencyPath:
    """A role's empirical `frequencies`, shape (point, action), after each of `rounds`."""

    rounds: IntArray
    frequencies: FloatArray


@dataclass(frozen=True, kw_only=True)
class RoleHistory:
    """The play of one role.

    Attributes:
        index: The role's position in the game.
        rounds: Shape (snapshot,); the completed rounds at each snapshot.
        trajectories: Shape (tracked replica, snapshot, action).
        outcomes: Shape (replica,); the final action, or UNSTABLE.
        frequencies: Shape (action,); the frequencies of play in replica 0.
        frequency_path: The same over time, if the role has three actions and the run recorded it.
    """

    index: int
    name: str
    action_names: list[str]
    rounds: IntArray
    trajectories: FloatArray
    outcomes: IntArray
    frequencies: FloatArray
    frequency_path: FrequencyPath | None

    @property
    def tracked_outcomes(self) -> IntArray:
        """The outcomes of the replicas that have a trajectory."""
        return self.outcomes[: len(self.trajectories)]

    @property
    def is_first_replica_stable(self) -> bool:
        """Whether replica 0 ended at a pure equilibrium."""
        return bool(self.outcomes[0] != UNSTABLE)

    def format_probability_label(self, action: int) -> str:
        """Format the axis label for the probability of `action`."""
        return f"{escape_label(self.name, 16)}: P({escape_label(self.action_names[action], 14)})"


def is_two_by_two(roles: list[RoleHistory]) -> bool:
    """Return whether there are two roles with two actions each."""
    return [len(role.action_names) for role in roles] == [2, 2]


def rank_outcomes(outcomes: IntArray) -> list[int]:
    """List the distinct stable outcomes, most frequent first, which is the order of colors."""
    counts = Counter(outcomes[outcomes != UNSTABLE].tolist())
    return [outcome for outcome, _ in counts.most_common()]


def build_role_histories(run: RunData) -> list[RoleHistory]:
    """Build the history of each role. No replica of a run without a game counts as stable."""
    population = run.config["population"]
    is_stable = False if run.stable is None else run.stable
    histories: list[RoleHistory] = []
    for first_player in range(0, len(run.strategies), population):
        members = slice(first_player, first_player + population)
        name = run.game.player_names[first_player]
        final_strategies = np.mean(run.strategies[members], axis=0)
        history = RoleHistory(
            index=len(histories),
            name=f"{name.removesuffix(' #0')} (mean)" if population > 1 else name,
            action_names=run.game.action_names[first_player],
            rounds=run.history.rounds,
            trajectories=np.mean(run.history.strategies[members], axis=0),
            outcomes=np.where(is_stable, final_strategies.argmax(axis=1), UNSTABLE),
            frequencies=np.mean([member[0] for member in run.frequencies[members]], axis=0),
            frequency_path=_build_frequency_path(run, members),
        )
        histories.append(history)
    return histories


def _build_frequency_path(run: RunData, members: slice) -> FrequencyPath | None:
    rounds = run.history.count_rounds
    if rounds is None or run.history.action_counts is None:
        return None
    action_offsets = np.cumsum([len(names) for names in run.game.action_names[:-1]], dtype=int)
    counts = np.sum(np.split(run.history.action_counts, action_offsets, axis=1)[members], axis=0)
    totals = counts.sum(axis=1)
    has_played = totals > 0
    if counts.shape[1] != SIMPLEX_ACTION_COUNT or has_played.sum() < 2:
        return None
    return FrequencyPath(rounds[has_played], counts[has_played] / totals[has_played, None])
