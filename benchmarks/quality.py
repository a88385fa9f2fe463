"""Compare the default learner with published ones, and print the tables of docs/quality.md.

python benchmarks/quality.py [FAMILY...] [--trace PATH]
"""

import argparse
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from experiments import (
    DEFAULT_LEARNER_SETTINGS,
    ONE_BIT,
    REPORT_SEEDS,
    RIVALS,
    STANDARDIZED,
    STANDARDIZED_SETTINGS,
    Estimate,
    Experiment,
    Metric,
    Rival,
)
from families import build_families
from tables import print_table

_RIVAL_TUNING_SEEDS = [1000]
_SIGNIFICANT_STANDARD_ERRORS = 2


@dataclass
class Row:
    """One metric's estimates, and the parameter values that tuning chose, both by contestant."""

    metric: Metric
    scores: dict[str, Estimate] = field(default_factory=dict)
    tuned_values: dict[str, float | str] = field(default_factory=dict)

    def get_cost(self, contestant: str) -> float:
        return self.metric.unit.get_cost(self.scores[contestant].mean)

    def format_score(self, contestant: str) -> str:
        if contestant not in self.scores:
            return ""
        mean, standard_error = self.scores[contestant]
        format_spec = self.metric.unit.format_spec
        text = f"{mean:{format_spec}} ± {standard_error:{format_spec}}"
        if contestant in self.tuned_values:
            text += f" ({self.tuned_values[contestant]})"
        return text


def _get_tuned_name(rival: Rival) -> str:
    return f"{rival.learner}, tuned"


def _measure_rival(experiment: Experiment, rival: Rival, rows: Sequence[Row]) -> None:
    """Add the textbook and the tuned scores to `rows`. Each row is tuned separately."""
    tuning_estimates = {
        value: experiment.estimate(rival.get_settings(value), _RIVAL_TUNING_SEEDS)
        for value in rival.grid
    }
    textbook_value = rival.grid[0]
    best_values = []
    for index, row in enumerate(rows):
        costs = [
            row.metric.unit.get_cost(tuning_estimates[value][index].mean) for value in rival.grid
        ]
        best_values.append(rival.grid[costs.index(min(costs))])
    estimates = {
        value: experiment.estimate(rival.get_settings(value), REPORT_SEEDS)
        for value in {textbook_value, *best_values}
    }
    for index, (row, best_value) in enumerate(zip(rows, best_values, strict=True)):
        row.scores[rival.learner] = estimates[textbook_value][index]
        row.scores[_get_tuned_name(rival)] = estimates[best_value][index]
        row.tuned_values[_get_tuned_name(rival)] = best_value


def measure_experiment(experiment: Experiment) -> list[Row]:
    """Run every contestant that `experiment` includes."""
    rows = [Row(metric) for metric in experiment.metrics]
    own_contestants = DEFAULT_LEARNER_SETTINGS | {STANDARDIZED: STANDARDIZED_SETTINGS}
    for contestant, settings in own_contestants.items():
        if experiment.includes_contestant(contestant):
            estimates = experiment.estimate(settings, REPORT_SEEDS)
            for row, estimate in zip(rows, estimates, strict=True):
                row.scores[contestant] = estimate
    for rival in RIVALS:
        if experiment.includes_contestant(rival.learner):
            _measure_rival(experiment, rival, rows)
    return rows


def _print_scores(title: str, rows: Sequence[Row], contestants: Sequence[str]) -> None:
    lines = [
        [row.metric.label, *map(row.format_score, contestants)]
        for row in rows
        if row.scores.keys() & set(contestants) - {ONE_BIT}
    ]
    print_table(title, ["Metric", *contestants], lines)


def _format_targets(row: Row) -> Iterator[list[str]]:
    unit = row.metric.unit
    for target in row.metric.targets:
        bound = target.get_bound(row.scores)
        description = f"{'≥' if unit.ideal else '≤'} {bound:{unit.format_spec}}"
        if target.note:
            description += f" ({target.note})"
        is_met = row.get_cost(target.contestant) <= unit.get_cost(bound)
        score = row.format_score(target.contestant)
        outcome = "met" if is_met else "**missed**"
        yield [row.metric.label, target.contestant, description, score, outcome]


def _format_losses(rows: Sequence[Row]) -> Iterator[list[str]]:
    """Yield the rows in which another rule has a better mean than the default at 1 bit."""
    for row in rows:
        others = [name for name in row.scores if name not in DEFAULT_LEARNER_SETTINGS]
        winner = min(others, key=row.get_cost)
        margin = row.get_cost(ONE_BIT) - row.get_cost(winner)
        if margin > 0:
            errors = [row.scores[name].standard_error for name in (ONE_BIT, winner)]
            is_significant = margin > _SIGNIFICANT_STANDARD_ERRORS * math.hypot(*errors)
            scores = [row.format_score(ONE_BIT), winner, row.format_score(winner)]
            yield [row.metric.label, *scores, "yes" if is_significant else "no"]


def print_report(rows: Sequence[Row]) -> None:
    textbook_names = [rival.learner for rival in RIVALS]
    _print_scores("The default at each rate", rows, list(DEFAULT_LEARNER_SETTINGS))
    _print_scores("Against textbook learners", rows, [ONE_BIT, STANDARDIZED, *textbook_names])
    _print_scores("Against tuned learners", rows, [ONE_BIT, *map(_get_tuned_name, RIVALS)])
    loss_header = ["Metric", ONE_BIT, "Best contestant", "Its score", "Over 2 standard errors"]
    print_table("Where the default loses", loss_header, _format_losses(rows))
    target_lines = [line for row in rows for line in _format_targets(row)]
    print_table("Targets", ["Metric", "Rate", "Target", "Measured", "Outcome"], target_lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("families", nargs="*", choices=list(build_families()))
    parser.add_argument("--trace", type=Path, help="the Grenoble k7 trace of the 6TiSCH simulator")
    arguments = parser.parse_args()
    if arguments.trace and not arguments.trace.is_file():
        parser.error(f"--trace: {arguments.trace} is not a file")
    families = build_families(arguments.trace)
    rows = []
    for name in arguments.families or families:
        print(name if families[name] else f"{name}: skipped without --trace", file=sys.stderr)
        for experiment in families[name]:
            rows += measure_experiment(experiment)
    if rows:
        print_report(rows)


if __name__ == "__main__":
    main()
