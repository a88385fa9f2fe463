"""The default learner of protocol/SPEC.md in plain Python. It imports nothing from ftql."""

from itertools import accumulate
from math import inf, sqrt

from protocol.reference import clip, derive_stream_key, draw_uniform

ACTION = 0  # the purpose of the sampling stream
MIN_SCORE = -1e140


class DefaultLearner:
    """One replica. After each frame's calls to `learn_payoff`, call `apply_choice_map`."""

    def __init__(self, config, replica=0):
        code = config["code"]
        action_count = config["actions"]
        self.stream_key = derive_stream_key(config["seed"], ACTION, config["player"], replica)
        self.low = code["low"]
        self.span = code["high"] - code["low"]
        self.min_variance = max((1e-12 * self.span) * (1e-12 * self.span), 1e-300)
        self.received = self.samples = self.switches = 0.0
        self.baseline = self.variance = self.reference = self.cusum = 0.0
        uses_windows = bool(config.get("timing", {}).get("budget"))
        self.step_size = 0.4 if uses_windows else 0.1
        self.exploration = 0.14 if uses_windows else 0.22
        self.modal = None
        self.uses_hint = code["quantizer"] in ("nearest", "none") or ":" in code["quantizer"]
        self.rate = [0.9] * action_count
        self.trials = [0.0] * action_count
        self.score = [0.0] * action_count
        if init := config["learner"]["init"]:
            self.score = [self._invert_choice_map(probability, max(init)) for probability in init]
        self.restart_count = 0  # only for tests of coverage
        self.apply_choice_map()

    def _invert_choice_map(self, probability, max_probability):
        odds = max_probability / probability if probability else inf
        score_weight = self.step_size * (4 if self.uses_hint else 1)
        return max(8 * (1 - sqrt(sqrt(sqrt(odds)))) / score_weight, MIN_SCORE)

    def apply_choice_map(self):
        root = sqrt(sqrt(1 + self.samples / 64))
        self.gamma = self.step_size / (root * sqrt(1 + 8 * self.switches))
        max_gap = 10 * sqrt(sqrt(sqrt(len(self.score)))) * sqrt(root) / self.gamma
        min_score = -max_gap if self.samples > 0 else MIN_SCORE
        self.score = [max(score - max(self.score), min_score) for score in self.score]
        exponents = [self.gamma * score for score in self.score]
        if self.uses_hint:
            for action, (rate, trials) in enumerate(zip(self.rate, self.trials, strict=True)):
                bound = rate + sqrt(1.3 * root * (rate * (1 - rate) + 0.02) / (trials + 0.3))
                exponents[action] = 4 * exponents[action] + 55 * bound
            exponents = [exponent - max(exponents) for exponent in exponents]
        self.weight = [1 / (1 - exponent / 8) for exponent in exponents]
        for _ in range(3):
            self.weight = [weight * weight for weight in self.weight]
        *self.partial_sums, self.total = accumulate(self.weight)

    def get_strategy(self):
        return [weight / self.total for weight in self.weight]

    def sample_action(self, round_index):
        target = draw_uniform(self.stream_key, round_index) * self.total
        return sum(partial_sum <= target for partial_sum in self.partial_sums)

    def learn_payoff(self, action, value, count=1):
        if self.samples == 0:
            self.baseline = self.reference = value
        self.received += count
        self.samples += count
        fraction = count / self.samples
        advantage = value - self.baseline
        if self.samples > 16:
            limit = 20 * sqrt(self.variance + self.min_variance)
            advantage = clip(advantage, -limit, limit)
        square = advantage * advantage * (1 + 0.65 * (count - 1))
        self.variance += min(fraction * 8, 1) * (square - self.variance)
        deviation = sqrt(self.variance + self.min_variance)

        probability = self.weight[action] / self.total
        divisor = probability + self.exploration * self.gamma
        window_divisor = divisor + 0.08 * self.gamma * (count - 1)
        self.score[action] += count * advantage / (deviation * window_divisor)
        share = count * probability / divisor
        self.baseline += clip(fraction, 0.055 * share, 1) * advantage
        if self.uses_hint:
            self._update_hint(action, value, count)

        shortfall = clip((self.reference - value) / max(deviation, 0.004 * self.span), -8, 8)
        self.cusum = max(self.cusum + share * (shortfall - 0.13), 0)
        self.reference += min(fraction * 1.5, 1) * (self.baseline - self.reference)
        if self.cusum > 55:
            self._restart_learning()
        if probability > 0.6:
            if self.modal not in (None, action):
                self.switches += self.received / (self.received + 500)
            self.modal = action

    def _update_hint(self, action, value, count):
        success = (value - self.low) / self.span
        self.uses_hint = abs(success * (1 - success)) <= 1e-9
        self.trials[action] += count
        gain = min(count * 0.55 / self.trials[action], 1)
        self.rate[action] += gain * (clip(success, 0, 1) - self.rate[action])

    def _restart_learning(self):
        self.samples = min(self.samples, 16)
        self.cusum = 0.0
        self.reference = self.baseline
        self.score = [score * 0.15 for score in self.score]
        self.trials = [min(trials, 5) for trials in self.trials]
        self.restart_count += 1
