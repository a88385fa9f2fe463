"""Differential coding against one predictor per action, with error feedback.

A code decodes to mean + offset + normalized_code × step, with normalized_code in [−1, 1]. The
steps depend on the codes alone, never on a decoded value, so rounding errors do not grow and a
decoder may use float32. A code can also stand for the mean of several payoffs, which windows.py
uses. SPEC.md fixes the arithmetic, and docs/quantizers.md gives the reasons for it.
"""

from ftql_compiler.math import clip, maximum, minimum
from ftql_compiler.primitives import Lanes, floor, inline, sqrt, where
from ftql_compiler.state import Rows
from ftql_protocol.config import PlayerConfig
from ftql_protocol.quantizers.kernels import QuantizerKernels, StatefulQuantizerState

_INITIAL_DEVIATION = 0.2  # as a fraction of the range; also the initial step
_MIN_DEVIATION = 1e-8  # likewise
_MAX_DEVIATION = 1e12  # likewise
_OVERLOAD_THRESHOLD = 0.75  # an error beyond this many steps, in the last direction, is an overload
_STEP_GROWTH = 1.36  # the factor on the step after a slope overload
_STEP_DECAY = 0.28  # otherwise the step loses this fraction, divided by bits²
_MIN_STEP_RATIO = 0.57  # in deviations
_MAX_STEP_RATIO = 24.0  # in deviations
_OFFSET_GAIN = 0.5
_MEAN_GAIN = 0.1
_DEVIATION_GAIN = 0.03
_MAX_RESIDUAL = 10.0  # in the code's largest errors

# Leakage, which applies only if the link flips bits.
_OFFSET_LEAK = 0.25
_STEP_LEAK = 0.5
_STEP_LEAK_TARGET = 0.009  # as a fraction of the range
_MEAN_LEAK = 0.0004
_MEAN_LEAK_PER_FLIP = 0.15

_MEAN_ROW = 0
_DEVIATION_ROW = 1


class PredictiveState(StatefulQuantizerState):
    residuals: Rows  # by action: the summed error that has not been sent yet
    offsets: Rows  # by action: the predicted payoff minus the mean
    signed_steps: Rows  # by action: the step, with the sign of the last normalized code
    statistics: Rows  # the decoded payoffs' mean, and the mean absolute prediction error
    decoded: Rows  # the encoder's copy of what the decoder computes
    bits: float
    step_decay_factor: float
    flip_probability: float

    def initialize(self, config: PlayerConfig) -> None:
        quantizer = config.quantizer
        deviation = _INITIAL_DEVIATION * quantizer.span
        self.allocate_memory(
            residuals=[0.0] * config.action_count,
            offsets=[0.0] * config.action_count,
            signed_steps=[deviation] * config.action_count,
            statistics=[quantizer.low + quantizer.span / 2, deviation],
        )
        self.set("decoded", self.layout.allocate_rows(len(self.payoffs)))
        self.set("bits", quantizer.bits)
        self.set("step_decay_factor", 1 - _STEP_DECAY / quantizer.bits**2)
        self.set("flip_probability", config.link.flip)

    def get_decoded(self) -> Rows:
        return self.decoded


@inline
def _compute_clamp_factor(state: PredictiveState, action_index: Lanes) -> Lanes:
    """Return the factor that limits an action's step to _MAX_STEP_RATIO × deviation.

    Its offset and residual date from the same coarser scale, so they take the same factor.
    """
    max_step = _MAX_STEP_RATIO * state.statistics[_DEVIATION_ROW]
    return minimum(max_step / abs(state.signed_steps[action_index]), 1.0)


