"""One Nash equilibrium of a game with any number of players, by tracing the logit equilibrium.

With stacked log-probabilities y, expected payoffs u and precision λ, a logit equilibrium solves
y = log_softmax(log_prior + λ u(exp y)) for each player. A curve of solutions leads from the prior
at λ = 0 to a Nash equilibrium as λ → ∞. It is followed by a predictor-corrector method (Turocy,
Games and Economic Behavior 51, 2005), and Newton's method on the support removes the last error.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from ftql_compiler.state import FloatArray
from ftql_games.analysis.results import AnalysisUnavailableError

MAX_INCIDENCE_SIZE = 1_000_000  # profile count × total action count
MAX_TOTAL_ACTIONS = 200

# Work is counted in multiply-adds, so that the limit does not depend on the machine.
_MAX_WORK = 80_000_000_000
_WORK_PER_EVALUATION = 4_000_000
_WORK_PER_INCIDENCE_ENTRY = 40
_MAX_STEPS_PER_PATH = 2_000
_PRIOR_COUNT = 8

_INITIAL_STEP_SIZE = 0.1
_MIN_STEP_SIZE = 1e-9
_STEP_GROWTH = 1.5
_MIN_TANGENT_COSINE = 0.98  # a sharper turn may be a jump to another branch
_MAX_CORRECTION_RATIO = 0.2  # of the step size
_CORRECTOR_TOLERANCE = 1e-9
_MAX_NEWTON_ITERATIONS = 8

_FIRST_REFINEMENT_PRECISION = 1e3
_MAX_PRECISION = 1e30
_SUPPORT_THRESHOLDS = (1e-12, 1e-6, 1e-3)
_RELATIVE_GAIN_TOLERANCE = 1e-11


def trace_logit_equilibrium(table: FloatArray) -> list[FloatArray]:
    """Return a strategy per player for a table of shape (player_count, *actions).

    The first path starts at uniform play. Symmetry or ties can make it bifurcate, so seeded random
    priors follow if it fails. A result is returned only if no player can gain by deviating.
    """
    total_action_count = sum(table.shape[1:])
    if (
        table[0].size * total_action_count > MAX_INCIDENCE_SIZE
        or total_action_count > MAX_TOTAL_ACTIONS
    ):
        raise AnalysisUnavailableError("there are too many undominated actions for logit tracing")
    system = _LogitSystem(table)
    log_priors = np.random.default_rng(0).normal(size=(_PRIOR_COUNT, total_action_count))
    log_priors[0] = 0.0
    for log_prior in log_priors:
        refinement_precision = _FIRST_REFINEMENT_PRECISION
        for point in islice(_iter_path_points(system, log_prior), _MAX_STEPS_PER_PATH):
            if point[-1] < refinement_precision:
                continue
            refinement_precision = 2 * point[-1]
            for threshold in _SUPPORT_THRESHOLDS:
                probabilities = _refine_on_support(system, np.exp(point[:-1]), threshold)
                if system.is_equilibrium(probabilities):
                    return np.split(probabilities, system.starts[1:])
    raise AnalysisUnavailableError("logit tracing did not converge")


class _LogitSystem:
    """The equations of one game. Vectors are stacked over all players' actions."""

    def __init__(self, table: FloatArray) -> None:
        actions = table.shape[1:]
        self.starts = np.cumsum([0, *actions[:-1]])
        self.owners = np.repeat(np.arange(len(actions)), actions)  # the player of each row
        self.same_player = self.owners[:, None] == self.owners
        payoffs = table.reshape(len(table), -1)
        payoffs = payoffs - np.median(payoffs, axis=1, keepdims=True)
        ranges = np.ptp(payoffs, axis=1, keepdims=True)
        self._payoffs = payoffs / np.where(ranges > 0, ranges, 1.0)
        # [player, profile]: the row of the action played. [row, profile]: whether it is played.
        self._played_rows = np.indices(actions).reshape(len(actions), -1) + self.starts[:, None]
        rows = np.arange(len(self.owners))[:, None]
        self._incidence = (self._played_rows[self.owners] == rows).astype(np.float64)
        self._work = 0

    def normalize(self, weights: FloatArray) -> FloatArray:
        probabilities: FloatArray = weights / (self.same_player @ weights)
        return probabilities

    def compute_log_softmax(self, scores: FloatArray) -> FloatArray:
        shifted = scores - np.maximum.reduceat(scores, self.starts)[self.owners]
        log_probabilities: FloatArray = shifted - np.log(self.same_player @ np.exp(shifted))
        return log_probabilities

    def compute_payoffs(self, probabilities: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Compute the expected payoffs u, and their Jacobian with respect to log-probabilities."""
        self._work += _WORK_PER_EVALUATION
        self._work += self._incidence.size * (len(self.owners) + _WORK_PER_INCIDENCE_ENTRY)
        if self._work > _MAX_WORK:
            raise AnalysisUnavailableError("logit tracing exceeded its work limit")
        products = self._weight_payoffs(probabilities) @ self._incidence.T
        return products.diagonal(), np.where(self.same_player, 0.0, products)

    def compute_residual(
        self, point: FloatArray, log_prior: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Compute y − log_softmax(log_prior + λu) at `point` = (y, λ), and its Jacobian."""
        log_probabilities, precision = point[:-1], point[-1]
        probabilities = np.exp(self.compute_log_softmax(log_probabilities))
        payoffs, payoff_jacobian = self.compute_payoffs(probabilities)
        log_response = self.compute_log_softmax(log_prior + precision * payoffs)
        identity = np.eye(len(payoffs))
        input_jacobian = identity - self.same_player * probabilities
        response_jacobian = identity - self.same_player * np.exp(log_response)
        score_jacobian = np.column_stack([precision * payoff_jacobian @ input_jacobian, payoffs])
        jacobian = np.eye(len(payoffs), len(point)) - response_jacobian @ score_jacobian
        return log_probabilities - log_response, jacobian

    def is_equilibrium(self, probabilities: FloatArray) -> bool:
        """Test all gains against the magnitude of the payoffs in play, not of unused penalties."""
        terms = self._weight_payoffs(probabilities)
        payoffs = terms.sum(axis=1)
        best_payoffs = np.maximum.reduceat(payoffs, self.starts)[self.owners]
        gains = np.add.reduceat(probabilities * (best_payoffs - payoffs), self.starts)
        magnitudes = np.add.reduceat(probabilities * np.abs(terms).sum(axis=1), self.starts)
        return bool((gains <= _RELATIVE_GAIN_TOLERANCE * magnitudes).all())

    def _weight_payoffs(self, probabilities: FloatArray) -> FloatArray:
        """Return [row, profile]: the payoff times the probability of the opponents' actions."""
        factors = probabilities[self._played_rows]
        weights = np.ones_like(factors)
        weights[1:] *= factors[:-1].cumprod(axis=0)
        weights[:-1] *= factors[:0:-1].cumprod(axis=0)[::-1]
        terms: FloatArray = self._incidence * (self._payoffs * weights)[self.owners]
        return terms


def _iter_path_points(system: _LogitSystem, log_prior: FloatArray) -> Iterator[FloatArray]:
    """Yield points (y, λ) by pseudo-arclength continuation, until the step size underflows."""
    point = np.append(system.compute_log_softmax(log_prior), 0.0)
    precision_axis = np.eye(len(point))[-1]
    _, jacobian = system.compute_residual(point, log_prior)
    tangent = np.linalg.solve(np.vstack([jacobian, precision_axis]), precision_axis)
    tangent /= np.linalg.norm(tangent)
    step_size = _INITIAL_STEP_SIZE
    while step_size > _MIN_STEP_SIZE * (1 + point[-1]) and 0 <= point[-1] < _MAX_PRECISION:
        step = _take_step(system, log_prior, point, step_size * tangent)
        if step is None or step[1] @ tangent < _MIN_TANGENT_COSINE:
            step_size /= 2
            continue
        point, tangent = step
        step_size *= _STEP_GROWTH
        yield point


def _take_step(
    system: _LogitSystem, log_prior: FloatArray, point: FloatArray, displacement: FloatArray
) -> tuple[FloatArray, FloatArray] | None:
    """Predict, then correct orthogonally. Return the point and unit tangent, or None on failure."""
    step_size = float(np.linalg.norm(displacement))
    point = point + displacement
    max_correction = _MAX_CORRECTION_RATIO * step_size
    for _ in range(_MAX_NEWTON_ITERATIONS):
        residual, jacobian = system.compute_residual(point, log_prior)
        matrix = np.vstack([jacobian, displacement / step_size])
        right_sides = np.column_stack([np.append(-residual, 0.0), np.eye(len(point))[-1]])
        try:
            correction, tangent = np.linalg.solve(matrix, right_sides).T
        except np.linalg.LinAlgError:
            return None
        correction_size = float(np.linalg.norm(correction))
        if not correction_size <= max_correction:
            return None
        point = point + correction
        if (np.abs(correction) <= _CORRECTOR_TOLERANCE * (1 + np.abs(point))).all():
            return point, tangent / np.linalg.norm(tangent)
        max_correction = correction_size / 2
    return None


def _refine_on_support(
    system: _LogitSystem, probabilities: FloatArray, threshold: float
) -> FloatArray:
    """Equalize each player's payoffs over the actions whose probability exceeds `threshold`."""
    probabilities = system.normalize(np.where(probabilities > threshold, probabilities, 0.0))
    for _ in range(_MAX_NEWTON_ITERATIONS):
        support = probabilities > 0
        same_player = system.same_player[np.ix_(support, support)]
        centering = np.eye(len(same_player)) - same_player / same_player.sum(axis=1)
        payoffs, log_jacobian = system.compute_payoffs(probabilities)
        jacobian = log_jacobian[np.ix_(support, support)] / probabilities[support]
        # Least squares, since ties make the system singular. Centering keeps each sum at 1.
        change, *_ = np.linalg.lstsq(centering @ jacobian @ centering, centering @ payoffs[support])
        probabilities[support] -= centering @ change
        probabilities = system.normalize(probabilities.clip(min=0))
    return probabilities
