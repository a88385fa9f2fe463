"""Feedback below one bit a round: one message summarizes a window of a player's rounds.

The strategy is fixed within a window, so the learner needs only each played action's mean payoff.
Both ends know which actions were played, so a message has one code for each of them and no header.
Windows start at one round and grow, since learning needs its feedback early. Their ends and the
codes' widths follow from the settings and the actions alone, so timing carries no information.

In these steps `payoffs`, `codes` and `code_widths` have one row per action, and row 0 of `received`
stands for the whole message. SPEC.md fixes the arithmetic.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ftql_compiler.math import maximum, minimum
from ftql_compiler.primitives import Lanes, any_lane, floor, inline, sqrt, where
from ftql_compiler.program import Step, bind_kernel
from ftql_compiler.state import FloatArray, IntArray, Rows, State
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import InputError
from ftql_protocol.quantizers.codec import build_quantizer_state
from ftql_protocol.quantizers.predictive import PredictiveState, decode_mean, encode_mean
from ftql_protocol.scheduled.activity import count_active_rounds

MAX_WINDOW_CODE_BITS = 16
_FIRST_CODE_FRACTION = 0.625  # the part of the budget that is reserved for one code a window
_GROWTH_EXPONENT = 3  # the last window is this many times as long as the average one


def compute_code_bits(bits_per_round: float, message_interval: int, action_count: int) -> int:
    """Return the width of one code: as many bits as every action of a shortest window can have."""
    affordable_bits = bits_per_round * message_interval / min(action_count, message_interval)
    return max(1, min(math.floor(affordable_bits), MAX_WINDOW_CODE_BITS))


def get_max_window_length(bits_per_round: float, message_interval: int, code_bits: int) -> int:
    """Return a bound on a window's length that holds for any number of active rounds."""
    # Rounding the window count down can double the average length.
    mean_length = max((code_bits / _FIRST_CODE_FRACTION + 1) / bits_per_round, message_interval)
    return math.ceil(2 * _GROWTH_EXPONENT * mean_length)


class WindowPlan(NamedTuple):
    """The payload bits and the number of windows of a run, for each count of active rounds."""

    bit_budgets: FloatArray
    window_counts: FloatArray  # at least 1


