"""The expected total payoff of devices on channels: at best, and under uniformly random choice.

`solo_payoffs` is indexed [scenario, device, channel], so that one call covers a whole trace.
`activity` is each device's positive probability of transmitting in a round, with shape (device,).
"""

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from ftql_compiler.state import FloatArray
from ftql_games.wireless.channels import compute_expected_shares

_MAX_ENUMERATED_DEVICES = 10
_MAX_ENUMERATED_ASSIGNMENTS = 20_000  # over all scenarios
_MAX_SLOT_PAYOFFS = 1_000_000
_MULTIPLIER_COUNT = 33
_TANGENT_COUNT = 201
_SATURATING_LOAD = 20.0  # a shared channel is then idle with a probability of 2e-9


def compute_random_welfare(
    solo_payoffs: FloatArray, activity: FloatArray, *, collisions: bool
) -> FloatArray:
    """Return [scenario]: the expected welfare if each transmission picks a channel uniformly."""
    occupancy = activity / solo_payoffs.shape[2]
    shares = _compute_shares(occupancy[None], collisions)[0]
    welfare: FloatArray = solo_payoffs.sum(axis=2) @ shares
    return welfare


def compute_optimal_welfare(
    solo_payoffs: FloatArray, activity: FloatArray, *, collisions: bool
) -> tuple[FloatArray, bool]:
    """Find the expected welfare of the best assignment of each device to one channel.

    Returns:
        The welfare, with shape (scenario,), and whether it is only an upper bound.
    """
    scenario_count, device_count, channel_count = solo_payoffs.shape
    channel_maxima = solo_payoffs.max(axis=1)
    has_equal_activity = activity.min() == activity.max()
    if has_equal_activity and (solo_payoffs == channel_maxima[:, None]).all():
        return _optimize_loads(channel_maxima, activity, collisions), False
    if collisions and activity.min() == 1:
        return np.array([_assign_without_sharing(payoffs) for payoffs in solo_payoffs]), False
    if (
        device_count <= _MAX_ENUMERATED_DEVICES
        and scenario_count * channel_count**device_count <= _MAX_ENUMERATED_ASSIGNMENTS
    ):
        return _enumerate_assignments(solo_payoffs, activity, collisions), False

    # No device earns more than when alone, and no channel pays more than to its best device.
    bound = np.minimum(solo_payoffs.max(axis=2) @ activity, channel_maxima.sum(axis=1))
    if not has_equal_activity:
        return np.minimum(bound, _bound_divisible_load(channel_maxima, activity, collisions)), True
    bound = np.minimum(bound, _optimize_loads(channel_maxima, activity, collisions))
    increments = np.diff(_compute_throughputs(activity, collisions))
    slot_weights = increments[increments > 0]
    if len(slot_weights) > 1 and solo_payoffs.size * len(slot_weights) > _MAX_SLOT_PAYOFFS:
        return bound, True
    slot_bound, is_bound = _assign_to_slots(solo_payoffs, slot_weights)
    return np.minimum(bound, slot_bound), is_bound


def _compute_throughputs(activity: FloatArray, collisions: bool) -> FloatArray:
    """Return [load]: the expected fraction of a channel's capacity that equal devices earn."""
    loads = np.arange(len(activity) + 1, dtype=np.float64)
    idle_probability = 1 - float(activity[0])
    throughputs: FloatArray = 1 - idle_probability**loads
    if collisions:
        throughputs = loads * activity[0] * idle_probability ** np.maximum(loads - 1, 0)
    return throughputs


def _compute_shares(occupancy: FloatArray, collisions: bool) -> FloatArray:
    """Map [case, device] probabilities of using a channel to expected fractions of solo payoffs."""
    device_count = occupancy.shape[1]
    if collisions:
        idle = np.ones((len(occupancy), device_count + 2))
        idle[:, 1:-1] -= occupancy
        earlier_idle = idle.cumprod(axis=1)[:, :-2]
        later_idle = idle[:, ::-1].cumprod(axis=1)[:, ::-1][:, 2:]
        return occupancy * earlier_idle * later_idle
    if (occupancy == occupancy[:, :1]).all():
        equal_shares: FloatArray = (1 - (1 - occupancy) ** device_count) / device_count
        return equal_shares
    return occupancy * compute_expected_shares(occupancy)


