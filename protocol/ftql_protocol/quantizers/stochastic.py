"""Stochastic rounding: an unbiased random choice between the two adjacent uniform levels."""

from ftql_compiler.math import minimum
from ftql_compiler.primitives import Lanes, Words, floor, inline
from ftql_protocol.config import PlayerConfig
from ftql_protocol.quantizers.kernels import (
    QuantizerKernels,
    QuantizerState,
    clip_to_range,
    decode_level,
)
from ftql_protocol.random_streams import Purpose, derive_stream_keys, draw_uniform


class StochasticState(QuantizerState):
    stream_key: Words  # the same at both ends

    def initialize(self, config: PlayerConfig) -> None:
        keys = derive_stream_keys(config.seed, Purpose.CODE, config.player, self.layout)
        self.set("stream_key", keys)


@inline
def encode_stochastic(
    state: StochasticState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    level_index = (clip_to_range(state, state.payoffs[row]) - state.low) / state.spacing
    code = floor(level_index + draw_uniform(state.stream_key, position))
    state.codes[row] = minimum(code, state.max_code)


KERNELS = QuantizerKernels(StochasticState, encode=encode_stochastic, decode=decode_level)
