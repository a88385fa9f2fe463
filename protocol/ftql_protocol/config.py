"""One player's configuration: everything that an agent is told, and nothing about the game.

`field(name=...)` pins the key that SPEC.md specifies for the wire and the journal. This module
does not import NumPy, so that the command line's help loads quickly.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field, structs

from ftql_protocol.quantizers.registry import PREDICTIVE_QUANTIZER, QUANTIZERS, get_quantizer

MAX_ROUNDS = 10**9
MAX_REPLICAS = 1_000_000
MAX_BATCH_SIZE = 65_536
MAX_ACTIONS = 65_536
MAX_VALUES = 50_000_000  # replicas × rounds per frame × actions: about 3 GB of state
MAX_MAGNITUDE = 1e120  # keeps sums and squares of payoffs finite
MAX_CODE_BITS = 32
FLOAT_BITS = 64
# With these two limits, the longest window fits in MAX_BATCH_SIZE rounds.
MIN_BITS_PER_ROUND = 0.001
MAX_MESSAGE_INTERVAL = 5000

_WINDOW_FEEDBACK = ("bandit", PREDICTIVE_QUANTIZER)

_QUANTIZER_NAME_PATTERN = rf"^({'|'.join(QUANTIZERS)}|[^:\n]+:[^\n]+)\Z"

QuantizerName = Annotated[str, Meta(pattern=_QUANTIZER_NAME_PATTERN, max_length=200)]
Feedback = Literal["bandit", "vector", "mixed"]
Regularizer = Literal["entropy", "euclidean", "tsallis"]
Real = Annotated[float, Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Probability = Annotated[float, Meta(ge=0, le=1)]
_PAIR = Meta(min_length=2, max_length=2)
Rate = Annotated[tuple[Annotated[float, Meta(ge=0, le=1e15)], ...], _PAIR]
Exploration = Annotated[tuple[Probability, ...], _PAIR]
BitsPerRound = Annotated[float, Meta(ge=MIN_BITS_PER_ROUND, le=FLOAT_BITS)]
Count = Annotated[int, Meta(ge=0, le=MAX_ROUNDS)]
Milliseconds = Annotated[float, Meta(gt=0, le=86_400_000)]
Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Name = Annotated[str, Meta(min_length=1, max_length=200)]
_ReplicaCount = Annotated[int, Meta(ge=1, le=MAX_REPLICAS)]


class StrictStruct(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An immutable struct that rejects unknown fields when it is decoded."""


class QuantizerConfig(StrictStruct, frozen=True, kw_only=True):
    """How a payoff maps to an integer code from 0 to `max_code`.

    Attributes:
        name: A key of `QUANTIZERS`, or "module:Class" for a user's class.
        bits: The width of a code on the wire. A user's class can choose other widths.
        max_code: The largest valid code.
        low: The payoff that code 0 represents.
        high: The payoff that `max_code` represents.
        levels: If not empty, the payoff of each code, replacing uniform spacing.
    """

    name: QuantizerName = field(name="quantizer")
    bits: Annotated[int, Meta(ge=1, le=FLOAT_BITS)]
    max_code: Annotated[int, Meta(ge=1, lt=2**32)] = field(name="top")
    low: Real
    high: Real
    levels: tuple[Real, ...] = ()

    @property
    def max_bits(self) -> int:
        """The largest width that a code can have."""
        return MAX_CODE_BITS if get_quantizer(self).is_custom else self.bits

    @property
    def span(self) -> float:
        """The width of the payoff range."""
        return self.high - self.low

    @property
    def spacing(self) -> float:
        """The distance between uniform levels: the paper's ℓ."""
        return self.span / self.max_code


class LinkConfig(StrictStruct, frozen=True, kw_only=True):
    """The modelled faults of the feedback link.

    Attributes:
        loss: The long-run probability that a round's feedback is lost.
        burst: The mean length of a run of losses, or None for independent losses.
        flip: The probability that a bit is inverted.
        has_real_losses: If set, the agent may also drop codes that the model delivers.
    """

    loss: Probability = 0.0
    burst: Annotated[float, Meta(ge=1, le=1e9)] | None = None
    flip: Probability = 0.0
    has_real_losses: bool | UnsetType = field(name="acknowledge", default=UNSET)


class RandomInit(StrictStruct, frozen=True, kw_only=True, tag="random"):
    """Initial strategies that are uniform on the simplex, and equal for equal `stream`s."""

    stream: Count


class GridInit(StrictStruct, frozen=True, kw_only=True, tag="grid"):
    """Initial strategies on a grid.

    Replica r has the profile r × `multiplier` mod `profile_count`. The player's point is that
    profile divided by `stride`, modulo the player's number of points.
    """

    resolution: _ReplicaCount
    profile_count: _ReplicaCount
    multiplier: _ReplicaCount
    stride: _ReplicaCount


def count_grid_points(resolution: int, action_count: int) -> int:
    """Return the number of one player's strategies on a grid."""
    return math.comb(resolution + action_count - 2, action_count - 1)


