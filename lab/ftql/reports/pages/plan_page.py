"""The report of a plan."""

from ftql.plans.data import PlanData
from ftql.plans.metrics import PLAN_METRICS
from ftql.reports.charts.plans import build_bit_width_chart, build_cost_charts
from ftql.reports.pages.page import Page, Section, build_rerun_section
from ftql.reports.text.conditions import format_subtitle
from ftql.reports.text.formatting import format_count, format_optional
from ftql.reports.text.plan_summary import (
    COMMAND_HEADING,
    build_width_table,
    format_metric_value,
    format_plan_answer,
    format_plan_target,
    get_trials,
    is_theorem_relevant,
)
from ftql.reports.text.theorem import THRESHOLD_LABEL, format_guaranteed_bits
from ftql.storage.run_directory import format_config
from ftql.sweeps.rows import format_cli_value


def build_plan_page(plan: PlanData) -> Page:
    """Build a plan's report."""
    sections = []
    settings = plan.settings
    if trials := list(get_trials(plan).values()):
        charts = [build_bit_width_chart(plan), *build_cost_charts(plan)]
        sections.append(Section("Bit widths", charts=charts, tables=[build_width_table(plan)]))
        # `plan.settings` omits the defaults of `simulate`, whose replica count differs.
        settings = settings | {"replicas": trials[0].replicas}
    if plan.command:
        sections.append(Section(COMMAND_HEADING, code_blocks=[plan.command]))
    options = [
        *("--metric", plan.metric),
        *("--target", format_cli_value(plan.target)),
        *("--min-bits", format_cli_value(plan.min_bits)),
        *("--max-bits", format_cli_value(plan.max_bits)),
    ]
    sections.append(build_rerun_section(format_config(settings), "plan", options))
    return Page(
        title=plan.title,
        subtitle=format_subtitle(f"Plan for {format_plan_target(plan)}", plan.settings),
        conclusion=format_plan_answer(plan),
        key_figures=_build_key_figures(plan),
        sections=sections,
    )


def _build_key_figures(plan: PlanData) -> dict[str, str]:
    figures = {"Fewest bits": format_count(plan.bits, "bit") if plan.bits else "none"}
    if is_theorem_relevant(plan):
        figures[THRESHOLD_LABEL] = format_guaranteed_bits([plan.bits_guaranteed])
    if width := plan.chosen_width:
        figures[PLAN_METRICS[plan.metric].label] = format_metric_value(plan, width.value)
        if width.messages_per_round not in (None, 1):
            figures["Messages per active round"] = format_optional(width.messages_per_round)
        if width.median_rounds is not None:
            figures["Median rounds to converge"] = f"{width.median_rounds:,}"
            figures["Median bits to converge"] = format_optional(width.median_bits, ",")
    return figures
