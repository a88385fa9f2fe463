"""The verdict on how each tracked replica ended. docs/results.md states the rules.

Arrays of actions are stacked by role, as in `ftql.evaluation.equilibrium`. A population is judged
by its shares, and no rule depends on which learner played.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ftql.evaluation.equilibrium import MixedProfile
from ftql.evaluation.result import BoolArray, FloatArray, IntArray, Verdict
from ftql_games.measures import CONVERGED_PROBABILITY
from ftql_protocol.config import PlayerConfig, QuantizerConfig
from ftql_protocol.quantizers.codec import encode_payoffs
from ftql_protocol.quantizers.registry import get_quantizer
from ftql_protocol.quantizers.windows import plan_windows

_MIN_FRAME_COUNT = 10  # for any verdict but a pure equilibrium
_STRATEGY_TOLERANCE = 0.02  # the largest relative gain at an equilibrium
_FREQUENCY_TOLERANCE = 0.05  # and at frequencies that have settled
_PAYOFF_TOLERANCE = 0.15  # between mean and best-response payoffs, over the hindsight gain
_MAX_NASH_CONV_RATIO = 0.125  # of frequencies to strategies, if the start was an equilibrium
_MOVEMENT_THRESHOLD = 0.1  # total variation distance
_RESTING_THRESHOLD = 1e-4
_WARM_UP_FRACTION = 0.1  # of the rounds, in which a resting player may change its modal action
_SAMPLING_SIGMAS = 3
_MODAL_THRESHOLD = 0.6  # the probability from which an action is modal
_MIN_RETURN_COUNT = 2
_MIN_SWITCH_RATE = 0.2  # per frame
_MIN_SWITCH_COUNT = 10
_MAX_CYCLE_FREQUENCY = 0.75  # of any one action in a cycle
_CODE_MISMATCH_TOLERANCE = 0.02


@dataclass(frozen=True)
class TrackedPlay:
    """What the tracked replicas played.

    Attributes:
        strategies: The final strategies.
        frequencies: The play over the whole run.
        recent_frequencies: Stacked [replica, action], the play in the last tenth of the rounds.
        recent_sample_count: The actions behind each role's recent frequencies.
        stable: [replica], whether every player's strategy is concentrated on one pure equilibrium.
        snapshot_rounds: [snapshot].
        snapshots: Stacked [replica, snapshot, action], or None if an agent sent none.
        mean_payoffs: [replica, role].
        switch_counts: [replica, role].
    """

    player_configs: Sequence[PlayerConfig]
    strategies: MixedProfile
    frequencies: MixedProfile
    recent_frequencies: FloatArray
    recent_sample_count: int
    stable: BoolArray
    snapshot_rounds: IntArray
    snapshots: FloatArray | None
    mean_payoffs: FloatArray
    switch_counts: FloatArray

    @property
    def frame_count(self) -> float:
        """The expected number of updates of the player that has the most."""
        return max(map(_estimate_frame_count, self.player_configs))

    def take_replicas(self, replica_mask: BoolArray) -> TrackedPlay:
        """Return the play of the replicas where `replica_mask` is true."""
        return replace(
            self,
            strategies=self.strategies.take_replicas(replica_mask),
            frequencies=self.frequencies.take_replicas(replica_mask),
            recent_frequencies=self.recent_frequencies[replica_mask],
            stable=self.stable[replica_mask],
            snapshots=None if self.snapshots is None else self.snapshots[replica_mask],
            mean_payoffs=self.mean_payoffs[replica_mask],
            switch_counts=self.switch_counts[replica_mask],
        )


def _estimate_frame_count(config: PlayerConfig) -> float:
    active_round_count = config.round_count * config.activity
    if config.bits_per_round is None:
        return active_round_count / config.batch_size
    return float(plan_windows(config, np.array([round(active_round_count)])).window_counts[0])


@dataclass(frozen=True)
class VerdictSummary:
    """The most frequent verdict, the figures behind it, and each verdict's share of replicas."""

    verdict: Verdict
    reason: str | None
    shares: dict[str, float]


