"""The results of an analysis. Every value is representable in strict JSON."""

from typing import Any

import msgspec
from msgspec import Struct

Strategies = list[list[float]]  # [player][action]

MAX_COUNT = 2**53  # most JSON readers round larger integers


class AnalysisUnavailableError(Exception):
    """A part of the analysis cannot be computed. `analyze` reports the message in `skipped`."""


class PureEquilibrium(Struct, frozen=True, omit_defaults=True):
    profile: list[int]
    strict: bool
    gap: float | None  # d*: 0 unless strict, None if no player has a second action
    threshold: float | None  # d*/3
    bits_guaranteed: int | None  # None unless strict
    # In `channels`, one entry represents all profiles with the same loads.
    loads: list[int] | None = None
    profiles: int | None = None  # None above MAX_COUNT
    log10_profiles: float | None = None


class PureEquilibria(Struct, frozen=True):
    listed: list[PureEquilibrium]  # if truncated, those with the largest gaps
    count: int | None  # None above MAX_COUNT

    @property
    def complete(self) -> bool:
        return self.count == len(self.listed)


class JointPlay(Struct, frozen=True):
    """A distribution over profiles."""

    welfare: float  # the sum of the payoffs
    payoffs: list[float]
    support: list[list[int]]
    probabilities: list[float]


class Elimination(Struct, frozen=True):
    round: int
    player: int
    action: int
    by: int | None  # the dominating action, or None for a mixed strategy


class Dominance(Struct, frozen=True):
    surviving: list[list[int]]
    eliminated: list[Elimination]
    solvable: bool
    mixed_checked: bool


class ZeroSumSolution(Struct, frozen=True):
    value: float  # to player 0
    strategies: Strategies


class Skipped(Struct, frozen=True):
    part: str  # a field of Analysis
    reason: str


class Analysis(Struct, frozen=True):
    """A field that is empty or None does not exist in the game, unless `skipped` names it."""

    title: str
    actions: list[int]
    noise_bound: float
    payoff_range: float  # the maximum over players, including the noise
    pure_equilibria: list[PureEquilibrium]
    pure_count: int | None
    # For two players, all extreme equilibria, pure ones included. For more, one equilibrium.
    mixed_equilibria: list[Strategies]
    mixed_continuum: bool  # whether segments of equilibria join some of them
    mixed_nash_conv: float | None  # of the traced equilibrium of three or more players
    correlated: JointPlay | None
    coarse_correlated: JointPlay | None
    dominance: Dominance | None
    zero_sum: ZeroSumSolution | None
    zero_sum_equivalent: list[list[float]] | None  # player 0's payoffs
    outlook: str
    skipped: list[Skipped]

    def to_dict(self) -> dict[str, Any]:
        """Convert to the built-in types of JSON."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields
