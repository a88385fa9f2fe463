"""The result of a plan, as plain data. Field names are stored keys: see docs/plans.md."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ftql.plans.metrics import PLAN_METRICS, MetricName
from ftql.sweeps.cell import PositiveInt
from ftql.sweeps.rows import flatten_row
from ftql_protocol.config import FLOAT_BITS, Probability

# An integer is the width of each code. A fraction is a budget of bits per round.
BitWidth = Annotated[int, Meta(ge=1, le=FLOAT_BITS)] | Annotated[float, Meta(gt=0, lt=1)]
LimitingFactor = Literal["game", "link", "quantizer", "learner"]


class BitWidthResult(Struct, frozen=True, kw_only=True):
    """The outcome of the planned experiment at one bit width.

    Attributes:
        bits: The bit width, or a budget if it is below 1; 64 for unquantized payoffs.
        converged: The fraction of replicas that end stable.
        interval: The 95% Wilson interval for `converged`.
        replicas: The number of replicas.
        median_rounds: The round from which half of the replicas stay stable, if they do.
        median_bits: The feedback bits sent to all players of one replica by `median_rounds`.
        nash_conv: The mean NashConv of the final strategies.
        digest: The run's digest.
        value: The value of the plan's metric.
        value_interval: The 95% confidence interval for `value`, if it can be estimated.
        bits_per_round: The counted feedback bits per player and active round, if they were stored.
        messages_per_round: Likewise, the feedback messages.
    """

    bits: BitWidth
    converged: Probability | None
    interval: tuple[Probability, Probability] | None
    replicas: PositiveInt
    median_rounds: int | None
    median_bits: int | None
    nash_conv: float | None
    digest: str
    value: float
    value_interval: tuple[float, float] | None
    bits_per_round: float | None = None
    messages_per_round: float | None = None


class PlanData(Struct, frozen=True, kw_only=True):
    """The fewest feedback bits at which `metric` reaches `target`.

    Attributes:
        title: The game's title.
        settings: The settings that differ from the defaults of `simulate`.
        rounds: The number of rounds in each run.
        metric: The name of the result field that is compared with `target`.
        target: An upper bound for a NashConv, and a lower bound for any other metric.
        min_bits: The smallest bit width that the search may try.
        max_bits: The largest bit width that the search may try.
        bits: The answer, or None if no bit width reaches the target.
        bits_guaranteed: Theorem 1's bit width for the strict equilibrium with the widest gap.
        widths: The bit widths that were tried, in ascending order, up to the answer.
        floats: The same experiment on unquantized payoffs, if it was run.
        baselines: By learner, its result on one acknowledgement a transmission, if rewards are so.
        limited_by: What prevents the target from being reached, if `bits` is None.
        reason: The evidence for `limited_by`, with advice.
        command: The shell command that runs the answer over sockets.
    """

    title: str
    settings: dict[str, Any]
    rounds: PositiveInt
    metric: MetricName = "converged"
    target: float
    min_bits: BitWidth = 1
    max_bits: BitWidth
    bits: BitWidth | None
    bits_guaranteed: int | None
    widths: list[BitWidthResult]
    floats: BitWidthResult | None
    baselines: dict[str, BitWidthResult] = {}
    limited_by: LimitingFactor | None = None
    reason: str | None
    command: str | None

    def __post_init__(self) -> None:
        if (self.bits is None) == (self.reason is None):
            raise ValueError("exactly one of bits and reason must be null")
        if PLAN_METRICS[self.metric].is_fraction and self.target > 1:
            raise ValueError(f"target={self.target:g} exceeds 1, the maximum of {self.metric}")
        if self.metric != "welfare" and self.target < 0:
            raise ValueError(f"target={self.target:g} is negative, which {self.metric} cannot be")
        if self.bits is not None and self.chosen_width is None:
            raise ValueError(f"widths has no entry for bits={self.bits}")

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.title!r}, metric={self.metric!r}, bits={self.bits},"
            f" bits_guaranteed={self.bits_guaranteed})"
        )

    @property
    def chosen_width(self) -> BitWidthResult | None:
        """The entry of `widths` for `bits`."""
        return next((width for width in self.widths if width.bits == self.bits), None)

    @property
    def is_uncertain(self) -> bool:
        """Whether a confidence interval contains the target, so more replicas may alter `bits`."""
        if self.bits is None:
            return False
        # No Wilson interval excludes a failure, so a target of 100% is judged by the sample.
        if self.metric == "converged" and self.target == 1:
            return False
        return any(
            width.value_interval is None
            or width.value_interval[0] < self.target < width.value_interval[1]
            for width in self.widths
            if width.bits <= self.bits
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the plan as JSON-compatible values."""
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield one row per bit width, `floats` last, as `pandas.DataFrame` accepts them."""
        widths = [*self.widths, self.floats] if self.floats else self.widths
        return (flatten_row(msgspec.structs.asdict(width)) for width in widths)