def summarize_verdicts(play: TrackedPlay) -> VerdictSummary:
    """Classify every tracked replica, and explain the first one with the most frequent verdict."""
    is_modal = play.strategies.probabilities >= CONVERGED_PROBABILITY
    modal_frequencies = np.where(is_modal, play.recent_frequencies, 1.0).min(axis=1)
    plays_equilibrium = play.stable & (modal_frequencies >= CONVERGED_PROBABILITY)
    names = np.where(plays_equilibrium, "equilibrium", "unsettled").astype(object)
    dynamics = None
    if play.snapshots is not None and not play.stable.all():
        dynamics = _Dynamics(play.take_replicas(~play.stable))
        if play.frame_count >= _MIN_FRAME_COUNT:
            rule_names, conditions = zip(*dynamics.apply_rules(), strict=True)
            names[~play.stable] = np.select(conditions, rule_names, "unsettled")
    verdicts: list[Verdict] = names.tolist()
    counts = Counter(verdicts).most_common()
    verdict = counts[0][0]
    replica = verdicts.index(verdict)

    if plays_equilibrium[replica]:
        reason = None
    elif play.stable[replica]:
        reason = (
            "the strategies are at a pure equilibrium, but a player's action in it has a recent"
            f" frequency of only {modal_frequencies[replica]:.0%}"
        )
    elif dynamics is None:
        reason = "an agent reported no history of its strategy"
    else:
        unstable_index = int(np.count_nonzero(~play.stable[:replica]))
        reason = dynamics.format_reason(unstable_index, verdict)
    if reason and len(verdicts) > 1:
        reason = f"in replica {replica}, {reason}"
    return VerdictSummary(verdict, reason, {name: count / len(verdicts) for name, count in counts})


