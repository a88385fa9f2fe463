"""Power-law schedules of the step size γₙ = C/n^P and the exploration εₙ = C/n^Q."""

from collections.abc import Callable

from ftql_compiler.math import exp, log, to_lanes
from ftql_compiler.primitives import Lanes, as_word, inline, noinline, unlikely
from ftql_compiler.program import Step, bind_kernel
from ftql_compiler.state import Layout, MutableInt, Scratch, State
from ftql_protocol.config import Exploration, Rate

UNIT_RATE = (1.0, 0.0)
NO_EXPLORATION = (0.0, 0.0)
_CACHE_SIZE = 64  # values are computed for this many rounds at once, which vectorizes


class _ScheduleState(State):
    rate_scale: float
    rate_power: float
    exploration_scale: float
    exploration_power: float
    cache_end: MutableInt  # the index of the first round after those cached
    cached_step_sizes: Scratch
    cached_explorations: Scratch
    step_sizes: Scratch
    exploration: Scratch


@inline
def compute_log_round(round_index: int) -> Lanes:
    """Return ln n, where n = round_index + 1."""
    return log(to_lanes(as_word(round_index + 1)))


@inline
def compute_power_law(scale: float, power: float, log_round: Lanes) -> Lanes:
    """Return scale / n^power, given ln n."""
    return scale * exp(-power * log_round)


@noinline
def _fill_cache(
    step_sizes: Scratch, explorations: Scratch, start_round: int, rate: Rate, explore: Exploration
) -> None:
    # Three short loops pipeline better than one long loop. `explorations` first holds ln n.
    for index in range(_CACHE_SIZE):
        explorations[index] = compute_log_round(start_round + index)
    for index in range(_CACHE_SIZE):
        step_sizes[index] = compute_power_law(rate[0], rate[1], explorations[index])
    for index in range(_CACHE_SIZE):
        explorations[index] = compute_power_law(explore[0], explore[1], explorations[index])


def _update_schedule(state: _ScheduleState, start_round: int, round_count: int) -> None:
    for offset in range(round_count + 1):
        round_index = start_round + offset
        if unlikely(not 0 < state.cache_end - round_index <= _CACHE_SIZE):
            _fill_cache(
                state.cached_step_sizes,
                state.cached_explorations,
                round_index,
                (state.rate_scale, state.rate_power),
                (state.exploration_scale, state.exploration_power),
            )
            state.cache_end = round_index + _CACHE_SIZE
        index = round_index + _CACHE_SIZE - state.cache_end
        state.step_sizes[offset] = state.cached_step_sizes[index]
        if offset == 0:
            state.exploration[0] = state.cached_explorations[index]


class Schedule:
    """The step sizes and exploration of the current frame. Players can share one.

    Attributes:
        steps: Must run first in each frame. A constant schedule has none.
        step_sizes: γ of each round of the frame, and of the round after it.
        exploration: At index 0, ε of the frame's first round, which applies to the whole frame.
    """

    def __init__(self, rate: Rate, explore: Exploration, layout: Layout, batch_size: int) -> None:
        self.step_sizes = layout.allocate_scratch(batch_size + 1)
        self.exploration = layout.allocate_scratch(1)
        self.steps: list[Step] = []
        if (rate, explore) == (UNIT_RATE, NO_EXPLORATION):
            self.step_sizes.array[:] = 1.0
            return
        state = _ScheduleState(
            layout,
            rate_scale=rate[0],
            rate_power=rate[1],
            exploration_scale=explore[0],
            exploration_power=explore[1],
            cached_step_sizes=layout.allocate_scratch(_CACHE_SIZE),
            cached_explorations=layout.allocate_scratch(_CACHE_SIZE),
            step_sizes=self.step_sizes,
            exploration=self.exploration,
        )
        self.steps.append(bind_kernel(_update_schedule, state))


ScheduleFactory = Callable[[Rate, Exploration, Layout, int], Schedule]
