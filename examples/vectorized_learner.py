"""Mutation-driven multiplicative weights, whose last iterate converges in zero-sum games.

The rule is from Abe et al., "Last-Iterate Convergence with Full and Noisy Feedback in Two-Player
Zero-Sum Games" (AISTATS 2023). Run this file, or use the class by name from this directory:

    ftql run rock-paper-scissors --learner vectorized_learner:MutationWeights --quantizer none
"""

import numpy as np

import ftql


class MutationWeights:
    """x′ ∝ x·exp(η(q + μ(r − x)/x)), with the reference r reset to x every `period` rounds."""

    vectorized = True
    feedback = "mixed"  # q: each action's payoff against the others' strategies

    def __init__(self, actions, replicas, init, eta=0.1, mu=0.1, period=200):
        self.reference = np.full((replicas, actions), 1 / actions) if init is None else init
        self.probabilities = self.reference
        self.eta = eta
        self.mu = mu
        self.period = period
        self.round_count = 0

    def strategy(self):
        return self.probabilities

    def update(self, action, payoff, received):
        mutation = self.mu * (self.reference - self.probabilities) / self.probabilities
        exponents = self.eta * (payoff + mutation) * received[:, np.newaxis]
        weights = self.probabilities * np.exp(exponents - exponents.max(axis=1, keepdims=True))
        self.probabilities = weights / weights.sum(axis=1, keepdims=True)
        self.round_count += 1
        if self.round_count % self.period == 0:
            self.reference = self.probabilities


if __name__ == "__main__":
    ftql.check_learner(MutationWeights)
    settings = {"init": "random", "quantizer": "none", "rounds": 3000, "replicas": 500}
    for mu in (0.1, 0):  # without mutation, the rule is multiplicative weights
        result = ftql.simulate(
            "rock-paper-scissors", learner=MutationWeights, learner_params={"mu": mu}, **settings
        )
        print(f"mu={mu}: NashConv of the last iterate {result.nash_conv:.2g}")
