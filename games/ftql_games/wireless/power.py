"""Radio links that each select a transmit power and interfere with one another.

Kernel parameters: the integers are (link_count, level_count, node_count, computes_deviations,
has_fading). The floats are gains / noise [receiver, transmitter], then the powers, their costs, the
quadrature nodes and the quadrature weights.
"""

from collections.abc import Sequence
from math import exp, expm1, log1p

import numpy as np
from numpy.typing import ArrayLike

from ftql_compiler.native import compile_native_function
from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.game import MAX_PAYOFF, Game
from ftql_games.kernel import PayoffKernel, Pointer, Query

# The trapezoid rule's grid. The integrand is below rounding error outside it.
_GRID_START = -3.75
_GRID_END_MARGIN = 4
_GRID_SPACING = 0.25


class PowerControlGame(Game):
    """A link earns log(1 + SINR) − cost × power. All quantities are linear, not in decibels.

    Args:
        gains: Power gains with shape (link_count, link_count), indexed [receiver, transmitter].
        powers: The transmit power of each action, with shape (level_count,).
        noise: The noise power at each receiver, in the unit of `powers`.
        cost: The price of one unit of power.
        level_names: A name per action. The default is its power.
    """

    accepts_inactive_players = True

    def __init__(
        self,
        gains: ArrayLike,
        powers: ArrayLike,
        noise: float,
        cost: float,
        level_names: Sequence[str] | None = None,
    ) -> None:
        self.gains: FloatArray = np.array(gains, dtype=np.float64, ndmin=2)
        self.powers: FloatArray = np.array(powers, dtype=np.float64).ravel()
        self.noise = noise
        self.cost = cost
        link_count = len(self.gains)
        if self.gains.shape != (link_count, link_count):
            raise GameError("gains must be square: a row per receiver and a column per transmitter")
        super().__init__(
            [len(self.powers)] * link_count,
            title=f"Power control on {link_count} links",
            player_names=[f"link {link}" for link in range(link_count)],
            action_names=[level_names or [f"{power:g}" for power in self.powers]] * link_count,
        )
        if not (noise > 0 and cost >= 0 and self.gains.min() >= 0 and self.powers.min() >= 0):
            raise GameError("noise must be positive, and gains, powers and cost at least 0")
        max_power = float(self.powers.max())
        max_snr = float(self.gains.sum(axis=1).max()) / noise * max_power
        if not (max_snr <= MAX_PAYOFF and cost * max_power <= MAX_PAYOFF):
            raise GameError(
                f"the signal-to-noise ratio and cost × power must be at most {MAX_PAYOFF:g}"
            )
        quadrature = _build_quadrature(max_snr)
        self._node_count = quadrature.shape[1]
        self._float_parameters = np.concatenate(
            [self.gains / noise, self.powers, cost * self.powers, quadrature], axis=None
        )

    def get_bounds(self) -> FloatArray:
        worst_payoffs = self._compute_payoffs_against(int(self.powers.argmax()))
        best_payoffs = self._compute_payoffs_against(int(self.powers.argmin()))
        return np.stack([worst_payoffs.min(axis=1), best_payoffs.max(axis=1)], axis=1)

    def get_kernel(self, query: Query) -> PayoffKernel:
        int_parameters = np.array(
            [self.player_count, len(self.powers), self._node_count, query is Query.DEVIATIONS, 0],
            dtype=np.int64,
        )
        body = _compute_expected_payoffs if query is Query.EXPECTED else _compute_realized_payoffs
        return PayoffKernel(
            compile_native_function(body),
            int_parameters,
            self._float_parameters,
            self.player_count + 1,
        )

    def _compute_payoffs_against(self, level: int) -> FloatArray:
        """Compute payoffs [link, own level] when all other links transmit at `level`."""
        profile = np.full((self.player_count, 1), level)
        return self.compute_deviations(profile).reshape(self.player_count, -1)


