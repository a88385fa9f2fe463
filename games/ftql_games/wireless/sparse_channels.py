"""The channel game's kernel for rounds in which few devices transmit.

Its parameters are those of channels.py, and its inputs those of `Game.get_sparse_kernel`.
"""

from ftql_games.kernel import Pointer


def compute_sparse_payoffs(
    int_parameters: Pointer,
    solo_payoffs: Pointer,
    inputs: Pointer,
    outputs: Pointer,
    loads: Pointer,
    lane_count: int,
) -> int:
    """Write the rows of the active devices. `loads` must be zero, and is left so."""
    channel_count = int_parameters[1]
    max_paying_load = int_parameters[2]
    computes_deviations = int_parameters[4]
    active_count = int(inputs[0])
    for lane in range(lane_count):
        for index in range(active_count):
            channel = int(inputs[(2 + 2 * index) * lane_count + lane])
            loads[channel * lane_count + lane] += 1.0
        for index in range(active_count):
            device = int(inputs[(1 + 2 * index) * lane_count])
            own_channel = int(inputs[(2 + 2 * index) * lane_count + lane])
            first_channel = 0 if computes_deviations else own_channel
            end_channel = channel_count if computes_deviations else own_channel + 1
            for channel in range(first_channel, end_channel):
                load = loads[channel * lane_count + lane] + (channel != own_channel)
                pair = device * channel_count + channel
                payoff = solo_payoffs[pair] / load if load <= max_paying_load else 0.0
                outputs[(pair if computes_deviations else device) * lane_count + lane] = payoff
        for index in range(active_count):
            loads[int(inputs[(2 + 2 * index) * lane_count + lane]) * lane_count + lane] = 0.0
    return 0
