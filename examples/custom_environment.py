"""An environment with state: three sensors avoid a jammer that follows the busiest channel.

Run this file, or from this directory: ftql run custom_environment:ReactiveJammer --activity 0.5
"""

import numpy as np

import ftql

CHANNEL_COUNT = 4
DELIVERY_RATIO = 0.9


class ReactiveJammer:
    """A packet is acknowledged unless it collides, is jammed, or is lost to noise."""

    actions = (CHANNEL_COUNT,) * 3
    bounds = (0, 1)
    replayable = True  # a simulation: the same seed and actions give the same rewards

    def __init__(self, dwell_rounds=1000):
        self.dwell_rounds = dwell_rounds

    def reset(self, rng):
        self.rng = rng
        self.jammed_channel = 0
        self.packet_counts = np.zeros(CHANNEL_COUNT)

    def step(self, round_index, actions):
        if round_index % self.dwell_rounds == 0:
            self.jammed_channel = self.packet_counts.argmax()
            self.packet_counts[:] = 0
        rewards = [0] * len(actions)
        for sensor, channel in enumerate(actions):
            if channel >= 0:  # a sleeping sensor has the action -1
                self.packet_counts[channel] += 1
                is_clear = actions.count(channel) == 1 and channel != self.jammed_channel
                rewards[sensor] = is_clear and self.rng.random() < DELIVERY_RATIO
        return rewards


if __name__ == "__main__":
    ftql.check_environment(ReactiveJammer)
    result = ftql.simulate(ReactiveJammer, quantizer="nearest", rounds=5000, replicas=4)
    print(f"Acknowledged: {result.mean_payoffs.mean():.0%} of packets")
