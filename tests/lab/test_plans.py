"""The search for the fewest bits: its metrics, its diagnoses and its stored form."""

import numpy as np
import pytest
from msgspec import structs

import ftql
from ftql.evaluation.equilibrium import EquilibriumEvaluator
from ftql.evaluation.result import StrategyHistory
from ftql.plans.trials import find_median_settling_round
from ftql.sweeps.intervals import compute_mean_interval
from helpers.cli import invoke_cli, invoke_cli_json
from helpers.paths import FIXTURES

SHORT_RUN = {"replicas": 40, "rounds": 2_000}
NASH_CONV_METRICS = ["played_nash_conv", "frequency_nash_conv"]


def test_default_plan_for_the_dilemma():
    printed = invoke_cli_json("plan", "prisoners-dilemma")
    assert (printed["metric"], printed["target"]) == ("converged", 0.95)
    assert printed["bits"] < 0.1
    assert (printed["min_bits"], printed["bits_guaranteed"], printed["baselines"]) == (0.001, 5, {})
    assert printed["widths"][0]["replicas"] == 200


def test_answer_is_the_first_width_whose_simulation_meets_the_target():
    settings = {"quantizer": "nearest", "noise": "uniform:0.1", "seed": 3, **SHORT_RUN}
    plan = ftql.plan("prisoners-dilemma", target=0.9, **settings)
    assert plan.bits > 1
    results = [
        ftql.simulate("prisoners-dilemma", bits=bits, **settings)
        for bits in range(1, plan.bits + 1)
    ]
    assert [width.digest for width in plan.widths] == [result.digest for result in results]
    assert [result.converged >= 0.9 for result in results] == [False] * (plan.bits - 1) + [True]


@pytest.mark.parametrize(("feedback", "bits_per_round"), [("bandit", 1), ("vector", 2)])
def test_bit_counts_match_the_traffic(feedback, bits_per_round):
    width = ftql.plan("prisoners-dilemma", feedback=feedback, min_bits=1, **SHORT_RUN).chosen_width
    assert width.bits_per_round == bits_per_round
    assert width.median_bits == width.median_rounds * 2 * bits_per_round > 0


@pytest.mark.parametrize("metric", NASH_CONV_METRICS)
def test_nash_conv_metric_finds_the_width_that_separates_payoffs(metric):
    # On the range 0 to 16, nearest rounding maps payoffs of 0 and 1 to one level up to 3 bits
    # (spacing 16/7), so play stays uniform. At 4 bits (spacing 16/15) it separates them.
    game = [[[0, 0], [1, 1]], [[0, 1], [0, 1]]]
    settings = {"quantizer": "nearest", "range": (0, 16), "feedback": "vector", **SHORT_RUN}
    plan = ftql.plan(game, metric=metric, target=0.5, **settings)
    assert plan.bits == 4
    assert [width.value for width in plan.widths[:3]] == pytest.approx([1, 1, 1], abs=0.05)
    assert plan.chosen_width.value == getattr(ftql.simulate(game, bits=4, **settings), metric)
    for width in plan.widths:
        assert np.mean(width.value_interval) == pytest.approx(width.value)


def test_game_with_only_a_mixed_equilibrium_has_an_answer():
    printed = invoke_cli_json("plan", "matching-pennies", "--metric", "frequency-nash-conv")
    assert printed["metric"] == "frequency_nash_conv"
    assert printed["target"] == 0.1  # 5% of the range, which is 2
    chosen = printed["widths"][-1]
    assert chosen["bits"] == printed["bits"]
    assert chosen["value"] <= 0.1
    assert chosen["converged"] == 0


def test_converged_in_a_game_without_pure_equilibrium_simulates_nothing():
    arguments = ("plan", "matching-pennies", "--rounds", 10**9)
    printed = invoke_cli_json(*arguments)
    assert (printed["bits"], printed["widths"], printed["command"]) == (None, [], None)
    assert printed["limited_by"] == "game"
    assert "--metric frequency_nash_conv" in " ".join(invoke_cli(*arguments).stdout.split())


@pytest.mark.parametrize(
    ("settings", "limited_by", "evidence", "width_count"),
    [
        ({"rounds": 1}, "learner", "even on 64-bit floats, converged is", 8),
        ({"loss": 0.9999}, "link", "on a perfect link, converged is", 8),
        ({"flip": 0.5, "max_bits": 3}, "link", "on a perfect link, converged is", 3),
        ({"message_interval": 2000, "max_bits": 1}, "link", "lower `message_interval`", 1),
        ({"quantizer": "nearest", "max_bits": 1}, "quantizer", "raise `max_bits`", 1),
        (
            {"quantizer": "nearest", "max_bits": 1, "loss": 0.9999},
            "link",
            "on a perfect link with 64-bit floats",
            1,
        ),
        (
            {"metric": "played_nash_conv", "learner": "fixed", "learner_params": {"action": 0}},
            "learner",
            "played_nash_conv is 4 ",  # against a cooperator, each player can gain 5 − 3
            8,
        ),
        ({"game": np.zeros((2, 2, 2)), "max_bits": 2}, "game", "no equilibrium is strict", 2),
    ],
)
def test_missed_target_is_attributed(settings, limited_by, evidence, width_count):
    plan = ftql.plan(**{"game": "prisoners-dilemma", "min_bits": 1} | SHORT_RUN | settings)
    assert (plan.bits, plan.limited_by, plan.command) == (None, limited_by, None)
    assert evidence in plan.reason
    assert (len(plan.widths), plan.floats.bits) == (width_count, 64)


