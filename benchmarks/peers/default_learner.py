"""The default rule on whole arrays, for the rewards 0 and 1 and a link that loses nothing."""

from typing import NamedTuple, Self

import numpy as np

from ftql_agent.learners.change_detection import CONSTANTS
from peers.arrays import Array, Backend

_CLOCK_SCALE = 64
_TAIL_EXPONENT = 8
_MIN_VARIANCE = 1e-24
_MODAL_THRESHOLD = 0.6
_NO_ACTION = -1


class DefaultLearner(NamedTuple):
    """The first four fields are by action. The names are those of `ChangeDetectionState`."""

    scores: Array
    weights: Array
    success_rates: Array
    trial_counts: Array
    total_weight: Array
    step_size: Array
    modal_action: Array
    total_count: Array
    sample_count: Array
    baseline: Array
    variance: Array
    reference_payoff: Array
    cusum: Array
    switch_count: Array

    @classmethod
    def create(cls, shape: tuple[int, int, int]) -> Self:
        fields = {name: np.zeros(shape[1:]) for name in cls._fields}
        fields |= {
            "scores": np.zeros(shape),
            "weights": np.ones(shape),
            "success_rates": np.full(shape, CONSTANTS.hint_initial_rate),
            "trial_counts": np.zeros(shape),
            "total_weight": np.full(shape[1:], float(shape[0])),
            "step_size": np.full(shape[1:], CONSTANTS.step_size),
            "modal_action": np.full(shape[1:], _NO_ACTION),
            "total_count": np.zeros(()),
        }
        return cls(**fields)

    def select_actions(self, backend: Backend, round_number: Array) -> Array:
        threshold = backend.draw_uniform(self.total_weight.shape) * self.total_weight
        cumulative_weight = 0.0
        action = 0
        for weight in self.weights[:-1]:
            cumulative_weight = cumulative_weight + weight
            action = action + (cumulative_weight <= threshold)
        return action

    def update(self, backend: Backend, action: Array, reward: Array) -> Self:
        state = self._learn_reward(backend, action, reward)
        has_changed = state.cusum > CONSTANTS.cusum_threshold
        state = backend.apply_if(
            has_changed.any(), lambda state: state._restart(backend, has_changed), state
        )
        return state._apply_choice_map(backend)

    def _learn_reward(self, backend: Backend, action: Array, reward: Array) -> Self:
        xp = backend.xp
        baseline = xp.where(self.total_count == 0, reward, self.baseline)
        reference = xp.where(self.total_count == 0, reward, self.reference_payoff)
        total_count = self.total_count + 1
        sample_count = self.sample_count + 1
        fraction = 1 / sample_count

        advantage = reward - baseline
        limit = CONSTANTS.max_advantage * xp.sqrt(self.variance + _MIN_VARIANCE)
        is_warm = sample_count > CONSTANTS.warmup_count
        advantage = xp.where(is_warm, xp.clip(advantage, -limit, limit), advantage)
        gain = xp.minimum(fraction * CONSTANTS.variance_memory, 1)
        variance = self.variance + gain * (advantage * advantage - self.variance)
        deviation = xp.sqrt(variance + _MIN_VARIANCE)

        probability = backend.gather(self.weights, action) / self.total_weight
        divisor = probability + CONSTANTS.implicit_exploration * self.step_size
        weight = probability / divisor
        baseline = baseline + xp.maximum(fraction, CONSTANTS.baseline_gain * weight) * advantage
        rate_error = reward - backend.gather(self.success_rates, action)
        rate_gain = CONSTANTS.hint_rate_gain / (backend.gather(self.trial_counts, action) + 1)

        shortfall = (reference - reward) / xp.maximum(deviation, CONSTANTS.cusum_min_deviation)
        shortfall = xp.clip(
            shortfall, -CONSTANTS.cusum_max_increment, CONSTANTS.cusum_max_increment
        )
        reference_gain = xp.minimum(fraction * CONSTANTS.reference_memory, 1)
        is_modal = probability > _MODAL_THRESHOLD
        has_switched = is_modal & (action != self.modal_action) & (self.modal_action != _NO_ACTION)
        switch_weight = total_count / (total_count + CONSTANTS.switch_warmup)
        return self._replace(
            scores=backend.scatter_add(self.scores, action, advantage / (deviation * divisor)),
            success_rates=backend.scatter_add(self.success_rates, action, rate_gain * rate_error),
            trial_counts=backend.scatter_add(self.trial_counts, action, 1.0),
            modal_action=xp.where(is_modal, action, self.modal_action),
            total_count=total_count,
            sample_count=sample_count,
            baseline=baseline,
            variance=variance,
            reference_payoff=reference + reference_gain * (baseline - reference),
            cusum=xp.maximum(self.cusum + weight * (shortfall - CONSTANTS.cusum_drift), 0),
            switch_count=self.switch_count + has_switched * switch_weight,
        )

    def _restart(self, backend: Backend, has_changed: Array) -> Self:
        xp = backend.xp
        max_sample_count = xp.where(has_changed, CONSTANTS.restart_sample_count, np.inf)
        max_trial_count = xp.where(has_changed, CONSTANTS.restart_trial_count, np.inf)
        return self._replace(
            scores=self.scores * xp.where(has_changed, CONSTANTS.restart_score_factor, 1.0),
            trial_counts=xp.minimum(self.trial_counts, max_trial_count),
            sample_count=xp.minimum(self.sample_count, max_sample_count),
            reference_payoff=xp.where(has_changed, self.baseline, self.reference_payoff),
            cusum=xp.where(has_changed, 0.0, self.cusum),
        )

    def _apply_choice_map(self, backend: Backend) -> Self:
        xp = backend.xp
        clock_root = xp.sqrt(xp.sqrt(1 + self.sample_count / _CLOCK_SCALE))
        temperature = clock_root * xp.sqrt(1 + CONSTANTS.switch_damping * self.switch_count)
        step_size = CONSTANTS.step_size / temperature
        gap_scale = CONSTANTS.max_score_gap * len(self.scores) ** (1 / 8)
        min_score = -gap_scale * xp.sqrt(clock_root) / step_size
        scores = xp.maximum(self.scores - self.scores.max(axis=0), min_score)

        rates = self.success_rates
        variances = rates * (1 - rates) + CONSTANTS.hint_min_variance
        counts = self.trial_counts + CONSTANTS.hint_count_offset
        upper_bounds = rates + xp.sqrt(CONSTANTS.hint_confidence * clock_root * variances / counts)
        exponents = CONSTANTS.hint_score_weight * step_size * scores
        exponents += CONSTANTS.hint_weight * upper_bounds
        weights = _TAIL_EXPONENT / (_TAIL_EXPONENT + exponents.max(axis=0) - exponents)
        for _ in range(3):
            weights *= weights
        return self._replace(
            scores=scores, weights=weights, total_weight=weights.sum(axis=0), step_size=step_size
        )