def _optimize_loads(capacities: FloatArray, activity: FloatArray, collisions: bool) -> FloatArray:
    """Return [scenario]: the optimum for identical devices, on [scenario, channel] capacities.

    A channel's throughput is concave in its load up to an inflection point, and convex after it.
    So at an optimum only the worst channel can be loaded past that point. The other channels are
    filled greedily, for each number of devices that the worst channel leaves to them.
    """
    device_count = len(activity)
    throughputs = _compute_throughputs(activity, collisions)
    increments = np.diff(throughputs)
    concave_increments = increments[: increments.argmin() + 1]

    ascending = np.sort(capacities, axis=1)
    gains = (ascending[:, 1:, None] * concave_increments).reshape(len(capacities), -1)
    best_gains = np.sort(gains, axis=1)[:, ::-1][:, :device_count]
    greedy_totals = np.cumulative_sum(best_gains, axis=1, include_initial=True)
    remaining_throughputs = throughputs[::-1][: greedy_totals.shape[1]]
    optimum: FloatArray = (greedy_totals + ascending[:, :1] * remaining_throughputs).max(axis=1)
    return optimum


def _bound_divisible_load(
    capacities: FloatArray, activity: FloatArray, collisions: bool
) -> FloatArray:
    """Return [scenario]: an upper bound for unequal activities, on [scenario, channel] capacities.

    A device with the activity p adds the load -log(1 - p) to its channel. A channel with the load x
    has the throughput 1 - exp(-x), or with collisions at most a multiple of x exp(-x). The bound is
    the Lagrangian dual of dividing the total load freely. It holds for every multiplier, and it is
    tight if all activities are small.
    """
    if activity.max() == 1:
        return np.full(len(capacities), np.inf)
    device_loads = -np.log1p(-activity)
    # The tangents of the throughput, in order of increasing slope. Their intercept is a convex
    # function of the slope, so interpolation never underestimates it.
    if collisions:
        capacities = capacities * np.expm1(device_loads.max()) / device_loads.max()
        loads = np.linspace(1, 0, _TANGENT_COUNT)
        slopes = (1 - loads) * np.exp(-loads)
        intercepts = loads**2 * np.exp(-loads)
    else:
        loads = np.linspace(_SATURATING_LOAD, 0, _TANGENT_COUNT)
        slopes = np.exp(-loads)
        intercepts = 1 - (1 + loads) * slopes
    bound = capacities.sum(axis=1)
    for fraction in np.linspace(0, 1, _MULTIPLIER_COUNT):
        multipliers = fraction * capacities.max(axis=1, keepdims=True)
        ratios = np.divide(
            multipliers, capacities, out=np.ones_like(capacities), where=capacities > multipliers
        )
        surpluses = (capacities * np.interp(ratios, slopes, intercepts, left=1)).sum(axis=1)
        bound = np.minimum(bound, multipliers[:, 0] * device_loads.sum() + surpluses)
    return bound


def _assign_without_sharing(payoffs: FloatArray) -> float:
    """Return the optimum for [device, channel] payoffs, if every shared channel pays 0."""
    device_count, channel_count = payoffs.shape
    weights = payoffs
    if device_count > channel_count:
        # The surplus devices collide on the channel that an extra, dominant row selects.
        weights = np.vstack([payoffs, np.full(channel_count, 2 * payoffs.max())])
    devices, channels = linear_sum_assignment(weights, maximize=True)
    is_device = devices < device_count
    return float(payoffs[devices[is_device], channels[is_device]].sum())


def _assign_to_slots(solo_payoffs: FloatArray, slot_weights: FloatArray) -> tuple[FloatArray, bool]:
    """Bound the optimum by matching devices to slots, of which each channel has one per weight.

    A channel earns its devices' mean solo payoff times its throughput. The weights are the
    throughput's positive increments, which decrease, so by Chebyshev's sum inequality the matching
    earns at least as much. It is exact if every device has the first slot of a channel.

    Returns:
        The welfare, with shape (scenario,), and whether it is only an upper bound.
    """
    _, device_count, channel_count = solo_payoffs.shape
    totals = np.empty(len(solo_payoffs))
    is_bound = device_count > channel_count
    for scenario, payoffs in enumerate(solo_payoffs):
        weights = (slot_weights[:, None] * payoffs[:, None]).reshape(device_count, -1)
        devices, slots = linear_sum_assignment(weights, maximize=True)
        totals[scenario] = weights[devices, slots].sum()
        is_bound = is_bound or bool(slots.max() >= channel_count)
    return totals, is_bound


def _enumerate_assignments(
    solo_payoffs: FloatArray, activity: FloatArray, collisions: bool
) -> FloatArray:
    """Return [scenario]: the maximum over all assignments. A subset of devices is a bit mask."""
    _, device_count, channel_count = solo_payoffs.shape
    device_bits = 1 << np.arange(device_count)
    is_member = np.arange(1 << device_count)[:, None] & device_bits > 0
    subset_payoffs = _compute_shares(is_member * activity, collisions) @ solo_payoffs
    assignments = np.indices([channel_count] * device_count).reshape(device_count, -1)
    totals = np.zeros((len(solo_payoffs), assignments.shape[1]))
    for channel in range(channel_count):
        totals += subset_payoffs[:, device_bits @ (assignments == channel), channel]
    optimum: FloatArray = totals.max(axis=1)
    return optimum
