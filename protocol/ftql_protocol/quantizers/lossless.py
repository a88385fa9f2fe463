"""No quantization: each payoff is sent as a 64-bit float."""

from ftql_compiler.math import clip
from ftql_compiler.primitives import Lanes, inline
from ftql_protocol.config import MAX_MAGNITUDE, PlayerConfig
from ftql_protocol.quantizers.kernels import QuantizerKernels, QuantizerState


class LosslessState(QuantizerState):
    def initialize(self, config: PlayerConfig) -> None:
        # A flipped bit can turn a float into any value, so only then is the range enforced.
        if not config.link.flip:
            self.set("low", -MAX_MAGNITUDE)
            self.set("high", MAX_MAGNITUDE)


@inline
def encode_float(
    state: LosslessState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    state.codes[row] = state.payoffs[row]


@inline
def decode_float(
    state: LosslessState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    state.payoffs[row] = clip(state.codes[row], state.low, state.high)


KERNELS = QuantizerKernels(LosslessState, encode=encode_float, decode=decode_float)
