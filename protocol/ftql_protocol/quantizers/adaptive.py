"""Adaptive delta modulation with error feedback, and one predictor per action.

A code decodes to prediction + normalized_code × step_size, with normalized_code in [−1, 1]. The
quantization error is added to the action's next payoff, so errors cancel over time. SPEC.md fixes
the arithmetic, and docs/quantizers.md gives the reasons for it.
"""

from ftql_compiler.math import clip, maximum, minimum
from ftql_compiler.primitives import Lanes, floor, inline, where
from ftql_compiler.state import Rows
from ftql_protocol.config import MAX_MAGNITUDE, PlayerConfig
from ftql_protocol.quantizers.kernels import QuantizerKernels, StatefulQuantizerState

_OVERLOAD_THRESHOLD = 0.75  # a normalized code beyond this, in the last direction, is an overload
_STEP_GROWTH = 1.36  # the factor on step_size after a slope overload
_STEP_DECAY = 0.2  # otherwise step_size loses this fraction, divided by bits²
_PREDICTOR_GAIN = 0.15  # the fraction of each decoded offset that is added to the prediction
_SMOOTHING_FACTOR = 0.05  # of the mean and the mean absolute deviation
_MIN_STEP_RATIO = 0.8  # in deviations
_MAX_STEP_RATIO = 16.0  # in deviations
_MIN_DEVIATION = 1e-9  # in level spacings
_MAX_RESIDUAL = 14.0  # in step sizes

# Leakage, which applies only if the link flips bits.
_PREDICTION_LEAK = 0.05
_STEP_LEAK = 0.1
_STEP_LEAK_TARGET = 0.025  # as a fraction of the range
_MEAN_LEAK = 0.0004
_MEAN_LEAK_PER_FLIP = 0.15

_MEAN_ROW = 0
_DEVIATION_ROW = 1


class AdaptiveState(StatefulQuantizerState):
    residuals: Rows  # by action: the error that has not been sent yet
    predictions: Rows  # by action; relative to the mean if the link flips bits
    signed_steps: Rows  # by action: the step size, with the sign of the last normalized code
    statistics: Rows  # the decoded payoffs' mean and mean absolute deviation
    decoded: Rows  # the encoder's copy of what the decoder computes
    step_decay_factor: float
    flip_probability: float

    def initialize(self, config: PlayerConfig) -> None:
        quantizer = config.quantizer
        action_count = config.action_count
        midpoint = quantizer.low + quantizer.span / 2
        initial_prediction = 0.0 if config.link.flip else midpoint
        initial_step = quantizer.span / (2 if quantizer.bits > 1 else 4)
        self.allocate_memory(
            residuals=[0.0] * action_count,
            predictions=[initial_prediction] * action_count,
            signed_steps=[initial_step] * action_count,
            statistics=[midpoint, quantizer.span / 4],
        )
        self.set("decoded", self.layout.allocate_rows(len(self.payoffs)))
        # A finer code gains less from a small step, so its step decays more slowly.
        self.set("step_decay_factor", 1 - _STEP_DECAY / quantizer.bits**2)
        self.set("flip_probability", config.link.flip)

    def get_decoded(self) -> Rows:
        return self.decoded


