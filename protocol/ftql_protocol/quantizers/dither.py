"""Subtractive dither: stochastic rounding whose decoder subtracts the encoder's random offset.

The error is then uniform over one level spacing, and independent of the payoff.
"""

from ftql_compiler.primitives import Lanes, inline
from ftql_protocol.quantizers.kernels import QuantizerKernels, compute_level
from ftql_protocol.quantizers.stochastic import StochasticState, encode_stochastic
from ftql_protocol.random_streams import draw_uniform


@inline
def decode_dither(
    state: StochasticState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    correction = (0.5 - draw_uniform(state.stream_key, position)) * state.spacing
    state.payoffs[row] = compute_level(state, state.codes[row]) + correction


KERNELS = QuantizerKernels(StochasticState, encode=encode_stochastic, decode=decode_dither)
