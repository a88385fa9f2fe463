"""The paper's quantizer: each payoff is rounded to the nearest uniform level."""

from ftql_compiler.primitives import Lanes, inline
from ftql_protocol.quantizers.kernels import (
    QuantizerKernels,
    QuantizerState,
    clip_to_range,
    decode_level,
    round_to_code,
)


@inline
def encode_nearest(
    state: QuantizerState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    state.codes[row] = round_to_code(state, clip_to_range(state, state.payoffs[row]))


KERNELS = QuantizerKernels(QuantizerState, encode=encode_nearest, decode=decode_level)
