"""A bounded history of cumulative totals, and the rates between them."""

from collections import deque
from itertools import pairwise

import numpy as np

from ftql.dashboard.snapshot import Rates, Totals
from ftql.evaluation.welfare_reference import WelfareReference

MAX_HISTORY_LENGTH = 200
_MIN_RECENT_ROUNDS = 100  # rates over fewer rounds are too noisy to read
_MAX_RECENT_SAMPLES = 10


class TotalsHistory:
    """Keeps evenly spaced totals. When it is full, it drops every other one.

    The totals are cumulative, so each rate remains the exact mean over its interval.
    """

    def __init__(self, reference: WelfareReference | None, replica_count: int) -> None:
        self._reference = reference
        self._replica_count = replica_count
        self._totals = [Totals()]
        self._recent_totals = deque(self._totals, maxlen=_MAX_RECENT_SAMPLES)
        self._min_spacing_rounds = 1

    def append(self, totals: Totals) -> None:
        """Record `totals`, unless no round was played since the last call."""
        if totals.rounds == self._recent_totals[-1].rounds:
            return
        self._recent_totals.append(totals)
        while len(self._recent_totals) > 2:
            if totals.rounds - self._recent_totals[1].rounds < _MIN_RECENT_ROUNDS:
                break
            self._recent_totals.popleft()

        if len(self._totals) > 1:
            last_spacing_rounds = self._totals[-1].rounds - self._totals[-2].rounds
            if last_spacing_rounds < self._min_spacing_rounds:
                self._totals.pop()
        self._totals.append(totals)
        if len(self._totals) > MAX_HISTORY_LENGTH:
            self._totals = self._totals[::2]  # of an odd count, so the last is kept
            self._min_spacing_rounds = totals.rounds // len(self._totals)

    def compute_recent_rates(self) -> Rates | None:
        """Return the rates of the latest samples, or None before the first round."""
        if len(self._recent_totals) == 1:
            return None
        return self._compute_rates(self._recent_totals[0], self._recent_totals[-1])

    def compute_rate_history(self) -> list[Rates]:
        """Return the rates of consecutive intervals, from round 0 to the latest sample."""
        return [self._compute_rates(start, end) for start, end in pairwise(self._totals)]

    def _compute_rates(self, start: Totals, end: Totals) -> Rates:
        action_count = end.actions - start.actions
        replica_rounds = (end.rounds - start.rounds) * self._replica_count
        welfare = (end.payoff - start.payoff) / replica_rounds
        collision_rate = bits_per_action = None
        if action_count:
            bits_per_action = (end.bits_down - start.bits_down) / action_count
            if end.collisions is not None:
                collision_rate = (end.collisions - (start.collisions or 0)) / action_count
        optimal_welfare = efficiency = None
        if reference := self._reference:
            start_total, end_total = reference.accumulate_optimal(
                np.array([start.rounds, end.rounds])
            )
            optimal_welfare = float(end_total - start_total) / (end.rounds - start.rounds)
            if reference.has_ratio_scale and optimal_welfare > 0 and welfare >= 0:
                efficiency = welfare / optimal_welfare
        return Rates(
            rounds=end.rounds,
            welfare=welfare,
            optimal_welfare=optimal_welfare,
            efficiency=efficiency,
            collision_rate=collision_rate,
            bits_per_action=bits_per_action,
        )
