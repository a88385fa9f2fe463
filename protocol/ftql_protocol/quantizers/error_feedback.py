"""Error feedback: each action's rounding error is added to that action's next payoff."""

from ftql_compiler.math import clip
from ftql_compiler.primitives import Lanes, inline, where
from ftql_protocol.config import PlayerConfig
from ftql_protocol.quantizers.kernels import (
    QuantizerKernels,
    StatefulQuantizerState,
    clip_to_range,
    compute_level,
    decode_level,
    round_to_code,
)


class ErrorFeedbackState(StatefulQuantizerState):
    """`memory` holds each action's residual: the error that has not been sent yet."""

    def initialize(self, config: PlayerConfig) -> None:
        self.set("memory", self.layout.allocate_rows(config.action_count))


@inline
def update_residual(
    state: ErrorFeedbackState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    residual = state.memory[action_index]
    target_value = clip(state.payoffs[row], state.low, state.high) + residual
    quantization_error = target_value - compute_level(state, state.codes[row])
    next_residual = clip(quantization_error, -state.spacing, state.spacing)
    state.memory[action_index] = where(received > 0.0, next_residual, residual)


@inline
def encode_with_residual(
    state: ErrorFeedbackState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    target_value = clip_to_range(state, state.payoffs[row]) + state.memory[action_index]
    state.codes[row] = round_to_code(state, target_value)
    update_residual(state, action_index, row, position, 1.0)


KERNELS = QuantizerKernels(
    ErrorFeedbackState, encode=encode_with_residual, decode=decode_level, confirm=update_residual
)