def plan_windows(config: PlayerConfig, active_round_counts: IntArray) -> WindowPlan:
    """Return arrays with the shape of `active_round_counts`, or reject an inconsistent `config`."""
    assert config.bits_per_round is not None
    code_bits = config.quantizer.bits
    interval = config.message_interval
    max_length = get_max_window_length(config.bits_per_round, interval, code_bits)
    if config.batch_size < min(max_length, config.round_count):  # kernels do not check bounds
        raise InputError(f"batch={config.batch_size} is below the window length of {max_length}")
    bit_budgets = np.floor(config.bits_per_round * active_round_counts)
    bit_budgets[active_round_counts < interval] = 0
    affordable_counts = np.floor(_FIRST_CODE_FRACTION * bit_budgets / code_bits)
    window_counts = np.minimum(affordable_counts, active_round_counts // interval)
    return WindowPlan(bit_budgets, np.maximum(window_counts, 1.0))


@inline
def compute_window_end(
    window_number: Lanes, window_count: Lanes, active_round_count: Lanes, message_interval: Lanes
) -> Lanes:
    """Return the player's active rounds up to the end of a window. Window numbers start at 1."""
    progress = window_number / window_count
    spare_rounds = active_round_count - window_count * message_interval
    return window_number * message_interval + floor(spare_rounds * (progress * progress * progress))


@inline
def _count_actions(actions: Rows, round_count: int, counts: Rows, action_count: int) -> None:
    for action in range(action_count):
        counts[action] = 0.0
    for offset in range(round_count):
        counts[actions[offset]] += 1.0


class _WidthState(State):
    action_count: int
    code_bits: float
    bit_budget: Lanes
    window_count: Lanes
    window_number: Lanes
    spent_bits: Lanes
    actions: Rows
    action_counts: Rows
    code_widths: Rows


def _assign_code_widths(state: _WidthState, start_round: int, round_count: int) -> None:
    """Give a code to each played action, for as long as the budget released so far lasts."""
    _count_actions(state.actions, round_count, state.action_counts, state.action_count)
    code_bits = state.code_bits
    state.window_number += 1.0
    spare_bits = state.bit_budget - state.window_count * code_bits
    released_spare_bits = floor(spare_bits * sqrt(state.window_number / state.window_count))
    allowance = minimum(state.window_number * code_bits + released_spare_bits, state.bit_budget)
    # The first action to be served rotates, so that a tight budget starves none of them.
    for index in range(state.action_count):
        action = (start_round + index) % state.action_count
        is_sent = (state.action_counts[action] > 0.0) & (state.spent_bits + code_bits <= allowance)
        width = where(is_sent, code_bits, 0.0)
        state.code_widths[action] = width
        state.spent_bits += width


def _build_width_step(config: PlayerConfig, buffers: FrameBuffers) -> Step:
    """Return the step that fills `code_widths`. It runs once a window, before the other steps."""
    layout = buffers.actions.layout
    counts_by_block = count_active_rounds([config])[0, :: layout.lane_count]
    plan = plan_windows(config, counts_by_block[:, np.newaxis])
    state = _WidthState(
        layout,
        action_count=config.action_count,
        code_bits=config.quantizer.bits,
        bit_budget=plan.bit_budgets,
        window_count=plan.window_counts,
        actions=buffers.actions,
        action_counts=layout.allocate_rows(config.action_count),
        code_widths=buffers.code_widths,
    )
    return bind_kernel(_assign_code_widths, state)


class _WindowCodeState(PredictiveState):
    action_count: int
    code_widths: Rows
    sample_counts: Rows  # by action
    round_payoffs: Rows  # by round, for the encoder


def _encode_window(state: _WindowCodeState, start_round: int, round_count: int) -> None:
    _count_actions(state.actions, round_count, state.sample_counts, state.action_count)
    for action in range(state.action_count):
        state.payoffs[action] = 0.0
    for offset in range(round_count):
        state.payoffs[state.actions[offset]] += state.round_payoffs[offset]
    for action in range(state.action_count):
        is_sent = where(state.code_widths[action] > 0.0, 1.0, 0.0)
        if any_lane(is_sent > 0.0):
            sample_count = maximum(state.sample_counts[action], 1.0)
            state.payoffs[action] /= sample_count
            encode_mean(state, action, action, sample_count, is_sent, True)
        state.codes[action] = where(is_sent > 0.0, state.codes[action], 0.0)


def _decode_window(state: _WindowCodeState, start_round: int, round_count: int) -> None:
    _count_actions(state.actions, round_count, state.sample_counts, state.action_count)
    for action in range(state.action_count):
        received = where(state.code_widths[action] > 0.0, state.received[0], 0.0)
        if any_lane(received > 0.0):
            sample_count = maximum(state.sample_counts[action], 1.0)
            decode_mean(state, action, action, sample_count, received)
        state.sample_counts[action] *= received


class _RollbackState(State):
    received: Rows
    memory: Rows
    saved_memory: Rows  # `memory` before the last message
    row_count: int


def _undo_lost_message(state: _RollbackState, start_round: int, round_count: int) -> None:
    was_lost = state.received[0] == 0.0
    for row in range(state.row_count):
        state.memory[row] = where(was_lost, state.saved_memory[row], state.memory[row])
        state.saved_memory[row] = state.memory[row]


def _build_code_state(config: PlayerConfig, buffers: FrameBuffers) -> _WindowCodeState:
    layout = buffers.codes.layout
    mean_payoffs = layout.allocate_rows(config.action_count)
    state = build_quantizer_state(_WindowCodeState, config, buffers, mean_payoffs)
    state.set("action_count", config.action_count)
    state.set("code_widths", buffers.code_widths)
    state.set("sample_counts", layout.allocate_rows(config.action_count))
    state.set("round_payoffs", layout.allocate_rows(0))
    return state


class WindowEncoder:
    """The coordinator's end, with the attributes of `codec.Encoder`.

    Args:
        config: The player's configuration.
        buffers: The player's buffers, whose `codes` the encoder writes.
        payoffs: The window's payoffs, one row per round.
    """

    def __init__(self, config: PlayerConfig, buffers: FrameBuffers, payoffs: Rows) -> None:
        self._state = state = _build_code_state(config, buffers)
        state.set("round_payoffs", payoffs)
        self.buffers = buffers
        self.max_width = config.quantizer.bits
        self.width_steps = [_build_width_step(config, buffers)]
        self.steps = [bind_kernel(_encode_window, state)]
        self.rollback_steps: list[Step] = []
        if config.acknowledges:
            saved_memory = state.layout.allocate_rows(len(state.memory))
            saved_memory.array[:] = state.memory.array
            rollback_state = _RollbackState(
                state.layout,
                received=buffers.received,
                memory=state.memory,
                saved_memory=saved_memory,
                row_count=len(saved_memory),
            )
            self.rollback_steps = [bind_kernel(_undo_lost_message, rollback_state)]

    @property
    def saturated_count(self) -> int:
        """The number of mean payoffs, over all replicas, that the code could not follow."""
        return int(self._state.read("saturated_count").sum())


class WindowDecoder:
    """The agent's end.

    Attributes:
        steps: Decode `buffers.codes`.
        payoffs: Each action's mean payoff, where its sample count is above 0.
        sample_counts: The rounds behind each mean; 0 where no code was sent or it was lost.
    """

    def __init__(self, config: PlayerConfig, buffers: FrameBuffers) -> None:
        state = _build_code_state(config, buffers)
        self.steps = [bind_kernel(_decode_window, state)]
        self.payoffs = state.payoffs
        self.sample_counts = state.sample_counts
        self._config = config
        self._buffers = buffers

    @cached_property
    def width_steps(self) -> list[Step]:
        """Fill `code_widths`. They are not needed if an encoder shares the buffers."""
        return [_build_width_step(self._config, self._buffers)]
