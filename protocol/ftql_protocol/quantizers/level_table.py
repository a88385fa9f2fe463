"""Rounding to the nearest entry of a table of increasing levels. Ties round away from zero."""

import numpy as np

from ftql_compiler.math import minimum
from ftql_compiler.primitives import Lanes, inline, where
from ftql_compiler.state import LookupTable
from ftql_protocol.config import PlayerConfig
from ftql_protocol.quantizers.kernels import QuantizerKernels, QuantizerState, clip_to_range


class LevelTableState(QuantizerState):
    levels: LookupTable
    bits: int

    def initialize(self, config: PlayerConfig) -> None:
        self.set("levels", np.array(config.quantizer.levels))
        self.set("bits", config.quantizer.bits)


@inline
def _get_level(state: LevelTableState, code: Lanes) -> Lanes:
    level: Lanes = state.levels[code]  # type: ignore[call-overload]
    return level


@inline
def encode_table_level(
    state: LevelTableState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    """Find the code by binary search, from its most significant bit."""
    payoff = clip_to_range(state, state.payoffs[row])
    code = 0.0
    for bit in range(state.bits - 1, -1, -1):
        candidate = minimum(code + (1 << bit), state.max_code)
        threshold = 0.5 * (_get_level(state, candidate - 1.0) + _get_level(state, candidate))
        # A negative payoff that equals the threshold keeps the lower code.
        upper_code = where(payoff < 0.0, where(payoff > threshold, candidate, code), candidate)
        code = where(payoff >= threshold, upper_code, code)
    state.codes[row] = code


@inline
def decode_table_level(
    state: LevelTableState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    state.payoffs[row] = _get_level(state, minimum(state.codes[row], state.max_code))


KERNELS = QuantizerKernels(LevelTableState, encode=encode_table_level, decode=decode_table_level)