@inline
def _advance_predictor(
    state: PredictiveState,
    action_index: Lanes,
    clamp_factor: Lanes,
    code: Lanes,
    count_root: Lanes,
    received: Lanes,
) -> Lanes:
    """Return the payoff that `code` stands for, and update the predictor where it was received.

    `count_root` is the fourth root of the number of payoffs that were averaged.
    """
    mean = state.statistics[_MEAN_ROW]
    deviation = state.statistics[_DEVIATION_ROW]
    stored_offset = state.offsets[action_index]
    stored_step = state.signed_steps[action_index]
    signed_step = clamp_factor * stored_step
    step = abs(signed_step)
    span = state.high - state.low

    normalized_code = code * (2.0 / state.max_code) - 1.0
    error = normalized_code * (step * state.bits / count_root)
    difference = clamp_factor * stored_offset + error
    is_slope_overload = normalized_code * signed_step > _OVERLOAD_THRESHOLD * step
    step_factor = where(is_slope_overload, _STEP_GROWTH, state.step_decay_factor)
    next_step = maximum(step * step_factor, _MIN_STEP_RATIO * deviation)
    # The mean moves every action's prediction, so this action's offset gives that move back.
    mean_change = _MEAN_GAIN * difference
    next_mean = mean + mean_change
    offset_gain = minimum(_OFFSET_GAIN * count_root, 1.0)
    next_offset = clamp_factor * stored_offset + offset_gain * error - mean_change
    next_deviation = clip(
        deviation + _DEVIATION_GAIN * (abs(error) * count_root - deviation),
        _MIN_DEVIATION * span,
        _MAX_DEVIATION * span,
    )
    if state.flip_probability:
        # A flipped bit desynchronizes the two ends. Leaking towards constants resynchronizes them.
        next_offset *= 1.0 - _OFFSET_LEAK
        next_step = minimum(next_step + _STEP_LEAK * (_STEP_LEAK_TARGET * span - next_step), span)
        mean_leak = _MEAN_LEAK + _MEAN_LEAK_PER_FLIP * state.flip_probability
        next_mean += mean_leak * (state.low + 0.5 * span - mean)

    is_received = received > 0.0
    next_signed_step = where(normalized_code > 0.0, next_step, -next_step)
    state.statistics[_MEAN_ROW] = where(is_received, next_mean, mean)
    state.statistics[_DEVIATION_ROW] = where(is_received, next_deviation, deviation)
    state.offsets[action_index] = where(is_received, next_offset, stored_offset)
    state.signed_steps[action_index] = where(is_received, next_signed_step, stored_step)
    return mean + difference


@inline
def decode_mean(
    state: PredictiveState, action_index: Lanes, row: int, sample_count: Lanes, received: Lanes
) -> None:
    """Decode `codes[row]`, which stands for the mean of `sample_count` payoffs."""
    clamp_factor = _compute_clamp_factor(state, action_index)
    count_root = sqrt(sqrt(sample_count))
    state.payoffs[row] = _advance_predictor(
        state, action_index, clamp_factor, state.codes[row], count_root, received
    )


@inline
def encode_mean(
    state: PredictiveState,
    action_index: Lanes,
    row: int,
    sample_count: Lanes,
    received: Lanes,
    computes_code: bool,
) -> None:
    """Advance the encoder by `codes[row]`, computing that code first if `computes_code`.

    `payoffs[row]` is the mean of `sample_count` payoffs.
    """
    clamp_factor = _compute_clamp_factor(state, action_index)
    count_root = sqrt(sqrt(sample_count))
    residual = state.residuals[action_index]
    target = state.payoffs[row] + clamp_factor * residual / sample_count
    max_error = abs(clamp_factor * state.signed_steps[action_index]) * state.bits / count_root
    if computes_code:
        prediction = state.statistics[_MEAN_ROW] + clamp_factor * state.offsets[action_index]
        code = floor(((target - prediction) / max_error + 1.0) * (0.5 * state.max_code) + 0.5)
        state.codes[row] = clip(code, 0.0, state.max_code)
    payoff = _advance_predictor(
        state, action_index, clamp_factor, state.codes[row], count_root, received
    )
    state.decoded[row] = payoff
    max_residual = _MAX_RESIDUAL * max_error
    is_out_of_range = (state.payoffs[row] < state.low) | (state.payoffs[row] > state.high)
    is_saturated = is_out_of_range & (abs(target - payoff) > max_residual)
    state.saturated_count += where(is_saturated, received, 0.0)
    next_residual = clip(target - payoff, -max_residual, max_residual) * sample_count
    state.residuals[action_index] = where(received > 0.0, next_residual, residual)


@inline
def decode_predictive(
    state: PredictiveState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    decode_mean(state, action_index, row, 1.0, received)


@inline
def encode_predictive(
    state: PredictiveState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    encode_mean(state, action_index, row, 1.0, 1.0, True)


@inline
def confirm_predictive(
    state: PredictiveState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    encode_mean(state, action_index, row, 1.0, received, False)


KERNELS = QuantizerKernels(
    PredictiveState, encode=encode_predictive, decode=decode_predictive, confirm=confirm_predictive
)
