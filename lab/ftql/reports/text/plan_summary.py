"""A plan's result as text."""

from ftql.config.classes import is_import_path
from ftql.plans.data import BitWidthResult, PlanData
from ftql.plans.metrics import PLAN_METRICS
from ftql.reports.text.flags import format_flags
from ftql.reports.text.formatting import (
    MISSING_VALUE,
    format_count,
    format_optional,
    format_percent,
)
from ftql.reports.text.table import Summary, Table
from ftql.reports.text.theorem import THEOREM_NAME, describe_guarantee

FLOATS_LABEL = "floats"
COMMAND_HEADING = "Verify it over sockets"


def build_plan_summary(plan: PlanData) -> Summary:
    """Build the terminal summary of a plan."""
    summary: Summary = [f"{plan.title}: the fewest bits for {format_plan_target(plan)}"]
    if get_trials(plan):
        summary.append(build_width_table(plan))
    rows = [("Answer", format_plan_answer(plan))]
    if is_theorem_relevant(plan):
        rows.append((THEOREM_NAME, describe_guarantee([plan.bits_guaranteed])))
    summary.append(Table(rows))
    if plan.command:
        summary += [f"{COMMAND_HEADING}:", plan.command]
    return summary


def is_theorem_relevant(plan: PlanData) -> bool:
    """Return whether Theorem 1 gives a bit width, or the plan asks about its subject, stability."""
    return plan.metric == "converged" or plan.bits_guaranteed is not None


def get_trials(plan: PlanData) -> dict[str, BitWidthResult]:
    """Return the result at each bit width by its label, with the unquantized one last."""
    trials = {f"{width.bits:g}": width for width in plan.widths}
    if plan.floats:
        trials[FLOATS_LABEL] = plan.floats
    return trials


def format_plan_target(plan: PlanData) -> str:
    """Format the success criterion, as in "stable replicas ≥ 95% after 1,000 rounds"."""
    metric = PLAN_METRICS[plan.metric]
    relation = "≤" if metric.is_loss else "≥"
    rounds = format_count(plan.rounds, "round")
    # An ordinary word is lowercased inside a sentence, but a name such as NashConv is not.
    label = metric.label.lower() if metric.label == metric.label.capitalize() else metric.label
    return f"{label} {relation} {metric.format_value(plan.target)} after {rounds}"


def build_width_table(plan: PlanData) -> Table:
    """Build a table with a row for each bit width that was simulated."""
    metric = PLAN_METRICS[plan.metric]
    baselines = {f"1, {learner}": trial for learner, trial in plan.baselines.items()}
    trials_by_label = get_trials(plan) | baselines
    trials = trials_by_label.values()
    columns = {
        "Bits": list(trials_by_label),
        metric.label: [format_metric_value(plan, trial.value) for trial in trials],
        "95% interval": [_format_value_interval(plan, trial) for trial in trials],
    }
    if any(trial.messages_per_round not in (None, 1) for trial in trials):
        columns["Bits sent"] = [format_optional(trial.bits_per_round) for trial in trials]
        columns["Messages"] = [format_optional(trial.messages_per_round) for trial in trials]
    if plan.metric == "converged":
        columns["Median rounds"] = [format_optional(trial.median_rounds, ",") for trial in trials]
        columns["Median total bits"] = [format_optional(trial.median_bits, ",") for trial in trials]
    elif any(trial.nash_conv is not None for trial in trials):
        columns["Final NashConv"] = [format_optional(trial.nash_conv) for trial in trials]
    return Table.from_columns(list(columns.items()))


def format_plan_answer(plan: PlanData) -> str:
    """State the fewest bits with the evidence for them, or why no bit width suffices."""
    width = plan.chosen_width
    if width is None:
        return f"No bit width reaches the target: {format_flags(str(plan.reason))}."
    bits = format_count(width.bits, "bit")
    if is_import_path(str(plan.settings.get("quantizer"))):  # its width can vary by round
        bits = f"Up to {bits}"
    answer = (
        f"{bits} per payoff. {PLAN_METRICS[plan.metric].label}:"
        f" {format_metric_value(plan, width.value)} (95% interval:"
        f" {_format_value_interval(plan, width)}, from {format_count(width.replicas, 'replica')})."
    )
    if width.bits < 1 and width.messages_per_round:
        rounds_per_message = 1 / width.messages_per_round
        answer += f" A player is sent one message in {rounds_per_message:,.0f} active rounds."
    if plan.is_uncertain:
        answer += " The target lies within an interval, so more --replicas may change this."
    return answer


def format_metric_value(plan: PlanData, value: float) -> str:
    """Format a measured value of the plan's metric. A fraction has fewer digits than a target."""
    metric = PLAN_METRICS[plan.metric]
    return format_percent(value) if metric.is_fraction else metric.format_value(value)


def _format_value_interval(plan: PlanData, trial: BitWidthResult) -> str:
    if trial.value_interval is None:
        return MISSING_VALUE
    return " to ".join(format_metric_value(plan, bound) for bound in trial.value_interval)