@pytest.mark.parametrize(("target", "is_uncertain"), [(0.9, False), (0.95, True), (1, False)])
def test_answer_is_uncertain_if_wilson_interval_contains_target(target, is_uncertain):
    always_defect = {"learner": "fixed", "learner_params": {"action": 1}}
    plan = ftql.plan("prisoners-dilemma", target=target, **always_defect, **SHORT_RUN)
    # For n successes in n trials, the interval is from n / (n + z²), here 0.912, to 1.
    assert plan.widths[0].value_interval == pytest.approx((40 / (40 + 1.959964**2), 1))
    assert plan.is_uncertain is is_uncertain


def test_interval_of_a_mean_uses_students_t():
    # The standard error is 1/√3, and the 97.5% quantile for 2 degrees of freedom is 4.303.
    interval = compute_mean_interval(np.array([4.0, 5.0, 6.0]))
    assert interval == pytest.approx((5 - 2.484, 5 + 2.484), abs=1e-3)
    assert compute_mean_interval(np.array([4.0])) is None


@pytest.mark.parametrize(
    ("defection_by_replica", "expected_round"),
    [
        ([[0, 1, 1, 1], [0, 1, 0, 1], [0, 0, 1, 1]], 20),
        ([[0, 1, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0]], 30),
        ([[0, 1, 1, 1], [0, 1, 1, 0], [0, 0, 0, 0]], None),
    ],
)
def test_median_round_counts_only_lasting_stability(defection_by_replica, expected_round):
    evaluator = EquilibriumEvaluator(ftql.load_game("prisoners-dilemma"))
    defection = np.array(defection_by_replica, float)
    strategies = np.stack([1 - defection, defection], axis=2)
    history = StrategyHistory(np.array([0, 10, 20, 30]), [strategies, strategies])
    assert find_median_settling_round(evaluator, history) == expected_round


def test_game_object_has_no_command():
    plan = ftql.plan(ftql.load_game("prisoners-dilemma").table, **SHORT_RUN)
    assert plan.bits is not None
    assert plan.command is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": 95}, "`target` must be .*above 0 and up to 1"),
        ({"target": float("nan")}, "`target`"),
        ({"target": True}, "`target`"),
        ({"metric": "played_nash_conv", "target": -1}, "`target` must be a non-negative"),
        ({"metric": "regret"}, "`metric` must be .*played_nash_conv"),
        ({"max_bits": 0}, "1 to 32"),
        ({"max_bits": 33}, "1 to 32"),
        ({"min_bits": 0}, "`min_bits` must be a fraction from 0.001"),
        ({"min_bits": 1.5}, "`min_bits` must be"),
        ({"min_bits": 3, "max_bits": 2}, "`min_bits` must be .* up to 2"),
        ({"min_bits": 0.1, "learner": "exp3"}, "exp3 with these settings needs each round's"),
        ({"bits": 2}, "remove `bits`"),
        ({"quantizer": "none"}, "another quantizer"),
        ({"trace": True}, "does not accept `trace`"),
        ({"jobs": -1}, "`jobs`"),
    ],
)
def test_invalid_option_is_rejected(settings, message):
    with pytest.raises(ftql.InputError, match=message):
        ftql.plan("matching-pennies", **settings)


def test_version_1_plan_opens_and_round_trips(tmp_path):
    plan = ftql.Plan.load(FIXTURES / "plan-v1")
    assert (plan.metric, plan.bits) == ("converged", 2)
    assert [(row["bits"], row["value"]) for row in plan.rows()] == [(1, 0.1), (2, 1), (64, 1)]
    plan.save(tmp_path)
    assert ftql.Plan.load(tmp_path) == plan
    assert (tmp_path / "widths.csv").read_text().startswith("bits,converged,converged_low,")


def test_single_replica_plan_round_trips_without_an_interval(tmp_path):
    plan = ftql.plan("prisoners-dilemma", metric="played_nash_conv", replicas=1, out=tmp_path)
    assert plan.chosen_width.value_interval is None
    assert plan.is_uncertain
    assert ftql.Plan.load(tmp_path) == plan


def test_used_directory_is_rejected_before_simulating(tmp_path):
    ftql.Plan.load(FIXTURES / "plan-v1").save(tmp_path)
    with pytest.raises(ftql.InputError, match="already holds"):
        ftql.plan("prisoners-dilemma", rounds=10**9, out=tmp_path)


def test_stored_plan_holds_fractional_widths(tmp_path):
    plan = ftql.Plan.load(FIXTURES / "plan-v1")
    widths = [structs.replace(plan.widths[1], bits=0.1), *plan.widths]
    structs.replace(plan, bits=0.1, widths=widths).save(tmp_path)
    assert ftql.Plan.load(tmp_path).chosen_width == widths[0]


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ('"bits":2,"bits_guaranteed"', '"bits":3,"bits_guaranteed"'),
        ('"widths":[', '"widths":[3,'),
        ('"reason":null', '"reason":"unknown"'),
        ('"converged"', '"other"'),
    ],
)
def test_corrupt_plan_is_rejected(tmp_path, original, replacement):
    text = (FIXTURES / "plan-v1" / "plan.json").read_text()
    (tmp_path / "plan.json").write_text(text.replace(original, replacement))
    with pytest.raises(ftql.InputError, match="corrupt"):
        ftql.Plan.load(tmp_path)
