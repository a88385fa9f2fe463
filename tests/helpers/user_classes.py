"""Users' learners and quantizers, importable by name in worker processes."""

import numpy as np


class Hedge:
    """Exponential weights on importance-weighted losses, for one replica."""

    def __init__(self, actions, low, high, eta=0.1):
        self.losses = np.zeros(actions)
        self.eta = eta
        self.high = high
        self.span = high - low

    def strategy(self):
        weights = np.exp(-self.eta * (self.losses - self.losses.min()))
        self.probabilities = weights / weights.sum()
        return self.probabilities

    def update(self, action, payoff):
        loss = (self.high - payoff) / self.span
        self.losses[action] += loss / (self.probabilities[action] + self.eta)


class VectorizedHedge:
    """The rule of Hedge, for all replicas."""

    vectorized = True

    def __init__(self, replicas, actions, low, high, init=None, eta=0.1):
        self.losses = np.zeros((replicas, actions)) if init is None else -np.log(init) / eta
        self.indices = np.arange(replicas)
        self.eta = eta
        self.high = high
        self.span = high - low

    def strategy(self):
        weights = np.exp(-self.eta * (self.losses - self.losses.min(axis=1, keepdims=True)))
        self.probabilities = weights / weights.sum(axis=1, keepdims=True)
        return self.probabilities

    def update(self, action, payoff, received):
        loss = received * (self.high - payoff) / self.span
        played = (self.indices, action)
        self.losses[played] += loss / (self.probabilities[played] + self.eta)


class Threshold:
    """One bit: whether the payoff is in the upper half of the range."""

    def __init__(self, low, high):
        self.low = low
        self.high = high

    def get_bits(self, round_index):
        return 1

    def encode(self, round_index, action, payoff):
        return payoff >= (self.low + self.high) / 2

    def decode(self, round_index, action, code):
        return np.where(code, self.high, self.low)


class CyclicDither:
    """Subtractive dither from the shared generator, with widths that repeat WIDTHS."""

    WIDTHS = (3, 0, 1, 0, 0, 9)

    def __init__(self, low, high, rng, replicas):
        self.low = low
        self.span = high - low
        self.rng = rng
        self.replicas = replicas

    def get_bits(self, round_index):
        return self.WIDTHS[round_index % len(self.WIDTHS)]

    def encode(self, round_index, action, payoff):
        max_code = 2 ** self.get_bits(round_index) - 1
        position = np.clip((payoff - self.low) / self.span, 0, 1) * max_code
        return np.floor(position + self.rng.random(self.replicas))

    def decode(self, round_index, action, code):
        max_code = 2 ** self.get_bits(round_index) - 1
        return self.low + (code + 0.5 - self.rng.random(self.replicas)) / max_code * self.span
