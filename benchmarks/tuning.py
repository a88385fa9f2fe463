"""Search for the default learner's constants, or disable each of its mechanisms in turn.

python benchmarks/tuning.py search [--generations N] [--population N] [FAMILY...]
python benchmarks/tuning.py ablate [--seeds N] [FAMILY...]

Both use only seeds below FIRST_REPORT_SEED, and other receivers of a trace than quality.py does.
"""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import numpy as np
from experiments import (
    DEFAULT_LEARNER_SETTINGS,
    FIRST_REPORT_SEED,
    ONE_BIT,
    TENTH_BIT,
    Experiment,
)
from families import build_families
from quality import print_table

from ftql_agent.learners import change_detection
from ftql_agent.learners.change_detection import Constants

_TUNING_RECEIVERS = (22, 31, 46)
_MUTATION_DEVIATION = 0.15  # of a constant's logarithm
_PARENT_FRACTION = 0.25
_FRACTION_NAMES = (  # constants that must not exceed 1
    "baseline_gain",
    "restart_score_factor",
    "hint_initial_rate",
)
_UNREACHABLE = 1e100
_IDLE_COST_RATIO = 1.15  # a mechanism is idle if no metric's cost grows by more without it

# For each mechanism: the rate at which it is tested, and the constants that disable it.
_ABLATIONS: dict[str, tuple[str, dict[str, float]]] = {
    "Step damping": (ONE_BIT, {"switch_damping": 0}),
    "Discount of early switches": (ONE_BIT, {"switch_warmup": 1e-9}),
    "Implicit exploration": (ONE_BIT, {"implicit_exploration": 0}),
    "Score clipping": (ONE_BIT, {"max_score_gap": _UNREACHABLE}),
    "Baseline forgetting": (ONE_BIT, {"baseline_gain": 0}),
    "Early variance forgetting": (ONE_BIT, {"variance_memory": 1}),
    "Advantage clipping": (ONE_BIT, {"max_advantage": _UNREACHABLE}),
    "Change detection": (ONE_BIT, {"cusum_threshold": _UNREACHABLE}),
    "CUSUM increment clipping": (ONE_BIT, {"cusum_max_increment": _UNREACHABLE}),
    "CUSUM minimum deviation": (ONE_BIT, {"cusum_min_deviation": 0}),
    "Restart of the clock": (ONE_BIT, {"restart_sample_count": _UNREACHABLE}),
    "Restart of the scores": (ONE_BIT, {"restart_score_factor": 1}),
    "Restart of the trial counts": (ONE_BIT, {"restart_trial_count": _UNREACHABLE}),
    "Optimistic hint": (ONE_BIT, {"hint_weight": 0, "hint_score_weight": 1}),
    "Window variance": (TENTH_BIT, {"window_variance": 0}),
    "Window exploration": (TENTH_BIT, {"window_exploration": 0}),
}


def compute_log_costs(
    constants: Constants, experiments: Sequence[Experiment], rate: str, seeds: Sequence[int]
) -> dict[str, float]:
    """Return log(cost + resolution) for each metric, so that metrics count by relative change."""
    log_costs = {}
    with mock.patch.object(change_detection, "CONSTANTS", constants):
        for experiment in experiments:
            estimates = experiment.estimate(DEFAULT_LEARNER_SETTINGS[rate], seeds)
            for metric, estimate in zip(experiment.metrics, estimates, strict=True):
                cost = max(metric.unit.get_cost(estimate.mean), 0)
                log_costs[metric.label] = math.log(cost + metric.unit.resolution)
    return log_costs


def _compute_objective(constants: Constants, experiments: Sequence[Experiment], seed: int) -> float:
    log_costs = [
        log_cost
        for rate in (ONE_BIT, TENTH_BIT)
        for log_cost in compute_log_costs(constants, experiments, rate, [seed]).values()
    ]
    return float(np.mean(log_costs))


def _build_constants(logarithms: np.ndarray) -> Constants:
    constants = Constants(*(float(f"{value:.3g}") for value in np.exp(logarithms)))
    fractions = {name: min(getattr(constants, name), 1.0) for name in _FRACTION_NAMES}
    return constants._replace(**fractions)


def search_constants(
    experiments: Sequence[Experiment], generation_count: int, population_size: int
) -> Constants:
    """Run a (μ/μ, λ) evolution strategy on the logarithms of the current constants.

    A generation's candidates share one seed, so they meet the same games and noise.
    """
    rng = np.random.default_rng(0)
    center = np.log(change_detection.CONSTANTS)
    parent_count = math.ceil(_PARENT_FRACTION * population_size)
    for generation in range(generation_count):
        seed = generation % FIRST_REPORT_SEED
        candidates = rng.normal(center, _MUTATION_DEVIATION, (population_size, len(center)))
        objectives = [
            _compute_objective(_build_constants(candidate), experiments, seed)
            for candidate in candidates
        ]
        center = candidates[np.argsort(objectives)[:parent_count]].mean(axis=0)
        initial_objective = _compute_objective(change_detection.CONSTANTS, experiments, seed)
        objective = _compute_objective(_build_constants(center), experiments, seed)
        cost_ratio = math.exp(objective - initial_objective)
        print(f"generation {generation}: {cost_ratio:.3f} of the initial cost", flush=True)
    return _build_constants(center)


def print_ablation(experiments: Sequence[Experiment], seeds: Sequence[int]) -> None:
    """Print the factor by which costs grow when each mechanism is disabled."""
    constants = change_detection.CONSTANTS
    reference_costs = {
        rate: compute_log_costs(constants, experiments, rate, seeds)
        for rate in (ONE_BIT, TENTH_BIT)
    }
    lines = []
    for mechanism, (rate, overrides) in _ABLATIONS.items():
        log_costs = compute_log_costs(constants._replace(**overrides), experiments, rate, seeds)
        growth = {label: log_costs[label] - reference_costs[rate][label] for label in log_costs}
        worst_label = max(growth, key=growth.__getitem__)
        worst_ratio = math.exp(growth[worst_label])
        mean_ratio = math.exp(np.mean(list(growth.values())))
        outcome = "idle" if worst_ratio < _IDLE_COST_RATIO else "needed"
        lines.append([mechanism, f"{mean_ratio:.2f}", f"{worst_ratio:.2f}", worst_label, outcome])
    header = ["Disabled", "Mean cost factor", "Largest factor", "In", "Outcome"]
    print_table("Ablation", header, lines)


def main() -> None:
    family_names = [name for name in build_families() if name != "speed"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("command", choices=["search", "ablate"])
    parser.add_argument("families", nargs="*", choices=family_names)
    parser.add_argument("--trace", type=Path, help="the Grenoble k7 trace of the 6TiSCH simulator")
    parser.add_argument("--generations", type=int, default=20, help="for search")
    parser.add_argument("--population", type=int, default=16, help="for search")
    parser.add_argument("--seeds", type=int, default=2, help="for ablate")
    arguments = parser.parse_intermixed_args()
    if not 1 <= arguments.seeds <= FIRST_REPORT_SEED or arguments.population < 1:
        parser.error(f"--seeds must be 1 to {FIRST_REPORT_SEED}, and --population at least 1")
    families = build_families(arguments.trace, _TUNING_RECEIVERS)
    names = arguments.families or family_names
    experiments = [experiment for name in names for experiment in families[name]]
    if not experiments:
        parser.error("the family `traces` needs --trace")
    if arguments.command == "search":
        print(search_constants(experiments, arguments.generations, arguments.population))
    else:
        print_ablation(experiments, range(arguments.seeds))


if __name__ == "__main__":
    main()
