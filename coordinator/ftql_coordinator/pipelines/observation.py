"""The step that adds noise to a player's payoffs, and counts the feedback that it is sent."""

from collections.abc import Callable
from functools import cache

from ftql_compiler.primitives import Lanes, Words, inline, slice_rows, where
from ftql_compiler.program import Kernel, bind_kernel
from ftql_compiler.state import FloatArray, Rows, State
from ftql_coordinator.environments.base import PayoffBuffer
from ftql_coordinator.environments.noise import Noise, NoiseKind, draw_student_t
from ftql_protocol.config import PlayerConfig
from ftql_protocol.random_streams import (
    Purpose,
    derive_stream_keys,
    draw_gaussian,
    draw_symmetric_uniform,
    draw_uniform,
)


class _ObservationState(State):
    true_payoffs: Rows
    round_stride: int
    codes_per_round: int
    noise_scale: float
    degrees_of_freedom: float
    stream_key: Words
    noisy_payoffs: Rows  # [round, code]
    bits_per_round: float
    sent_bits: Lanes
    sent_rounds: Lanes


type _RewardSampler = Callable[[_ObservationState, Lanes, int], Lanes]


@inline
def _keep_payoff(state: _ObservationState, payoff: Lanes, position: int) -> Lanes:
    return payoff + 0.0  # turns −0.0 into 0.0


@inline
def _add_uniform(state: _ObservationState, payoff: Lanes, position: int) -> Lanes:
    return payoff + state.noise_scale * draw_symmetric_uniform(state.stream_key, position)


@inline
def _add_gaussian(state: _ObservationState, payoff: Lanes, position: int) -> Lanes:
    return payoff + state.noise_scale * draw_gaussian(state.stream_key, position)


@inline
def _add_student_t(state: _ObservationState, payoff: Lanes, position: int) -> Lanes:
    sample = draw_student_t(state.stream_key, position, state.degrees_of_freedom)
    return payoff + state.noise_scale * sample


@inline
def _draw_bernoulli(state: _ObservationState, payoff: Lanes, position: int) -> Lanes:
    return where(draw_uniform(state.stream_key, position) < payoff, 1.0, 0.0)


_REWARD_SAMPLERS: dict[NoiseKind, _RewardSampler] = {
    "none": _keep_payoff,
    "uniform": _add_uniform,
    "gaussian": _add_gaussian,
    "student-t": _add_student_t,
    "bernoulli": _draw_bernoulli,
}


@cache
def _build_observation_kernel(draw_reward: _RewardSampler) -> Kernel:
    def observe_payoffs(state: _ObservationState, start_round: int, round_count: int) -> None:
        code_count = state.codes_per_round
        for round_offset in range(round_count):
            payoffs = slice_rows(state.true_payoffs, round_offset * state.round_stride, code_count)
            noisy_payoffs = slice_rows(state.noisy_payoffs, round_offset * code_count, code_count)
            for index in range(code_count):
                position = (start_round + round_offset) * code_count + index
                noisy_payoffs[index] = draw_reward(state, payoffs[index], position)
        state.sent_rounds += round_count
        state.sent_bits += round_count * state.bits_per_round

    return observe_payoffs


class Observation:
    """Its `step` copies one player's `true_payoffs` to `noisy_payoffs`, the encoder's input.

    The step runs exactly when the encoder does, so its counters measure what was sent. They
    share its state because a step of their own would cost a call per player and frame.
    """

    def __init__(self, config: PlayerConfig, payoffs: PayoffBuffer, noise: Noise) -> None:
        layout = payoffs.rows.layout
        self.true_payoffs = payoffs.rows.slice(
            payoffs.player_offsets[config.player],
            (config.batch_size - 1) * payoffs.round_stride + config.codes_per_round,
        )
        self.noisy_payoffs = layout.allocate_rows(config.batch_size * config.codes_per_round)
        self._state = _ObservationState(
            layout,
            true_payoffs=self.true_payoffs,
            round_stride=payoffs.round_stride,
            codes_per_round=config.codes_per_round,
            noise_scale=noise.scale,
            degrees_of_freedom=noise.degrees_of_freedom,
            stream_key=derive_stream_keys(config.seed, Purpose.NOISE, config.player, layout),
            noisy_payoffs=self.noisy_payoffs,
            bits_per_round=config.codes_per_round * config.quantizer.bits,
        )
        kernel = _build_observation_kernel(_REWARD_SAMPLERS[noise.kind])
        self.step = bind_kernel(kernel, self._state)

    def get_sent_bits(self) -> FloatArray:
        """Return [replica]: the payload bits of the codes that were sent."""
        return self._state.read("sent_bits")

    def get_sent_rounds(self) -> FloatArray:
        """Return [replica]: the rounds for which feedback was sent."""
        return self._state.read("sent_rounds")
