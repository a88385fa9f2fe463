"""Power control under Rayleigh fading: in each round, each gain has an exponential factor.

The kernel parameters are those of power.py, with the query's code as a sixth integer.
"""

from dataclasses import replace

import numpy as np

from ftql_compiler.native import compile_native_function
from ftql_compiler.state import FloatArray
from ftql_games.kernel import PayoffKernel, Pointer, Query
from ftql_games.wireless.power import PowerControlGame

_MAX_EXPECTED_FACTOR = 10  # exceeded with probability e^−10, about as often as 4 sigma
_FADING_FLAG_INDEX = 4


class FadingPowerControlGame(PowerControlGame):
    """Play samples the fading. Payoff queries give the means over it: the ergodic rates."""

    def get_bounds(self) -> FloatArray:
        costs = self.cost * self.powers
        snrs = np.outer(self.gains.diagonal(), self.powers) / self.noise
        best_payoffs = (np.log1p(_MAX_EXPECTED_FACTOR * snrs) - costs).max(axis=1)
        return np.stack([np.full_like(best_payoffs, -costs.max()), best_payoffs], axis=1)

    def get_kernel(self, query: Query) -> PayoffKernel:
        kernel = super().get_kernel(query)
        return replace(
            kernel,
            function=compile_native_function(_compute_ergodic_payoffs),
            int_parameters=np.append(kernel.int_parameters, query is Query.EXPECTED),
        )

    def get_sampling_kernel(self, query: Query) -> PayoffKernel:
        if query is Query.EXPECTED:
            return self.get_kernel(query)
        kernel = super().get_kernel(query)
        kernel.int_parameters[_FADING_FLAG_INDEX] = 1
        return replace(kernel, random_row_count=self.gains.size)


def _compute_ergodic_payoffs(
    int_parameters: Pointer,
    parameters: Pointer,
    inputs: Pointer,
    outputs: Pointer,
    scratch: Pointer,
    lane_count: int,
) -> int:
    # The integral of `power._build_quadrature`, in which an exponential factor turns each
    # e^(−z × gain × power) into 1 / (1 + z × gain × power).
    link_count = int_parameters[0]
    level_count = int_parameters[1]
    node_count = int_parameters[2]
    has_strategies = int_parameters[5]
    covers_all_levels = int_parameters[3] or has_strategies
    powers_offset = link_count * link_count
    costs_offset = powers_offset + level_count
    nodes_offset = costs_offset + level_count
    rows_per_link = level_count if covers_all_levels else 1
    for lane in range(lane_count):
        for link in range(link_count):
            first_level = 0 if covers_all_levels else int(inputs[link * lane_count + lane])
            for row in range(rows_per_link):
                cost = parameters[costs_offset + first_level + row]
                outputs[(link * rows_per_link + row) * lane_count + lane] = -cost
            for node_index in range(nodes_offset, nodes_offset + node_count):
                node = parameters[node_index]
                weight = parameters[node_index + node_count]
                for interferer in range(link_count):
                    if interferer == link:
                        continue
                    gain = node * parameters[link * link_count + interferer]
                    if has_strategies:
                        factor = 0.0
                        for level in range(level_count):
                            share = inputs[(interferer * level_count + level) * lane_count + lane]
                            factor += share / (1.0 + gain * parameters[powers_offset + level])
                        weight *= factor
                    else:
                        level = int(inputs[interferer * lane_count + lane])
                        weight /= 1.0 + gain * parameters[powers_offset + level]
                direct_gain = node * parameters[link * link_count + link]
                for row in range(rows_per_link):
                    signal = direct_gain * parameters[powers_offset + first_level + row]
                    index = (link * rows_per_link + row) * lane_count + lane
                    outputs[index] += weight * signal / (1.0 + signal)
    return 0
