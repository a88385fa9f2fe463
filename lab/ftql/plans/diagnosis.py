"""Attribution of a missed target to the game, the link, the quantizer or the learner."""

from typing import NamedTuple

from ftql.config.experiment import Experiment
from ftql.config.settings import Settings
from ftql.plans.data import BitWidthResult, LimitingFactor
from ftql.plans.goal import Goal
from ftql.plans.trials import TrialRunner
from ftql.sweeps.guarantee import find_pure_equilibria
from ftql_protocol.config import MAX_CODE_BITS

_MIXED_METRIC_ADVICE = "use `metric=frequency_nash_conv` or `metric=played_nash_conv`"


class Diagnosis(NamedTuple):
    """Why no bit width reaches the target. `reason` gives the evidence and advice."""

    limited_by: LimitingFactor
    reason: str


def diagnose_game(experiment: Experiment, goal: Goal) -> Diagnosis | None:
    """Return a diagnosis if analysis alone shows that the goal cannot be met."""
    if not goal.metric.requires_pure_equilibrium:
        return None
    equilibria = find_pure_equilibria(experiment)
    if equilibria is None or equilibria.listed:
        return None
    return Diagnosis(
        "game",
        "the game has no pure equilibrium, so no replica can be stable at any bit width;"
        f" {_MIXED_METRIC_ADVICE}",
    )


def diagnose_shortfall(
    runner: TrialRunner, goal: Goal, widest: BitWidthResult, floats: BitWidthResult
) -> Diagnosis:
    """Find what limits the metric, by removing the link's faults and the quantizer in turn.

    Args:
        runner: Runs the plan's experiment.
        goal: The goal, which `widest` misses.
        widest: The result at the largest bit width that was tried.
        floats: The result without quantization.
    """
    settings = runner.experiment.settings
    if any(settings.loss) or settings.flip or settings.message_interval:
        perfect = runner.with_perfect_link().run_with_bits(widest.bits)
        if goal.is_met(perfect):
            return _diagnose_link(
                settings, f"on a perfect link, {goal.format_measurement(perfect)}"
            )
    evidence = f"on 64-bit floats, {goal.format_measurement(floats)}"
    if goal.is_met(floats):
        can_widen = widest.bits < MAX_CODE_BITS and runner.is_width_adjustable
        advice = "raise `max_bits`, or try" if can_widen else "try"
        return Diagnosis(
            "quantizer",
            f"quantization error is too large: {evidence}; {advice} another `quantizer` or `range`",
        )
    if any(settings.loss):
        ideal = runner.with_perfect_link().run_unquantized()
        if goal.is_met(ideal):
            return _diagnose_link(
                settings, f"on a perfect link with 64-bit floats, {goal.format_measurement(ideal)}"
            )
    if goal.metric.requires_pure_equilibrium and _lacks_strict_equilibrium(runner.experiment):
        return Diagnosis(
            "game",
            f"no equilibrium is strict, so play drifts among tied actions: even {evidence};"
            f" {_MIXED_METRIC_ADVICE}",
        )
    return Diagnosis(
        "learner",
        f"the learner, not the bit width, is the limit: even {evidence} after round"
        f" {settings.rounds:,}; raise `rounds`, or try another `learner`",
    )


def _diagnose_link(settings: Settings, evidence: str) -> Diagnosis:
    is_used = {
        "loss": any(settings.loss),
        "flip": settings.flip,
        "message_interval": settings.message_interval,
    }
    names = " or ".join(f"`{name}`" for name in is_used if is_used[name])
    return Diagnosis(
        "link", f"the link delivers too little: {evidence}; raise `rounds`, or lower {names}"
    )


def _lacks_strict_equilibrium(experiment: Experiment) -> bool:
    equilibria = find_pure_equilibria(experiment)
    if equilibria is None:
        return False
    return not any(equilibrium.strict for equilibrium in equilibria.listed)
