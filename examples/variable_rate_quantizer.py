"""A quantizer that spends its bits early, against built-in ones that spend one bit each round.

Run this file, or use the class by name from this directory:

    ftql run stag-hunt --quantizer variable_rate_quantizer:FrontLoaded
"""

import numpy as np

import ftql


class FrontLoaded:
    """Dithered levels: 3 bits in each of the first 200 rounds, then 2 bits in every fourth."""

    def __init__(self, low, high, rng):
        self.low = low
        self.span = high - low
        self.rng = rng  # both ends draw the same numbers, so the decoder can subtract the dither

    def get_bits(self, round_index):
        if round_index < 200:
            return 3
        return 2 if round_index % 4 == 0 else 0

    def encode(self, round_index, action, payoff):
        max_code = 2 ** self.get_bits(round_index) - 1
        level = np.clip((payoff - self.low) / self.span, 0, 1) * max_code
        return np.floor(level + self.rng.random(len(payoff)))

    def decode(self, round_index, action, code):
        max_code = 2 ** self.get_bits(round_index) - 1
        level = code + 0.5 - self.rng.random(len(code))
        return self.low + self.span * level / max_code


if __name__ == "__main__":
    ftql.check_quantizer(FrontLoaded)
    quantizers = [FrontLoaded, "predictive", "dither", "nearest"]
    settings = {"noise": "uniform:0.5", "rounds": 2000, "replicas": 200}
    print(ftql.sweep("prisoners-dilemma", {"quantizer": quantizers}, **settings))