class LearnerConfig(StrictStruct, frozen=True, kw_only=True):
    """A learner's name, parameters and initial state.

    Attributes:
        init: The initial strategy, or empty for the learner's default.
        prior_scores: The initial score of each action, or empty for zeros.
        prior_weight: The number of rounds that `prior_scores` is equivalent to.
        init_pattern: If set, it replaces `init` by a strategy for each replica.
    """

    name: Name
    params: dict[Name, Any]
    init: tuple[Probability, ...] = ()
    prior_scores: tuple[Real, ...] = ()
    prior_weight: Real = 0.0
    init_pattern: RandomInit | GridInit | UnsetType = UNSET

    @property
    def has_init(self) -> bool:
        """Whether the initial strategy is configured, rather than the learner's default."""
        return bool(self.init or self.init_pattern)


class TimingConfig(StrictStruct, frozen=True, kw_only=True, omit_defaults=True):
    """In which rounds a player acts, and how often it is sent feedback.

    Attributes:
        activity: The probability that it is active in a round in which it is present.
        absences: Ascending ranges (start, end) of round indices, end excluded, in which it is
            absent. One that lasts to the end of any run ends at MAX_ROUNDS.
        bits_per_round: If set, its feedback summarizes windows, with at most this many payload
            bits per active round over the whole run.
        message_interval: It is sent at most one message in this many consecutive active rounds.
    """

    activity: Probability = 1.0
    absences: tuple[tuple[Count, Count], ...] = ()
    bits_per_round: BitsPerRound | None = field(name="budget", default=None)
    message_interval: Annotated[int, Meta(ge=1, le=MAX_MESSAGE_INTERVAL)] = field(
        name="interval", default=1
    )

    def __post_init__(self) -> None:
        bounds = [bound for absence in self.absences for bound in absence]
        if any(earlier >= later for earlier, later in pairwise(bounds)):
            raise ValueError("the bounds of `absences` must be strictly increasing")
        if self.message_interval > 1 and self.bits_per_round is None:
            raise ValueError("a message interval above 1 requires a budget")


DEFAULT_TIMING = TimingConfig()


