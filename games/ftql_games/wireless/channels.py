"""Devices that each select one of several shared channels.

Kernel parameters: the integers are (device_count, channel_count, max_paying_load, node_count,
computes_deviations). The floats are the solo payoffs [device, channel], then the quadrature nodes,
then the quadrature weights.
"""

from dataclasses import replace
from functools import cached_property
from math import isqrt

import numpy as np
from numpy.typing import ArrayLike

from ftql_compiler.native import compile_native_function
from ftql_compiler.state import FloatArray
from ftql_games.errors import GameError
from ftql_games.game import MAX_PAYOFF, Game
from ftql_games.kernel import PayoffKernel, Pointer, Query
from ftql_games.wireless.sparse_channels import compute_sparse_payoffs

MAX_DEVICE_CHANNEL_PAIRS = 10_000_000

_TRUNCATED_QUADRATURE_MIN_DEVICES = 1000  # with fewer, the kernel is at least as fast
_TRUNCATION_EXPONENT = 37  # exp(−37) is below the rounding error of a float
_TRUNCATED_NODE_COUNT = 28  # integrates exp(−37x) over [0, 1] to rounding


class ChannelGame(Game):
    """A device earns gain × capacity / load, where load is the device count on its channel.

    Args:
        device_count: The number of players.
        capacities: Non-negative numbers with shape (channel_count,).
        gains: Non-negative factors with shape (device_count,) or (device_count, channel_count).
            The default is 1.
        collisions: Whether a channel with a load above 1 pays 0.
    """

    accepts_inactive_players = True
    capacities: FloatArray

    def __init__(
        self,
        device_count: int,
        capacities: ArrayLike,
        gains: ArrayLike | None = None,
        collisions: bool = False,
    ) -> None:
        self.capacities = np.array(capacities, dtype=np.float64).ravel()
        self.collisions = collisions
        channel_count = len(self.capacities)
        if device_count * channel_count > MAX_DEVICE_CHANNEL_PAIRS:
            raise GameError(f"devices × channels must be at most {MAX_DEVICE_CHANNEL_PAIRS:,}")
        channel_names = tuple(f"channel {channel}" for channel in range(channel_count))
        device_noun = "device" if device_count == 1 else "devices"
        channel_noun = "channel" if channel_count == 1 else "channels"
        super().__init__(
            [channel_count] * device_count,
            title=f"{device_count} {device_noun} on {channel_count} {channel_noun}",
            player_names=[f"device {device}" for device in range(device_count)],
            action_names=[channel_names] * device_count,
        )
        self.gains = _validate_gains(gains, device_count, channel_count)
        #: Indexed [device, channel]: the payoff at a load of 1.
        self.solo_payoffs: FloatArray = self.gains * self.capacities
        is_valid = (self.gains >= 0) & (self.capacities >= 0) & (self.solo_payoffs <= MAX_PAYOFF)
        if not is_valid.all():
            raise GameError(f"capacities and gains must be from 0 to {MAX_PAYOFF:g}")

    def get_bounds(self) -> FloatArray:
        if self.collisions and self.player_count > 1:
            worst_payoffs = np.zeros_like(self.solo_payoffs)
        else:
            worst_payoffs = self.solo_payoffs / self.player_count
        best_payoffs = self.solo_payoffs if len(self.capacities) > 1 else worst_payoffs
        return np.stack([worst_payoffs.min(axis=1), best_payoffs.max(axis=1)], axis=1)

    def get_kernel(self, query: Query) -> PayoffKernel:
        device_count, channel_count = self.solo_payoffs.shape
        max_paying_load = 1 if self.collisions else device_count
        node_count = (len(self._float_parameters) - self.solo_payoffs.size) // 2
        int_parameters = np.array(
            [device_count, channel_count, max_paying_load, node_count, query is Query.DEVIATIONS],
            dtype=np.int64,
        )
        if query is Query.EXPECTED:
            function = compile_native_function(_compute_expected_payoffs)
            return PayoffKernel(function, int_parameters, self._float_parameters, device_count + 1)
        function = compile_native_function(_compute_realized_payoffs)
        return PayoffKernel(function, int_parameters, self._float_parameters, channel_count)

    def get_sparse_kernel(self, query: Query) -> PayoffKernel:
        function = compile_native_function(compute_sparse_payoffs)
        return replace(self.get_kernel(query), function=function)

    def _run_query(self, query: Query, inputs: FloatArray, output_row_count: int) -> FloatArray:
        is_large = self.player_count >= _TRUNCATED_QUADRATURE_MIN_DEVICES
        if query is not Query.EXPECTED or self.collisions or not is_large:
            return super()._run_query(query, inputs, output_row_count)
        # Play keeps the kernel, whose rounding is part of every stored digest.
        by_channel = inputs.reshape(self.player_count, -1).T
        shares = compute_expected_shares(np.ascontiguousarray(by_channel))
        return shares.T.reshape(inputs.shape) * self.solo_payoffs.reshape(-1, 1)

    @cached_property
    def _float_parameters(self) -> FloatArray:
        # With L other devices on a channel and the generating function G(t) = E[t^L],
        # P(L = 0) = G(0) and E[1/(1 + L)] = ∫₀¹ G(t) dt.
        if self.collisions:
            return np.append(self.solo_payoffs, [0.0, 1.0])
        # For n devices, n/2 Gauss-Legendre nodes are exact. The error with m nodes is about
        # exp(−4m²/n), so 4√n nodes are exact to rounding.
        node_count = min((self.player_count + 1) // 2, 4 * isqrt(self.player_count) + 4)
        # The weights of leggauss lose precision near ±1, so they are recomputed.
        nodes, _ = np.polynomial.legendre.leggauss(node_count)
        slopes = np.polynomial.Legendre.basis(node_count).deriv()(nodes)
        return np.append(self.solo_payoffs, [(nodes + 1) / 2, 1 / ((1 - nodes**2) * slopes**2)])


def _validate_gains(gains: ArrayLike | None, device_count: int, channel_count: int) -> FloatArray:
    """Return the gains with shape (device_count, 1) or (device_count, channel_count)."""
    array = np.ones(device_count) if gains is None else np.array(gains, dtype=np.float64)
    vector_shapes = {(device_count,), (1, device_count), (device_count, 1)}
    if array.shape not in {*vector_shapes, (device_count, channel_count)}:
        raise GameError(
            f"gains needs {device_count} numbers, one per device,"
            f" or {device_count} rows of {channel_count}"
        )
    return array.reshape(device_count, -1)


def compute_expected_shares(probabilities: FloatArray) -> FloatArray:
    """Map [channel, device] probabilities to E[1/(1 + L)], for L other devices on the channel.

    That is the integral over 0 ≤ x ≤ 1 of ∏(1 − px), taken over the other devices. The product is
    at most exp(−(mean load − 1)x), so a few nodes near 0 suffice for any number of devices.
    """
    nodes, weights = np.polynomial.legendre.leggauss(_TRUNCATED_NODE_COUNT)
    shares = np.empty_like(probabilities)
    factors = np.empty((probabilities.shape[1], _TRUNCATED_NODE_COUNT))
    for channel, channel_probabilities in enumerate(probabilities):
        upper_limit = _TRUNCATION_EXPONENT / max(
            channel_probabilities.sum() - 1, _TRUNCATION_EXPONENT
        )
        np.multiply.outer(channel_probabilities, upper_limit * (nodes + 1) / 2, out=factors)
        np.subtract(1.0, factors, out=factors)
        products = factors.prod(axis=0)
        np.reciprocal(factors, out=factors)
        shares[channel] = factors @ (upper_limit / 2 * weights * products)
    return shares


def _compute_realized_payoffs(
    int_parameters: Pointer,
    solo_payoffs: Pointer,
    actions: Pointer,
    outputs: Pointer,
    loads: Pointer,
    lane_count: int,
) -> int:
    device_count = int_parameters[0]
    channel_count = int_parameters[1]
    max_paying_load = int_parameters[2]
    computes_deviations = int_parameters[4]
    for index in range(channel_count * lane_count):
        loads[index] = 0.0
    for device in range(device_count):
        for lane in range(lane_count):
            loads[int(actions[device * lane_count + lane]) * lane_count + lane] += 1.0
    if not computes_deviations:
        for device in range(device_count):
            for lane in range(lane_count):
                channel = int(actions[device * lane_count + lane])
                load = loads[channel * lane_count + lane]
                payoff = solo_payoffs[device * channel_count + channel] / load
                outputs[device * lane_count + lane] = payoff if load <= max_paying_load else 0.0
        return 0
    for device in range(device_count):
        for channel in range(channel_count):
            row = device * channel_count + channel
            for lane in range(lane_count):
                is_switching = actions[device * lane_count + lane] != channel
                load = loads[channel * lane_count + lane] + is_switching
                payoff = solo_payoffs[row] / load if load <= max_paying_load else 0.0
                outputs[row * lane_count + lane] = payoff
    return 0


def _compute_expected_payoffs(
    int_parameters: Pointer,
    parameters: Pointer,
    strategies: Pointer,
    outputs: Pointer,
    products: Pointer,
    lane_count: int,
) -> int:
    # G is a product over the other devices, computed without division as prefix × suffix.
    # `products` has a prefix row per device, then one row for the running suffix.
    device_count = int_parameters[0]
    channel_count = int_parameters[1]
    node_count = int_parameters[3]
    row_count = device_count * channel_count
    suffix_offset = device_count * lane_count
    for index in range(row_count * lane_count):
        outputs[index] = 0.0
    for channel in range(channel_count):
        for node in range(node_count):
            node_complement = 1.0 - parameters[row_count + node]
            for lane in range(lane_count):
                products[lane] = parameters[row_count + node_count + node]
            for device in range(device_count - 1):
                start = (device * channel_count + channel) * lane_count
                for lane in range(lane_count):
                    factor = 1.0 - strategies[start + lane] * node_complement
                    prefix = products[device * lane_count + lane]
                    products[(device + 1) * lane_count + lane] = prefix * factor
            for lane in range(lane_count):
                products[suffix_offset + lane] = 1.0
            for device in range(device_count - 1, -1, -1):
                start = (device * channel_count + channel) * lane_count
                for lane in range(lane_count):
                    prefix = products[device * lane_count + lane]
                    outputs[start + lane] += prefix * products[suffix_offset + lane]
                    factor = 1.0 - strategies[start + lane] * node_complement
                    products[suffix_offset + lane] *= factor
    for row in range(row_count):
        for lane in range(lane_count):
            outputs[row * lane_count + lane] *= parameters[row]
    return 0