@inline
def _clamp_predictor(
    state: AdaptiveState, prediction: Lanes, signed_step: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Clamp the step to _MAX_STEP_RATIO × deviation, and scale the prediction's offset alike.

    Returns:
        The absolute prediction, the signed step, and the scale factor that was applied.
    """
    mean = state.statistics[_MEAN_ROW]
    scale = minimum(_MAX_STEP_RATIO * state.statistics[_DEVIATION_ROW] / abs(signed_step), 1.0)
    offset = prediction if state.flip_probability else prediction - mean
    return mean + scale * offset, scale * signed_step, scale


@inline
def _advance_predictor(
    state: AdaptiveState, prediction: Lanes, signed_step: Lanes, code: Lanes, received: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Decode `code` with a clamped predictor, and update `statistics` where it was received.

    Returns:
        The decoded payoff, the next prediction and the next signed step.
    """
    mean = state.statistics[_MEAN_ROW]
    deviation = state.statistics[_DEVIATION_ROW]
    step_size = abs(signed_step)
    normalized_code = code * (2.0 / state.max_code) - 1.0
    payoff = prediction + normalized_code * step_size
    is_slope_overload = normalized_code * signed_step > _OVERLOAD_THRESHOLD * step_size
    next_prediction = prediction + _PREDICTOR_GAIN * normalized_code * step_size
    step_factor = where(is_slope_overload, _STEP_GROWTH, state.step_decay_factor)
    next_step = clip(step_size * step_factor, _MIN_STEP_RATIO * deviation, MAX_MAGNITUDE)
    next_mean = mean + _SMOOTHING_FACTOR * (payoff - mean)
    next_deviation = maximum(
        deviation + _SMOOTHING_FACTOR * (abs(payoff - mean) - deviation),
        _MIN_DEVIATION * state.spacing,
    )
    if state.flip_probability:
        # A flipped bit desynchronizes the two ends, and leaking towards constants resynchronizes
        # them. Predictions are relative to the mean, so that its error shifts all actions equally.
        span = state.high - state.low
        next_prediction = (1.0 - _PREDICTION_LEAK) * (next_prediction - mean)
        next_step += _STEP_LEAK * (_STEP_LEAK_TARGET * span - next_step)
        next_step = minimum(next_step, span)
        mean_leak = _MEAN_LEAK + _MEAN_LEAK_PER_FLIP * state.flip_probability
        next_mean += mean_leak * (state.low + 0.5 * span - mean)
    state.statistics[_MEAN_ROW] = where(received > 0.0, next_mean, mean)
    state.statistics[_DEVIATION_ROW] = where(received > 0.0, next_deviation, deviation)
    return payoff, next_prediction, where(normalized_code > 0.0, next_step, -next_step)


@inline
def decode_adaptive(
    state: AdaptiveState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    stored_prediction = state.predictions[action_index]
    stored_step = state.signed_steps[action_index]
    prediction, signed_step, _ = _clamp_predictor(state, stored_prediction, stored_step)
    payoff, next_prediction, next_step = _advance_predictor(
        state, prediction, signed_step, state.codes[row], received
    )
    state.payoffs[row] = payoff
    state.predictions[action_index] = where(received > 0.0, next_prediction, stored_prediction)
    state.signed_steps[action_index] = where(received > 0.0, next_step, stored_step)


@inline
def _advance_encoder(
    state: AdaptiveState, action_index: Lanes, row: int, received: Lanes, computes_code: bool
) -> None:
    """Advance the encoder's memory by `codes[row]`, computing that code first if requested."""
    stored_prediction = state.predictions[action_index]
    stored_step = state.signed_steps[action_index]
    residual = state.residuals[action_index]
    prediction, signed_step, scale = _clamp_predictor(state, stored_prediction, stored_step)
    target_value = state.payoffs[row] + scale * residual
    step_size = abs(signed_step)
    if computes_code:
        normalized_target = (target_value - prediction) / step_size
        code = floor((normalized_target + 1.0) * (0.5 * state.max_code) + 0.5)
        state.codes[row] = clip(code, 0.0, state.max_code)
    payoff, next_prediction, next_step = _advance_predictor(
        state, prediction, signed_step, state.codes[row], received
    )
    state.decoded[row] = payoff
    quantization_error = target_value - payoff
    max_residual = maximum(_MAX_RESIDUAL * step_size, state.high - state.low)
    state.saturated_count += where(abs(quantization_error) > max_residual, 1.0, 0.0)
    next_residual = clip(quantization_error, -max_residual, max_residual)
    state.predictions[action_index] = where(received > 0.0, next_prediction, stored_prediction)
    state.signed_steps[action_index] = where(received > 0.0, next_step, stored_step)
    state.residuals[action_index] = where(received > 0.0, next_residual, residual)


@inline
def encode_adaptive(
    state: AdaptiveState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    _advance_encoder(state, action_index, row, 1.0, True)


@inline
def confirm_adaptive(
    state: AdaptiveState, action_index: Lanes, row: int, position: int, received: Lanes
) -> None:
    _advance_encoder(state, action_index, row, received, False)


KERNELS = QuantizerKernels(
    AdaptiveState, encode=encode_adaptive, decode=decode_adaptive, confirm=confirm_adaptive
)
