"""The modelled feedback link, which the agent applies to unpacked codes: losses, then bit flips."""

from dataclasses import replace

from ftql_compiler.math import to_lanes, to_words
from ftql_compiler.primitives import Lanes, Words, as_word, from_bits, inline, to_bits, where
from ftql_compiler.program import Step, bind_kernel
from ftql_compiler.state import Rows, State
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import FLOAT_BITS, PlayerConfig
from ftql_protocol.random_streams import Purpose, derive_stream_keys, draw_uniform


class _LossState(State):
    stream_key: Words
    loss_probability: Lanes  # of the next round
    probability_after_loss: float
    probability_after_delivery: float
    received: Rows


@inline
def _draw_losses(state: _LossState, start_round: int, round_count: int) -> None:
    for offset in range(round_count):
        is_lost = draw_uniform(state.stream_key, start_round + offset) < state.loss_probability
        state.received[offset] = where(is_lost, 0.0, 1.0)
        state.loss_probability = where(
            is_lost, state.probability_after_loss, state.probability_after_delivery
        )


def _draw_window_loss(state: _LossState, start_round: int, round_count: int) -> None:
    """A window's message is lost as a whole, with the sample of the window's first round."""
    _draw_losses(state, start_round, 1)


class _FlipState(State):
    stream_key: Words
    flip_probability: float
    bits: int
    codes_per_round: int
    sent_codes: Rows
    received_codes: Rows


@inline
def _flip_bits(state: _FlipState, start_round: int, round_count: int) -> None:
    for row in range(round_count * state.codes_per_round):
        position = (start_round * state.codes_per_round + row) * state.bits
        flip_mask = as_word(0)
        for bit in range(state.bits):
            is_flipped = draw_uniform(state.stream_key, position + bit) < state.flip_probability
            flip_mask |= where(is_flipped, as_word(1) << bit, 0)
        if state.bits == FLOAT_BITS:
            state.received_codes[row] = from_bits(to_bits(state.sent_codes[row]) ^ flip_mask)
        else:
            state.received_codes[row] = to_lanes(to_words(state.sent_codes[row]) ^ flip_mask)


def _flip_window_bits(state: _FlipState, start_round: int, round_count: int) -> None:
    """A window's codes, one for each action, take the samples of its first round."""
    _flip_bits(state, start_round, 1)


def _build_loss_step(config: PlayerConfig, received: Rows) -> Step:
    """Build Gilbert's two-state model, with loss rate `loss` and mean burst length `burst`."""
    loss, burst = config.link.loss, config.link.burst
    state = _LossState(
        received.layout,
        stream_key=derive_stream_keys(config.seed, Purpose.LOSS, config.player, received.layout),
        loss_probability=loss,
        probability_after_loss=1 - 1 / burst if burst else loss,
        probability_after_delivery=loss / (1 - loss) / burst if burst else loss,
        received=received,
    )
    return bind_kernel(_draw_window_loss if config.uses_windows else _draw_losses, state)


class _DeliveryState(State):
    has_loss_model: int
    delivered: Rows
    received: Rows


def _apply_real_losses(state: _DeliveryState, start_round: int, round_count: int) -> None:
    for offset in range(round_count):
        if state.has_loss_model:
            state.received[offset] *= state.delivered[offset]
        else:
            state.received[offset] = state.delivered[offset]


def build_delivery_step(config: PlayerConfig, delivered: Rows, received: Rows) -> Step:
    """Return a step that clears `received` where `delivered` is 0. It follows the link's steps."""
    state = _DeliveryState(
        received.layout, has_loss_model=config.link.loss > 0, delivered=delivered, received=received
    )
    return bind_kernel(_apply_real_losses, state)


def build_link_steps(
    config: PlayerConfig, buffers: FrameBuffers
) -> tuple[list[Step], FrameBuffers]:
    """Return the link's steps, and the buffers that the decoder reads after they have run."""
    layout = buffers.codes.layout
    steps = []
    if config.link.loss:
        steps.append(_build_loss_step(config, buffers.received))
    if config.link.flip:
        state = _FlipState(
            layout,
            stream_key=derive_stream_keys(config.seed, Purpose.FLIP, config.player, layout),
            flip_probability=config.link.flip,
            bits=config.quantizer.max_bits,
            codes_per_round=config.action_count if config.uses_windows else config.codes_per_round,
            sent_codes=buffers.codes,
            received_codes=layout.allocate_rows(len(buffers.codes)),
        )
        steps.append(bind_kernel(_flip_window_bits if config.uses_windows else _flip_bits, state))
        buffers = replace(buffers, codes=state.received_codes)
    return steps, buffers
