"""The search for the smallest bit width that meets a goal."""

from collections.abc import Sequence
from typing import NamedTuple

from ftql.plans.candidates import is_coarse_width, list_candidate_widths
from ftql.plans.command import format_run_command
from ftql.plans.data import BitWidthResult, PlanData
from ftql.plans.diagnosis import Diagnosis, diagnose_game, diagnose_shortfall
from ftql.plans.goal import Goal
from ftql.plans.trials import TrialRunner
from ftql.sweeps.guarantee import compute_guaranteed_bits
from ftql.sweeps.setting_path import build_setting_labels

# From this width on, a miss that unquantized payoffs share is not due to quantization.
_EARLY_STOP_BITS = 8


class _SearchResult(NamedTuple):
    widths: list[BitWidthResult]
    floats: BitWidthResult | None
    diagnosis: Diagnosis | None  # None if the last of `widths` meets the goal


def build_plan(
    runner: TrialRunner, goal: Goal, *, min_bits: float | None, max_bits: int, has_command: bool
) -> PlanData:
    """Search the bit widths from `min_bits` to `max_bits`, and assemble the plan.

    Args:
        runner: Runs the plan's experiment.
        goal: The metric and its target.
        min_bits: The smallest bit width to try; None for the least that the settings accept.
        max_bits: The largest bit width to try.
        has_command: Whether a command line can name the game and every learner.
    """
    experiment = runner.experiment
    settings = experiment.settings
    candidates = list_candidate_widths(runner, min_bits, max_bits)
    widths, floats, diagnosis = _search_widths(runner, goal, candidates)
    bits = None if diagnosis else widths[-1].bits
    return PlanData(
        title=experiment.game.title or "game",
        settings={"game": settings.game} | build_setting_labels(settings),
        rounds=settings.rounds,
        metric=goal.metric_name,
        target=goal.target,
        min_bits=candidates[0],
        max_bits=max_bits,
        bits=bits,
        bits_guaranteed=compute_guaranteed_bits(experiment),
        widths=widths,
        floats=floats,
        baselines=runner.run_baselines() if widths else {},
        limited_by=diagnosis.limited_by if diagnosis else None,
        reason=diagnosis.reason if diagnosis else None,
        command=format_run_command(settings, bits) if bits and has_command else None,
    )


def _search_widths(runner: TrialRunner, goal: Goal, candidates: Sequence[float]) -> _SearchResult:
    """Ascend through the coarse widths, then through those skipped below the first success.

    Quality is not monotonic in the bit width, so bisection could overshoot.
    """
    if diagnosis := diagnose_game(runner.experiment, goal):
        return _SearchResult([], None, diagnosis)
    widths: list[BitWidthResult] = []
    floats = None
    skipped: list[float] = []
    for bits in candidates:
        if not is_coarse_width(bits):
            skipped.append(bits)
            continue
        width = runner.run_with_bits(bits)
        if goal.is_met(width):
            return _SearchResult(
                widths + _try_skipped_widths(runner, goal, skipped, width), floats, None
            )
        widths.append(width)
        skipped.clear()
        if bits < 1:
            continue
        floats = floats or runner.run_unquantized()
        if bits >= _EARLY_STOP_BITS and all(map(goal.is_clearly_missed, (width, floats))):
            break
    assert floats is not None  # the last candidate is at least 1
    return _SearchResult(widths, floats, diagnose_shortfall(runner, goal, widths[-1], floats))


def _try_skipped_widths(
    runner: TrialRunner, goal: Goal, candidates: Sequence[float], upper_bound: BitWidthResult
) -> list[BitWidthResult]:
    """Return the results up to the first that meets `goal`, which `upper_bound` does."""
    widths = []
    for bits in candidates:
        widths.append(runner.run_with_bits(bits))
        if goal.is_met(widths[-1]):
            return widths
    return [*widths, upper_bound]
