"""Plans below one bit, their baselines, and plans and sweeps of changing networks."""

import shlex
from types import SimpleNamespace

import numpy as np
import pytest

import ftql
from ftql.config.experiment import resolve_experiment
from ftql.evaluation.sent_bits import compute_sent_bits
from ftql.plans.goal import Goal
from ftql.plans.search import build_plan
from ftql.plans.trials import TrialRunner
from ftql.reports.charts.base import build_figure
from ftql.reports.charts.nash_conv import build_nash_conv_charts
from helpers.cli import invoke_cli_json
from helpers.environments import CountingEnvironment
from helpers.paths import FIXTURES

NETWORK = {
    "game_params": {"devices": 2, "capacities": [0.9, 0.6, 0.1], "collisions": True},
    "noise": "bernoulli",
    "rounds": 1000,
    "replicas": 8,
}


@pytest.mark.parametrize(
    ("threshold", "min_bits", "expected_trials", "expected_answer"),
    [
        (0.001, None, [0.01, 0.001], 0.001),
        (0.004, None, [0.01, 0.001, 0.002, 0.005], 0.005),
        (0.015, None, [0.01, 0.1, 0.02], 0.02),
        (0.08, None, [0.01, 0.1, 0.02, 0.05], 0.1),
        (0.4, None, [0.01, 0.1, 1, 0.2, 0.5], 0.5),
        (3, None, [0.01, 0.1, 1, 2, 3], 3),
        (0.04, 0.03, [0.1, 0.03, 0.05], 0.05),
        (0.04, 2, [2], 2),
    ],
)
def test_search_order(threshold, min_bits, expected_trials, expected_answer):
    tried_widths = []

    class StepFunctionRunner(TrialRunner):
        def run_with_bits(self, bits):
            tried_widths.append(bits)
            return SimpleNamespace(bits=bits, value=float(bits >= threshold))

        def run_unquantized(self):
            return SimpleNamespace(bits=64, value=1.0)

    runner = StepFunctionRunner(resolve_experiment("stag-hunt", {}), "converged", None, None)
    goal = Goal("converged", 0.95)
    plan = build_plan(runner, goal, min_bits=min_bits, max_bits=4, has_command=False)
    assert (tried_widths, plan.bits) == (expected_trials, expected_answer)
    expected_widths = sorted(bits for bits in expected_trials if bits <= expected_answer)
    assert [width.bits for width in plan.widths] == expected_widths


@pytest.mark.parametrize(
    "settings",
    [{"learner": "exp3"}, {"learner": "ftql,exp3"}, {"feedback": "vector"}, {"batch": 2}],
)
def test_search_starts_at_one_bit_without_windows(settings):
    plan = ftql.plan("stag-hunt", rounds=20, replicas=2, max_bits=1, **settings)
    assert (plan.min_bits, [width.bits for width in plan.widths]) == (1, [1])


def test_baselines_are_the_learners_on_acknowledgements():
    plan = ftql.plan("channels", metric="efficiency", target=0.7, loss=0.1, **NETWORK)
    assert plan.bits < 1
    assert list(plan.baselines) == ["ftql", "thompson", "kl-ucb"]
    for learner, trial in plan.baselines.items():
        result = ftql.simulate("channels", learner=learner, loss=0.1, **NETWORK)
        assert (trial.digest, trial.value) == (result.digest, result.efficiency)
        assert (trial.bits_per_round, trial.messages_per_round) == (1, 1)
    (axes,) = plan.plot().axes
    assert axes.get_xscale() == "log"
    plotted_points = [container[0].get_xydata().tolist() for container in axes.containers]
    assert plotted_points[1:4] == [[[1, trial.value]] for trial in plan.baselines.values()]


def test_learner_is_the_limit_if_exact_acknowledgements_miss_the_target():
    plan = ftql.plan("channels", metric="efficiency", target=1, **NETWORK)
    assert (plan.limited_by, plan.widths[-1].bits) == ("learner", 1)


@pytest.mark.parametrize("game", ["channels", "trace"])
def test_plan_and_sweep_agree_under_activity_and_events(game, tmp_path):
    settings = NETWORK | {"activity": [1, 0.5], "events": ["300:leave=0", "400:join=0"]}
    if game == "trace":
        path = tmp_path / "survey.csv"
        path.write_text("round,a,b,c\n0,0.9,0.6,0.1\n500,0.1,0.6,0.9\n")
        settings["game_params"] = {"file": str(path), "devices": 2}
    else:
        settings["events"].append("500:capacities=0.1,0.6,0.9")
    plan = ftql.plan(game, metric="efficiency", target=0.7, **settings)
    assert 0 < plan.chosen_width.bits_per_round <= plan.bits
    sweep = ftql.sweep(game, {"bits": [width.bits for width in plan.widths]}, **settings)
    assert [cell.digest for cell in sweep.cells] == [width.digest for width in plan.widths]
    printed = invoke_cli_json("simulate", *shlex.split(plan.command)[2:])
    assert printed["digest"] == plan.chosen_width.digest


def test_plan_steps_an_environment_once_a_round_in_each_trial(tmp_path):
    log_path = tmp_path / "calls.txt"
    settings = {"game_params": {"log": str(log_path)}, "rounds": 200, "replicas": 1}
    plan = ftql.plan(CountingEnvironment, metric="welfare", target=0, **settings)
    assert plan.bits == 0.001
    assert log_path.read_text().split() == 2 * ["reset", *map(str, range(200))]  # 0.01, then 0.001


def test_run_chart_has_the_bits_that_windows_spent():
    # A `fixed` player has one action a window, so one bit. With a budget of 16 bits there are 10
    # windows, and window n ends at n + floor(1,590 × (n / 10)³): the fifth at round 203,
    # and the sixth at 349.
    settings = {"learner": "fixed", "learner_params": {"action": 0}}
    run = ftql.simulate("stag-hunt", bits=0.01, rounds=1600, **settings)
    assert compute_sent_bits(run, [0, 270, 1600]).tolist() == [0, 2 * 5, 2 * 10]
    (axes,) = build_figure(build_nash_conv_charts(run)[1:]).axes
    assert np.interp(270, run.history.rounds, axes.lines[0].get_xdata()) == 2 * 5


def test_run_without_curves_sent_at_a_constant_rate():
    run = ftql.Result.load(FIXTURES / "networked-run-v1")
    assert compute_sent_bits(run, 6) == 6 * (2 + 8)
