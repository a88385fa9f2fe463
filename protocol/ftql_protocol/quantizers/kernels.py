"""What a quantizer module implements, and the arithmetic that several quantizers share.

A quantizer is a state class and two or three handlers. A handler processes one payoff:

    handler(state, action_index, row, position, received)

`row` indexes `state.payoffs` and `state.codes`, `action_index` is the action that the payoff
belongs to, and `position` counts the player's payoffs since the start of the run. `received` is
0 if the link lost the payoff, and a decoder must then leave its memory unchanged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ftql_compiler.math import clip, minimum
from ftql_compiler.primitives import Lanes, floor, inline, where
from ftql_compiler.state import Rows, State
from ftql_protocol.config import PlayerConfig

Handler = Callable[[Any, Lanes, int, int, Lanes], None]
_SATURATION_TOLERANCE = 1e-9  # in level spacings


class QuantizerState(State):
    """The fields that every encoder and decoder has. A subclass adds its own."""

    codes_per_round: int
    fixed_round_count: int  # if not 0, replaces the frame's round_count
    low: Lanes
    high: Lanes
    spacing: Lanes
    max_code: float
    actions: Rows
    received: Rows
    payoffs: Rows  # an encoder's input and a decoder's output
    codes: Rows
    saturated_count: Lanes

    def initialize(self, config: PlayerConfig) -> None:
        """Set the subclass's fields. The fields above are already set."""

    def get_decoded(self) -> Rows | None:
        """Return the decoded payoffs, if the encoder computes them as a by-product."""
        return None


class StatefulQuantizerState(QuantizerState):
    """The state of a quantizer with `is_stateful`, whose `initialize` must set `memory`."""

    memory: Rows  # everything that persists between payoffs, so that a rollback can copy it

    def allocate_memory(self, **initial_values: list[float]) -> None:
        """Allocate `memory`, and make each named `Rows` field a part of it with these values."""
        all_values = [value for values in initial_values.values() for value in values]
        self.set("memory", self.layout.allocate_rows(len(all_values), all_values))
        start = 0
        for name, values in initial_values.items():
            self.set(name, self.memory.slice(start, len(values)))
            start += len(values)


@dataclass(frozen=True)
class QuantizerKernels:
    """A quantizer's implementation, which its module exports as `KERNELS`.

    Attributes:
        state_class: Instantiated once for each encoder and decoder.
        encode: Writes `state.codes[row]`, assuming that the code will be received.
        decode: Writes `state.payoffs[row]`.
        confirm: For a stateful quantizer, advances an encoder's memory by `state.codes[row]`
            where that code was received.
    """

    state_class: type[QuantizerState]
    encode: Handler
    decode: Handler
    confirm: Handler | None = None


@inline
def clip_to_range(state: QuantizerState, payoff: Lanes) -> Lanes:
    """Clip `payoff` to [low, high], and count it as saturated if that changes it."""
    clipped = clip(payoff, state.low, state.high)
    is_saturated = abs(payoff - clipped) > _SATURATION_TOLERANCE * state.spacing
    state.saturated_count += where(is_saturated, 1.0, 0.0)
    return clipped


@inline
def round_to_code(state: QuantizerState, payoff: Lanes) -> Lanes:
    """Return the code of the nearest uniform level. Ties round away from zero."""
    level_index = (payoff - state.low) / state.spacing
    code = where(payoff < 0.0, -floor(0.5 - level_index), floor(level_index + 0.5))
    return clip(code, 0.0, state.max_code)


@inline
def compute_level(state: QuantizerState, code: Lanes) -> Lanes:
    """Return the uniform level of `code`. A flipped bit can make it exceed max_code."""
    return state.low + minimum(code, state.max_code) * state.spacing


@inline
def decode_level(
    state: QuantizerState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    """The handler that decodes a code to its uniform level."""
    state.payoffs[row] = compute_level(state, state.codes[row])
