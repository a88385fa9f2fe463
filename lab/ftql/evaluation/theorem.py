"""Whether Theorem 1 of the FTQL paper (arXiv 2209.04926) covers a run."""

from collections.abc import Sequence

import numpy as np

from ftql.config.experiment import Experiment
from ftql.evaluation.result import FloatArray, TheoremCoverage
from ftql_agent.learners.base import Learner
from ftql_games.analysis import compute_guaranteed_bits, equilibria
from ftql_games.game import Game
from ftql_games.measures import profile_gaps
from ftql_protocol.config import PlayerConfig, QuantizerConfig
from ftql_protocol.quantizers.registry import get_quantizer

_EXPONENT_DIGITS = 12  # sums of exponents are rounded, so that 0.7 + 0.3 is not above 1


def check_theorem_coverage(
    experiment: Experiment,
    player_configs: Sequence[PlayerConfig],
    strategies: Sequence[FloatArray],
    has_saturated: bool,
) -> TheoremCoverage:
    """Check the theorem's assumptions, and name the first one that fails.

    Args:
        experiment: The game and its settings.
        player_configs: The configurations that were played.
        strategies: [player][replica, action], the final strategies.
        has_saturated: Whether any payoff exceeded its quantizer's range.
    """
    for config in player_configs:
        learner = experiment.learners.get(config.learner.name)
        if reason := _find_violated_assumption(config, learner):
            return TheoremCoverage(False, reason)
    settings = experiment.settings
    has_faults = any(settings.loss) or settings.flip or settings.deadline
    if has_faults or settings.batch > 1 or settings.population > 1:
        return TheoremCoverage(
            False, "it assumes no lost or flipped bits, deadlines, batches or populations"
        )
    if not experiment.environment_config.timeline.is_constant:
        return TheoremCoverage(False, "it assumes a game that does not change")
    if any(config.is_scheduled for config in player_configs):
        return TheoremCoverage(False, "it assumes that every player acts and learns in every round")
    if has_saturated:
        return TheoremCoverage(
            False, "it assumes unbounded levels, and some payoffs exceeded the quantizer range"
        )
    gap = _find_equilibrium_gap(experiment.game, strategies)
    if gap is None:
        return TheoremCoverage(False, "the game is too large to search for a strict equilibrium")
    if gap <= 0:
        return TheoremCoverage(False, "the game has no strict equilibrium")
    spacing = max(_get_max_spacing(config.quantizer) for config in player_configs)
    # One bit suffices for a range of one spacing exactly if that spacing is below gap / 3.
    if compute_guaranteed_bits(gap, spacing) == 1:
        return TheoremCoverage(
            True,
            f"the step {spacing:.3g} is below d*/3 = {gap / 3:.3g},"
            " so a strict equilibrium attracts play that starts near it",
        )
    return TheoremCoverage(
        False, f"the step {spacing:.3g} is not below d*/3 = {gap / 3:.3g}; play may still settle"
    )


def _find_violated_assumption(config: PlayerConfig, learner: Learner) -> str | None:
    parameters = config.learner.params
    if not learner.matches_preset("paper", parameters):
        return "it is about Algorithm 1, which `preset=paper` runs"
    quantizer = get_quantizer(config.quantizer)
    if not (quantizer.rounds_to_nearest or quantizer.is_lossless) or config.feedback != "bandit":
        return "it is about bandit feedback, rounded to the nearest level"
    _, rate_exponent = parameters["rate"]
    exploration, exploration_exponent = parameters["explore"]
    has_valid_exponents = (
        rate_exponent <= 1
        and round(rate_exponent + exploration_exponent, _EXPONENT_DIGITS) > 1
        and round(2 * rate_exponent - 2 * exploration_exponent, _EXPONENT_DIGITS) > 1
    )
    if not (exploration and has_valid_exponents):
        return "it needs exploration, and powers with P ≤ 1, P + Q > 1 and 2P − 2Q > 1"
    return None


def _find_equilibrium_gap(game: Game, strategies: Sequence[FloatArray]) -> float | None:
    """Return d* where the first replica ended, else the game's largest; None if unknown."""
    final_profile = [[int(strategy[0].argmax())] for strategy in strategies]
    gap = float(profile_gaps(game, final_profile)[0])
    if gap > 0:
        return gap
    pure_equilibria = equilibria(game)
    if pure_equilibria is None:
        return None
    return max((equilibrium.gap or 0.0 for equilibrium in pure_equilibria.listed), default=0.0)


def _get_max_spacing(config: QuantizerConfig) -> float:
    if get_quantizer(config).is_lossless:
        return 0.0
    return float(max(np.diff(config.levels), default=config.spacing))
