"""The settings as typed keyword arguments, for `**settings: Unpack[SettingsKeywords]`.

docs/options.md describes each key. Every key also accepts its command-line text, and None
for the default.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

lazy from numpy.typing import NDArray

type PerPlayer[Value] = Value | Sequence[Value]
type Numbers = Sequence[float] | NDArray[Any]


class AgentKeywords(TypedDict, total=False):
    """The settings that an agent may override for its own players."""

    bits: PerPlayer[float] | str | None
    quantizer: PerPlayer[str | type] | None
    learner: PerPlayer[str | type] | None
    learner_params: Mapping[str, Any] | None
    preset: str | None
    feedback: PerPlayer[str] | None
    regularizer: PerPlayer[str] | None
    rate: Numbers | str | None
    explore: Numbers | str | None


class SettingsKeywords(AgentKeywords, total=False):
    """Every setting except `game`, which is the first argument of each function."""

    game_params: Mapping[str, Any] | None
    noise: PerPlayer[str] | None
    activity: PerPlayer[float] | str | None
    events: Sequence[str] | str | None
    population: int | str | None
    matching: str | None
    message_interval: PerPlayer[int] | str | None
    step: float | str | None
    levels: Numbers | str | None
    range: PerPlayer[Numbers] | str | None
    init: PerPlayer[Numbers] | str | None
    prior: PerPlayer[Numbers] | str | None
    rounds: int | str | None
    replicas: int | str | None
    seed: int | str | None
    batch: int | str | None
    loss: PerPlayer[float] | str | None
    burst: float | str | None
    flip: float | str | None
    deadline: float | str | None
    period: float | str | None
    measures: bool | None
    trace: bool | None