def _build_quadrature(max_snr: float) -> FloatArray:
    """Build nodes and weights, with shape (2, node_count), for the expected rate

        E log(1 + S/(1 + I)) = ∫₀^∞ (1 − e^(−zS)) E[e^(−zI)] e^(−z) dz/z.

    After substituting z = exp(x − e^(−x)) / (1 + max_snr), both tails decay doubly exponentially,
    and the trapezoid rule in x is exact to rounding.
    """
    grid = np.arange(_GRID_START, _GRID_END_MARGIN + log1p(max_snr), _GRID_SPACING)
    nodes = np.exp(grid - np.exp(-grid)) / (1 + max_snr)
    return np.stack([nodes, _GRID_SPACING * (1 + np.exp(-grid)) * np.exp(-nodes)])


def _compute_realized_payoffs(
    int_parameters: Pointer,
    parameters: Pointer,
    actions: Pointer,
    outputs: Pointer,
    scratch: Pointer,
    lane_count: int,
) -> int:
    # `scratch` has a row of transmit powers per link, then one for noise plus interference.
    # Under fading, a row of factors follows for each gain. An inactive link has the action -1.
    link_count = int_parameters[0]
    level_count = int_parameters[1]
    computes_deviations = int_parameters[3]
    has_fading = int_parameters[4]
    powers_offset = link_count * link_count
    costs_offset = powers_offset + level_count
    interference_offset = link_count * lane_count
    fading_offset = interference_offset + lane_count
    rows_per_link = level_count if computes_deviations else 1
    for index in range(link_count * lane_count):
        level = int(actions[index])
        scratch[index] = parameters[powers_offset + level] if level >= 0 else 0.0
    for link in range(link_count):
        for lane in range(lane_count):
            scratch[interference_offset + lane] = 1.0
        for interferer in range(link_count):
            gain = parameters[link * link_count + interferer] if interferer != link else 0.0
            for lane in range(lane_count):
                power = scratch[interferer * lane_count + lane]
                if has_fading:
                    gain_index = link * link_count + interferer
                    power *= scratch[fading_offset + gain_index * lane_count + lane]
                scratch[interference_offset + lane] += gain * power
        for row in range(rows_per_link):
            for lane in range(lane_count):
                level = row if computes_deviations else int(actions[link * lane_count + lane])
                level = max(level, 0)  # the caller ignores an inactive link's payoff
                gain_index = link * link_count + link
                signal = parameters[gain_index] * parameters[powers_offset + level]
                if has_fading:
                    signal *= scratch[fading_offset + gain_index * lane_count + lane]
                rate = log1p(signal / scratch[interference_offset + lane])
                payoff = rate - parameters[costs_offset + level]
                outputs[(link * rows_per_link + row) * lane_count + lane] = payoff
    return 0


def _compute_expected_payoffs(
    int_parameters: Pointer,
    parameters: Pointer,
    strategies: Pointer,
    outputs: Pointer,
    scratch: Pointer,
    lane_count: int,
) -> int:
    # `scratch` has a row for weight × E[e^(−zI)], then one for a single interferer's factor of it.
    link_count = int_parameters[0]
    level_count = int_parameters[1]
    node_count = int_parameters[2]
    powers_offset = link_count * link_count
    costs_offset = powers_offset + level_count
    nodes_offset = costs_offset + level_count
    for row in range(link_count * level_count):
        for lane in range(lane_count):
            outputs[row * lane_count + lane] = -parameters[costs_offset + row % level_count]
    for link in range(link_count):
        for node_index in range(nodes_offset, nodes_offset + node_count):
            node = parameters[node_index]
            for lane in range(lane_count):
                scratch[lane] = parameters[node_index + node_count]
            for interferer in range(link_count):
                if interferer == link:
                    continue
                gain = parameters[link * link_count + interferer]
                for lane in range(lane_count):
                    scratch[lane_count + lane] = 0.0
                for level in range(level_count):
                    attenuation = exp(-node * gain * parameters[powers_offset + level])
                    start = (interferer * level_count + level) * lane_count
                    for lane in range(lane_count):
                        scratch[lane_count + lane] += attenuation * strategies[start + lane]
                for lane in range(lane_count):
                    scratch[lane] *= scratch[lane_count + lane]
            direct_gain = parameters[link * link_count + link]
            for level in range(level_count):
                signal_term = -expm1(-node * direct_gain * parameters[powers_offset + level])
                start = (link * level_count + level) * lane_count
                for lane in range(lane_count):
                    outputs[start + lane] += signal_term * scratch[lane]
    return 0
