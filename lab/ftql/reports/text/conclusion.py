"""A run's result in a sentence or two, for its report and its dashboard."""

from ftql.evaluation.result import RunData
from ftql.reports.text.flags import format_flags
from ftql.reports.text.formatting import format_count
from ftql.reports.text.run_summary import format_bit_widths, iter_warnings
from ftql.reports.text.verdicts import VERDICT_LABELS
from ftql.reports.text.welfare import describe_efficiency


def format_conclusion(run: RunData) -> str:
    """State the verdict, its reason and any warnings."""
    rounds = format_count(run.config["rounds"], "round")
    conclusion = f"After {rounds} at {format_bit_widths(run)} per payoff, {_format_outcome(run)}"
    if run.verdict_reason and run.verdict != "equilibrium":
        conclusion += f": {format_flags(run.verdict_reason)}"
    warnings = "".join(f" Warning: {warning}." for warning in iter_warnings(run))
    if run.game.capacities and (efficiency := describe_efficiency(run)):
        conclusion += f". Welfare was {efficiency}"
    return f"{conclusion}.{warnings}"


def _format_outcome(run: RunData) -> str:
    if run.verdict is None or run.verdicts is None:
        return "there is no verdict"
    label = VERDICT_LABELS[run.verdict]
    outcome = f"play {label}" if label.startswith("settled") else f"play was {label}"
    replica_count = run.config["replicas"]
    if replica_count == 1:
        return outcome
    tracked_count = len(run.history.strategies[0])
    matching_count = round(run.verdicts[run.verdict] * tracked_count)
    total = f"the first {tracked_count}" if tracked_count < replica_count else tracked_count
    return f"{outcome} in {matching_count} of {total} replicas"
