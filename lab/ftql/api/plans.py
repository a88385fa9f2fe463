"""`ftql.plan` and its result. See docs/plans.md."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Self, Unpack

from msgspec import Meta, structs
lazy from matplotlib.figure import Figure

from ftql.api.arguments import validate_keywords
from ftql.api.display import SummaryDisplay, resolve_progress
from ftql.config.classes import extract_classes
from ftql.config.environment import GameLike
from ftql.config.experiment import Experiment, resolve_experiment
from ftql.config.keywords import SettingsKeywords
from ftql.config.quantizers import SIZE_SETTINGS, is_all_lossless
from ftql.config.values import convert_value
from ftql.plans.data import PlanData
from ftql.plans.directory import read_plan, write_plan
from ftql.plans.goal import Goal
from ftql.plans.metrics import MetricName
from ftql.plans.search import build_plan
from ftql.plans.trials import TrialRunner
from ftql.runners.progress import ProgressCallback
from ftql.storage.files import parse_directory_path, reserve_directory
from ftql.sweeps.options import NON_PLAN_SETTINGS, reject_settings
from ftql.sweeps.setting_path import get_non_default_settings
from ftql_games.payoff_scale import compute_payoff_scale
from ftql_protocol.config import MAX_CODE_BITS, MIN_BITS_PER_ROUND, normalize_bits
from ftql_protocol.errors import InputError
lazy from ftql.reports.plots import plot_plan
lazy from ftql.reports.text.plan_summary import build_plan_summary
lazy from ftql.reports.text.table import Summary

DEFAULT_REPLICA_COUNT = 200


class Plan(SummaryDisplay, PlanData, frozen=True, kw_only=True):
    """The result of `ftql.plan`. docs/plans.md defines each field."""

    def save(self, folder: str | Path) -> None:
        """Write the plan to the directory `folder`, which must hold no other results."""
        directory = parse_directory_path(folder)
        with reserve_directory(directory):
            write_plan(self, directory)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read a plan from the directory `folder`."""
        return cls(**structs.asdict(read_plan(parse_directory_path(folder))))

    def plot(self) -> Figure:
        """Draw the metric against the bit width."""
        return plot_plan(self)

    def _build_summary(self) -> Summary:
        return build_plan_summary(self)


@validate_keywords
def plan(
    game: GameLike | None = None,
    *,
    metric: MetricName = "converged",
    target: float | None = None,
    min_bits: float | None = None,
    max_bits: int = 16,
    out: str | Path | None = None,
    jobs: int | None = None,
    progress: ProgressCallback | bool | None = None,
    **settings: Unpack[SettingsKeywords],
) -> Plan:
    """Find the fewest feedback bits at which `metric` reaches `target`.

    Args:
        game: A catalogue name, a file, a `Game` or a payoff array, as for `ftql.simulate`.
        metric: The result field to judge by. `efficiency` compares welfare with the optimum. The
            NashConv metrics also apply to games with only mixed equilibria.
        target: The minimum of a fraction, 0.95 by default; or the maximum of a NashConv, in
            payoff units, 5% of the payoff range by default; or the minimum welfare.
        min_bits: The smallest bit width to try. The default is 0.001, or 1 if the settings rule
            out feedback below one bit.
        max_bits: The largest bit width to try, up to 32.
        out: The output directory.
        jobs: The maximum number of CPUs to use; all by default.
        progress: True shows a bar. A function gets the completed and total rounds of each run.
        **settings: The experiment's settings, except those that fix the bit width. `replicas`
            is 200 by default. docs/options.md lists them.

    Returns:
        The plan. If no bit width reaches the target, its `bits` is None, and `limited_by` and
        `reason` say why.
    """
    max_bits = convert_value("max_bits", Annotated[int, Meta(ge=1, le=MAX_CODE_BITS)], max_bits)
    if min_bits is not None:
        min_bits = _convert_min_bits(min_bits, max_bits)
    experiment = _resolve_planned_experiment(game, dict(settings))
    payoff_range = compute_payoff_scale(experiment.environment_config.timeline.final_game)
    goal = Goal.from_arguments(metric, target, payoff_range)
    if not experiment.game.has_known_payoffs and goal.metric_name != "welfare":
        raise InputError(
            f"`metric={goal.metric_name}` needs mean payoffs, which an environment does not"
            " reveal; use `metric=welfare` and a `target`",
            parameter="metric",
        )
    _, classes = extract_classes(settings)
    has_command = not (experiment.from_object or classes)
    runner = TrialRunner(experiment, goal.metric_name, jobs, resolve_progress(progress, "rounds"))
    with reserve_directory(Path(out)) if out else nullcontext():
        data = build_plan(
            runner, goal, min_bits=min_bits, max_bits=max_bits, has_command=has_command
        )
        result = Plan(**structs.asdict(data))
        if out:
            write_plan(result, Path(out))
    return result


def _convert_min_bits(value: object, max_bits: int) -> float:
    expected = f"a fraction from {MIN_BITS_PER_ROUND} to 1, or an integer up to {max_bits}"
    annotation = Annotated[float, Meta(ge=MIN_BITS_PER_ROUND, le=max_bits)]
    min_bits: float = convert_value("min_bits", annotation, value, expected)
    if min_bits > 1 and not min_bits.is_integer():
        raise InputError(f"`min_bits` must be {expected}, not {min_bits:g}", parameter="min_bits")
    return normalize_bits(min_bits)


def _resolve_planned_experiment(game: GameLike | None, raw_settings: dict[str, Any]) -> Experiment:
    for name in SIZE_SETTINGS:
        if raw_settings.get(name) is not None:
            raise InputError(
                f"a plan searches for the bit width: remove `{name}`, or use `max_bits`",
                parameter=name,
            )
    if raw_settings.get("replicas") is None:
        raw_settings["replicas"] = DEFAULT_REPLICA_COUNT
    experiment = resolve_experiment(game, raw_settings)
    reject_settings("plan", NON_PLAN_SETTINGS, get_non_default_settings(experiment.settings))
    if is_all_lossless(experiment.settings):
        raise InputError(
            "a lossless `quantizer` always sends 64 bits: plan for another quantizer",
            parameter="quantizer",
        )
    return experiment