class PlayerConfig(StrictStruct, frozen=True, kw_only=True):
    """Everything that determines one player's frames and learning.

    Attributes:
        batch_size: Rounds per frame; with windows, a bound on their length.
        reports_strategy: Whether each uplink frame includes the player's strategy.
        belief_discount: If set, mixed feedback is computed against the other players' empirical
            play, which is multiplied by this factor each round.
        snapshot_rounds: The rounds after which the strategy is recorded.
        tracked_replica_count: The number of replicas whose strategies are recorded.
        timing: Unset, and so absent from the wire and the journal, where it has its defaults.
    """

    player: Count
    action_count: Annotated[int, Meta(ge=1, le=MAX_ACTIONS)] = field(name="actions")
    round_count: Annotated[int, Meta(ge=1, le=MAX_ROUNDS)] = field(name="rounds")
    replica_count: _ReplicaCount = field(name="replicas")
    batch_size: Annotated[int, Meta(ge=1, le=MAX_BATCH_SIZE)] = field(name="batch")
    seed: Seed
    feedback: Feedback
    reports_strategy: bool = False
    belief_discount: Probability | None = field(name="counted", default=None)
    quantizer: QuantizerConfig = field(name="code")
    link: LinkConfig
    learner: LearnerConfig
    snapshot_rounds: tuple[Count, ...] = field(name="snapshots", default=())
    tracked_replica_count: Annotated[int, Meta(ge=0, le=MAX_REPLICAS)] = field(
        name="tracked", default=0
    )
    timing: TimingConfig | UnsetType = UNSET

    def __post_init__(self) -> None:
        self._check_sizes()
        _check_quantizer(self.quantizer)
        if self.uses_windows and get_quantizer(self.quantizer).is_custom:
            raise ValueError(
                f"{self.quantizer.name} encodes single rounds, so it cannot summarize windows:"
                " to send fewer bits or messages, return 0 from its get_bits()"
            )
        if self.uses_windows and (self.feedback, self.quantizer.name) != _WINDOW_FEEDBACK:
            raise ValueError(f"windows require the feedback and quantizer {_WINDOW_FEEDBACK}")
        if self.link.has_real_losses and self.is_scheduled and self.replica_count > 1:
            raise ValueError("a scheduled player with `acknowledge` must have `replicas=1`")
        for name in ("init", "prior_scores"):
            length = len(getattr(self.learner, name))
            if length not in (0, self.action_count):
                raise ValueError(
                    f"len({name}) is {length}, expected action_count={self.action_count}"
                )

    def _check_sizes(self) -> None:
        values_per_replica = max(self.action_count, self.batch_size * self.codes_per_round)
        if self.replica_count * values_per_replica > MAX_VALUES:
            remedy = " or `batch`" if self.bits_per_round is None else " or raise `bits`"
            raise ValueError(
                f"too many replicas: {self.replica_count:,} replicas of {values_per_replica:,}"
                f" values exceed the limit of {MAX_VALUES:,}; reduce `replicas`{remedy}"
            )
        grid = self.learner.init_pattern
        if isinstance(grid, GridInit) and (
            count_grid_points(grid.resolution, self.action_count) > self.replica_count
        ):
            raise ValueError(
                f"a grid of resolution={grid.resolution} has more points than replicas"
            )
        if self.tracked_replica_count > self.replica_count:
            raise ValueError(
                f"tracked_replica_count={self.tracked_replica_count}"
                f" exceeds replica_count={self.replica_count}"
            )
        if self.snapshot_value_count > MAX_VALUES:
            raise ValueError(f"snapshot size {self.snapshot_value_count:,} exceeds {MAX_VALUES:,}")

    @property
    def activity(self) -> float:
        """See `TimingConfig`."""
        return (self.timing or DEFAULT_TIMING).activity

    @property
    def absences(self) -> tuple[tuple[int, int], ...]:
        """See `TimingConfig`."""
        return (self.timing or DEFAULT_TIMING).absences

    @property
    def bits_per_round(self) -> float | None:
        """See `TimingConfig`."""
        return (self.timing or DEFAULT_TIMING).bits_per_round

    @property
    def message_interval(self) -> int:
        """See `TimingConfig`."""
        return (self.timing or DEFAULT_TIMING).message_interval

    @property
    def can_be_inactive(self) -> bool:
        """Whether it has an activity below 1, or absences."""
        return self.activity < 1 or bool(self.absences)

    @property
    def present_round_count(self) -> int:
        """The number of the run's rounds that are outside its absences."""
        round_count = self.round_count
        return round_count - sum(
            min(end, round_count) - min(start, round_count) for start, end in self.absences
        )

    @property
    def nominal_bits(self) -> float:
        """The value of the setting `bits`: its budget per round, or else the width of a code."""
        return normalize_bits(self.bits_per_round or self.quantizer.bits)

    @property
    def starts_absent(self) -> bool:
        """Whether it is absent in the first round."""
        return bool(self.absences) and self.absences[0][0] == 0

    @property
    def departure_round(self) -> int:
        """The round from which it is absent until the run ends, or else the run's length."""
        final_starts = (start for start, end in self.absences if end >= self.round_count)
        return min(next(final_starts, self.round_count), self.round_count)

    @property
    def has_variable_widths(self) -> bool:
        """Whether its codes' widths vary, so that a frame can have no bits."""
        return self.uses_windows or get_quantizer(self.quantizer).is_custom

    @property
    def uses_windows(self) -> bool:
        """Whether a message summarizes a window of rounds, instead of listing their payoffs."""
        return self.bits_per_round is not None

    @property
    def has_timing(self) -> bool:
        """Whether its `timing` differs from the default."""
        return (self.timing or DEFAULT_TIMING) != DEFAULT_TIMING

    @property
    def is_scheduled(self) -> bool:
        """Whether its frames follow a `Calendar`, and not just the run's rounds and batches."""
        return self.has_timing or get_quantizer(self.quantizer).is_custom

    @property
    def codes_per_round(self) -> int:
        """The number of codes that one replica receives in one round."""
        return 1 if self.feedback == "bandit" else self.action_count

    @property
    def code_row_count(self) -> int:
        """The most codes that one replica receives in one frame."""
        return self.action_count if self.uses_windows else self.batch_size * self.codes_per_round

    @property
    def acknowledgement_count(self) -> int:
        """The acknowledgement bits that one replica sends with each frame's actions."""
        if not self.acknowledges:
            return 0
        return 1 if self.uses_windows else self.batch_size

    @property
    def action_bits(self) -> int:
        """The width of an action on the wire."""
        return max(1, (self.action_count - 1).bit_length())

    @property
    def acknowledges(self) -> bool:
        """Whether the agent reports which rounds' feedback it received."""
        if self.link.has_real_losses:
            return True
        return self.link.loss > 0 and get_quantizer(self.quantizer).is_stateful

    @property
    def snapshot_value_count(self) -> int:
        """The number of probabilities in all snapshots together."""
        return self.tracked_replica_count * len(self.snapshot_rounds) * self.action_count


def normalize_bits(bits: float) -> float:
    """Return a whole number of bits as an integer, which is how it is shown and stored."""
    return int(bits) if bits == int(bits) else bits


def _check_quantizer(config: QuantizerConfig) -> None:
    sends_floats = config.bits == FLOAT_BITS
    if sends_floats != get_quantizer(config).is_lossless or config.max_code >= 2**config.bits:
        raise ValueError(
            f"bits={config.bits} is invalid for quantizer={config.name!r}"
            f" with max_code={config.max_code}"
        )
    if config.span <= 0:
        raise ValueError(f"the quantizer's low={config.low:g} must be below high={config.high:g}")
    if len(config.levels) not in (0, config.max_code + 1):
        raise ValueError(f"len(levels) is {len(config.levels)}, expected {config.max_code + 1}")


def finalize_player_configs(configs: Sequence[PlayerConfig]) -> list[PlayerConfig]:
    """Set `reports_strategy` for all players if any player's feedback needs their strategies."""
    needs_strategies = any(
        config.feedback == "mixed" and config.belief_discount is None for config in configs
    )
    return [structs.replace(config, reports_strategy=needs_strategies) for config in configs]