class _Dynamics:
    """The rules for replicas that did not end at a pure equilibrium."""

    def __init__(self, play: TrackedPlay) -> None:
        assert play.snapshots is not None
        self._play = play
        self._evaluator = play.strategies.evaluator
        self._snapshots = play.snapshots
        self._round_count = int(play.snapshot_rounds[-1])
        first_late_index = np.searchsorted(play.snapshot_rounds, self._round_count // 2)
        self._late_snapshots = play.snapshots[:, first_late_index:]

    def apply_rules(self) -> list[tuple[Verdict, BoolArray]]:
        """Return each verdict with the replicas that meet its rule, in order of precedence."""
        is_stationary = (self._late_movement < _MOVEMENT_THRESHOLD) & self._detect_matching_play()
        is_equilibrium = np.zeros_like(is_stationary)
        is_frozen = np.zeros_like(is_stationary)
        is_resting = np.zeros_like(is_stationary)
        if is_stationary.any():
            is_within_tolerance = self._play.strategies.relative_gains <= _STRATEGY_TOLERANCE
            is_equilibrium = is_stationary & is_within_tolerance.all(axis=1)
            is_stuck = is_stationary & ~is_equilibrium
            is_equilibrium = self._require_learning(is_equilibrium, self._has_moved)
            if is_stuck.any():
                is_tied = self._detect_code_ties(is_stuck)
                is_frozen[is_stuck] = (is_within_tolerance[is_stuck] | is_tied).all(axis=1)
                is_resting = is_stuck & self._detect_rest()
        has_returns = self._detect_returns()
        is_spread = self._detect_spread(self._play.frequencies.probabilities)
        return [
            ("equilibrium", is_equilibrium),
            ("frozen", is_frozen),
            ("resting", is_resting),
            ("cycling", self._detect_cycle(self._detect_fast_switching())),
            ("frequencies", self._detect_frequency_convergence(self._detect_cycle(has_returns))),
            ("cycling", self._detect_cycle(has_returns & is_spread)),
        ]

    def format_reason(self, replica: int, verdict: Verdict) -> str:
        """Return the figures that decided the replica's verdict."""
        play = self._play
        if verdict == "unsettled" and not self._has_moved[replica]:
            return (
                f"nothing has been learned: every strategy is within {_MOVEMENT_THRESHOLD} of its"
                " start"
            )
        if play.frame_count < _MIN_FRAME_COUNT:
            return f"there were fewer than {_MIN_FRAME_COUNT} updates, too few to show learning"
        return (
            f"the strategies moved by {self._late_movement[replica]:.2g} in the last half;"
            f" the relative gain is {play.strategies.relative_gains[replica].max():.1%} for them"
            f" (limit {_STRATEGY_TOLERANCE:.0%}) and"
            f" {play.frequencies.relative_gains[replica].max():.1%} for the frequencies"
            f" (limit {_FREQUENCY_TOLERANCE:.0%})"
        )

    def _compute_movement(self, snapshots: FloatArray, reference: FloatArray) -> FloatArray:
        """Return [replica, role]: the largest total variation distance from `reference`."""
        distances = self._evaluator.sum_by_role(abs(snapshots - reference[:, None])) / 2
        movement: FloatArray = distances.max(axis=1)
        return movement

    @cached_property
    def _late_movement(self) -> FloatArray:
        """[replica]: the movement in the last half, of roles whose payoff is not constant."""
        has_payoff_range = np.ptp(self._evaluator.game.get_bounds(), axis=1) > 0
        by_role = self._compute_movement(self._late_snapshots, self._snapshots[:, -1])
        movement: FloatArray = by_role[:, has_payoff_range].max(axis=1, initial=0)
        return movement

    @cached_property
    def _has_moved(self) -> BoolArray:
        """[replica]: whether any strategy ever left the neighbourhood of its start."""
        movement = self._compute_movement(self._snapshots, self._snapshots[:, 0])
        has_moved: BoolArray = movement.max(axis=1) >= _MOVEMENT_THRESHOLD
        return has_moved

    @cached_property
    def _modal_actions(self) -> IntArray:
        """[replica, snapshot, role]: 1 + the row of the latest modal action, or 0 before any."""
        replicas, snapshots, rows = (self._snapshots > _MODAL_THRESHOLD).nonzero()
        game = self._evaluator.game
        modal_actions = np.zeros((*self._snapshots.shape[:2], game.player_count), np.int64)
        roles = np.searchsorted(game.offsets, rows, side="right") - 1
        modal_actions[replicas, snapshots, roles] = rows + 1
        indices = np.arange(modal_actions.shape[1])[:, None]
        latest_indices = np.maximum.accumulate(np.where(modal_actions > 0, indices, 0), axis=1)
        return np.take_along_axis(modal_actions, latest_indices, axis=1)

    def _count_modal_changes(self, after_round: float) -> IntArray:
        """Return [replica, role]: how often the modal action changed after `after_round`."""
        modal_actions = self._modal_actions
        is_change = (np.diff(modal_actions, axis=1) != 0) & (modal_actions[:, :-1] > 0)
        counts: IntArray = is_change[:, self._play.snapshot_rounds[1:] > after_round].sum(axis=1)
        return counts

    def _detect_matching_play(self) -> BoolArray:
        """Return [replica]: whether recent play agrees with the strategies, up to sampling."""
        play = self._play
        probabilities = play.strategies.probabilities
        variances = abs(probabilities * (1 - probabilities)) / play.recent_sample_count
        limits = _MOVEMENT_THRESHOLD + _SAMPLING_SIGMAS * np.sqrt(variances)
        matches: BoolArray = (abs(play.recent_frequencies - probabilities) <= limits).all(axis=1)
        return matches

    def _require_learning(self, candidates: BoolArray, has_evidence: BoolArray) -> BoolArray:
        """Remove candidates that started at an equilibrium, unless `has_evidence` of learning.

        In a symmetric game the uniform start is often an equilibrium, which proves nothing.
        """
        if not (candidates & ~has_evidence).any():
            return candidates
        return candidates & (has_evidence | ~self._starts_at_equilibrium)

    @cached_property
    def _starts_at_equilibrium(self) -> BoolArray:
        start = MixedProfile(self._evaluator, self._snapshots[:, 0])
        is_equilibrium: BoolArray = start.relative_gains.max(axis=1) <= _STRATEGY_TOLERANCE
        return is_equilibrium

    def _detect_rest(self) -> BoolArray:
        """Return [replica]: whether play is motionless, and not in a long phase of a cycle."""
        has_changed = self._count_modal_changes(self._round_count * _WARM_UP_FRACTION).any(axis=1)
        is_resting: BoolArray = (self._late_movement < _RESTING_THRESHOLD) & ~has_changed
        return is_resting

    def _detect_code_ties(self, replica_mask: BoolArray) -> BoolArray:
        """Return [selected replica, role]: whether played actions get a best response's code."""
        evaluator = self._evaluator
        strategies = self._play.strategies
        role_configs = self._play.player_configs[:: evaluator.population]
        roles_by_quantizer: dict[QuantizerConfig, list[int]] = defaultdict(list)
        for role, config in enumerate(role_configs):
            if get_quantizer(config.quantizer).rounds_to_nearest:
                roles_by_quantizer[config.quantizer].append(role)
        is_tied = np.zeros((replica_mask.sum(), len(role_configs)), np.bool_)
        if not roles_by_quantizer:
            return is_tied

        row_roles = np.repeat(np.arange(len(role_configs)), evaluator.game.actions)
        is_mixed = np.array([config.feedback == "mixed" for config in role_configs])[row_roles]
        sampled_payoffs = strategies.sampled_payoffs[:, replica_mask]
        payoffs = np.where(is_mixed, strategies.payoff_vectors[replica_mask], sampled_payoffs)
        codes = np.zeros_like(payoffs)
        for roles in roles_by_quantizer.values():
            is_selected = np.isin(row_roles, roles)
            codes[..., is_selected] = encode_payoffs(
                role_configs[roles[0]], payoffs[..., is_selected]
            )
            is_tied[:, roles] = True
        is_best_response = strategies.is_best_response[replica_mask]
        best_codes = evaluator.max_by_role(np.where(is_best_response, codes, -1.0))
        mismatch_rates = (codes != evaluator.repeat_by_action(best_codes)).mean(axis=0)
        mismatches = evaluator.sum_by_role(strategies.probabilities[replica_mask] * mismatch_rates)
        return is_tied & (mismatches < _CODE_MISMATCH_TOLERANCE)

    def _detect_frequency_convergence(self, is_returning: BoolArray) -> BoolArray:
        """Return [replica]: whether the frequencies are an equilibrium, unlike the strategies."""
        frequencies = self._play.frequencies
        # A correlated cycle can have an equilibrium's frequencies, but it earns another payoff.
        payoff_errors = abs(frequencies.best_payoffs - self._play.mean_payoffs)
        has_equilibrium_payoff = payoff_errors <= _PAYOFF_TOLERANCE * frequencies.hindsight_gains
        is_mixed = self._evaluator.max_by_role(frequencies.probabilities) < CONVERGED_PROBABILITY
        is_within_tolerance = frequencies.relative_gains <= _FREQUENCY_TOLERANCE
        has_converged: BoolArray = (is_within_tolerance & (has_equilibrium_payoff | ~is_mixed)).all(
            axis=1
        )
        strategy_nash_conv = self._play.strategies.nash_conv
        has_converged &= self._has_moved & (frequencies.nash_conv < strategy_nash_conv)
        is_averaging = frequencies.nash_conv < _MAX_NASH_CONV_RATIO * strategy_nash_conv
        # Players that drift apart, towards a pure equilibrium, also have small gains on the way.
        drift = self._compute_movement(frequencies.probabilities[:, None], self._snapshots[:, 0])
        is_near_start = drift.max(axis=1) < _MOVEMENT_THRESHOLD
        return self._require_learning(has_converged, is_near_start & (is_averaging | is_returning))

    def _detect_fast_switching(self) -> BoolArray:
        """Return [replica, role]: whether it alternates between pure strategies.

        The snapshots alone can miss this, since their spacing may be a multiple of the period.
        """
        play = self._play
        is_pure = (self._evaluator.max_by_role(self._late_snapshots) == 1).all(axis=1)
        is_fast = play.switch_counts >= max(_MIN_SWITCH_RATE * play.frame_count, _MIN_SWITCH_COUNT)
        is_switching: BoolArray = is_pure & is_fast & self._detect_spread(play.recent_frequencies)
        return is_switching

    def _detect_spread(self, frequencies: FloatArray) -> BoolArray:
        """Return [replica, role]: whether no action dominates the stacked `frequencies`."""
        return self._evaluator.max_by_role(frequencies) <= _MAX_CYCLE_FREQUENCY

    def _detect_returns(self) -> BoolArray:
        """Return [replica, role]: whether its modal action keeps returning to earlier ones."""
        ordered = np.sort(self._modal_actions, axis=1)
        new_action_counts = ((np.diff(ordered, axis=1) != 0) & (ordered[:, :-1] > 0)).sum(axis=1)
        return_counts = self._count_modal_changes(0) - new_action_counts
        has_changed_late = self._count_modal_changes(self._round_count / 2).any(axis=1)
        is_returning: BoolArray = (return_counts >= _MIN_RETURN_COUNT) & has_changed_late[:, None]
        return is_returning

    def _detect_cycle(self, is_alternating: BoolArray) -> BoolArray:
        """Return [replica]: whether `is_alternating` holds for half the roles, and at least two.

        Roles with one action that is best against all play do not count: only noise moves them.
        """
        evaluator = self._evaluator
        min_role_count = max(2, evaluator.game.player_count / 2)
        if is_alternating.sum(axis=1).max() < min_role_count:
            return np.zeros(len(is_alternating), np.bool_)
        payoffs = self._play.frequencies.sampled_payoffs
        is_always_best = (
            payoffs == evaluator.repeat_by_action(evaluator.max_by_role(payoffs))
        ).all(axis=0)
        has_dominant_action = evaluator.max_by_role(is_always_best.astype(np.float64)) > 0
        role_counts = (is_alternating & ~has_dominant_action).sum(axis=1)
        is_cycling: BoolArray = role_counts >= min_role_count
        return is_cycling
