"""Welfare, efficiency, fairness and recovery, on runs whose values follow from hand arithmetic."""

import numpy as np
import pytest

import ftql
from helpers.cli import invoke_cli, invoke_cli_json

DILEMMA = np.array([[[3, 0], [5, 1]], [[3, 5], [0, 1]]])
TWO_CHANNELS = {"devices": 2, "capacities": [1, 0.5], "collisions": True}


class SwitchingLearner:
    """Plays action 0 for `switch_round` rounds, and then action 1."""

    def __init__(self, actions, switch_round):
        self.remaining_rounds = switch_round

    def strategy(self):
        return [1, 0] if self.remaining_rounds > 0 else [0, 1]

    def update(self, action, payoff):
        self.remaining_rounds -= 1


class ConstantEnvironment:
    actions = (2, 2)
    bounds = (0, 4)

    def reset(self, rng):
        pass

    def step(self, round_index, actions):
        return [1, 3]


def simulate_fixed(game, init, **settings):
    return ftql.simulate(game, learner="fixed", init=init, **({"rounds": 100} | settings))


def test_fixed_assignment_has_the_expected_measures():
    game_params = {"devices": 2, "capacities": [3, 1, 5], "collisions": True}
    result = simulate_fixed("channels", [[1, 0, 0], [0, 1, 0]], game_params=game_params)
    assert (result.welfare, result.optimal_welfare, result.efficiency) == (4, 8, 0.5)
    assert result.random_welfare == pytest.approx(2 * 3 * 2 / 3)
    assert result.fairness == pytest.approx(4**2 / (2 * (9 + 1)))
    assert (result.collision_rate, result.recoveries) == (0, None)
    assert not result.optimal_welfare_is_bound


@pytest.mark.parametrize("shift", [-2, 100])
def test_negative_or_shifted_payoffs_have_no_ratios(shift):
    result = simulate_fixed(DILEMMA + shift, [[0, 1]])
    assert (result.welfare, result.optimal_welfare) == (2 + 2 * shift, 6 + 2 * shift)
    assert (result.efficiency, result.fairness) == (None, None)
    assert result.curves["regret"].means[-1] == 4 * 100


def test_population_multiplies_the_optimum():
    result = simulate_fixed(DILEMMA, [[0, 1]], population=5)
    assert (result.welfare, result.optimal_welfare) == (10, 30)


def test_environment_has_welfare_but_no_optimum():
    result = ftql.simulate(ConstantEnvironment, rounds=20)
    assert (result.welfare, result.fairness) == (4, pytest.approx(0.8))
    assert (result.optimal_welfare, result.random_welfare, result.efficiency) == (None, None, None)
    assert set(result.curves) == {"welfare", "fairness", "payload_bits_down"}


def test_summary_labels_an_upper_bound():
    gains = ",".join(str(1 + device / 10) for device in range(12))
    arguments = ("simulate", "channels", "-g", "devices=12", "-g", f"gains={gains}", "--rounds", 50)
    assert "the optimum is at most 6," in invoke_cli(*arguments).stdout  # 2.1 + 2.0 + 1.9
    assert invoke_cli_json(*arguments)["optimal_welfare_is_bound"]


def test_optimum_follows_events_and_absences():
    result = simulate_fixed(
        "channels",
        [[1, 0], [0, 1]],
        game_params=TWO_CHANNELS,
        events=["20:capacities=2,1", "60:leave=0"],
    )
    assert result.welfare == pytest.approx(0.2 * 1.5 + 0.4 * 3 + 0.4 * 1)
    assert result.optimal_welfare == pytest.approx(0.2 * 1.5 + 0.4 * 3 + 0.4 * 2)
    recoveries = [(recovery.round, recovery.recovery_rounds) for recovery in result.recoveries]
    assert recoveries == [(20, 0), (60, None)]


def test_optimum_follows_a_trace(tmp_path):
    path = tmp_path / "trace.csv"
    path.write_text("round,channel,value\n0,a,0.8\n0,b,0.2\n25,a,0.1\n50,b,0.6\n")
    result = simulate_fixed("trace", [[1, 0]], game_params={"file": str(path), "devices": 1})
    assert result.welfare == pytest.approx(0.25 * 0.8 + 0.75 * 0.1)
    assert result.optimal_welfare == pytest.approx(0.25 * 0.8 + 0.25 * 0.2 + 0.5 * 0.6)
    assert result.random_welfare == pytest.approx(0.25 * 0.5 + 0.25 * 0.15 + 0.5 * 0.35)


def test_random_choice_earns_the_baseline_under_activity():
    result = ftql.simulate(
        "channels",
        game_params={**TWO_CHANNELS, "devices": 3},
        learner="fixed",
        activity=0.4,
        rounds=40_000,
    )
    assert result.random_welfare == pytest.approx(3 * 0.4 * 0.75 * 0.8**2)
    # Two devices share the worse channel: 0.4 + 0.5 × 2 × 0.4 × 0.6; or the better: 0.48 + 0.2.
    assert result.optimal_welfare == pytest.approx(0.68)
    assert result.welfare == pytest.approx(result.random_welfare, rel=0.02)


@pytest.mark.parametrize("delay", [100, 300])
def test_recovery_is_resolved_late_in_a_long_run(delay):
    result = ftql.simulate(
        "channels",
        game_params={"devices": 1, "capacities": [1, 0.1]},
        learner=SwitchingLearner,
        learner_params={"switch_round": 30_000 + delay},
        events=["30000:capacities=0.1,1"],
        rounds=33_000,
    )
    (recovery,) = result.recoveries
    assert delay <= recovery.recovery_rounds <= 1.22 * delay


def test_idle_rounds_do_not_delay_a_recovery():
    result = simulate_fixed(
        "channels",
        [[1, 0], [0, 1]],
        game_params={**TWO_CHANNELS, "capacities": [1, 1]},
        activity=0.05,
        rounds=5000,
        events=["1000:capacities=2,2", "3000:capacities=3,3"],
    )
    assert [recovery.recovery_rounds for recovery in result.recoveries] == [0, 0]


def test_events_within_one_frame_have_no_recoveries():
    events = ["41:capacities=2,1", "43:capacities=3,1"]
    result = simulate_fixed(
        "channels", [[1, 0], [0, 1]], game_params=TWO_CHANNELS, events=events, batch=10
    )
    assert (result.efficiency, result.recoveries) == (pytest.approx(1), None)


def test_plan_finds_the_bits_for_an_efficiency():
    # One nearest-level bit rounds both capacities to 1, and two bits separate them.
    plan = ftql.plan(
        "channels",
        game_params={"devices": 1, "capacities": [0.6, 1]},
        metric="efficiency",
        learner="thompson",
        quantizer="nearest",
        range=(0, 1),
        rounds=1000,
        replicas=20,
    )
    assert (plan.bits, plan.target) == (2, 0.95)
    low, high = plan.chosen_width.value_interval
    assert (low + high) / 2 == pytest.approx(plan.chosen_width.value)


def test_plan_refuses_an_undefined_efficiency():
    arguments = ("plan", "matching-pennies", "--metric", "efficiency", "--rounds", 10)
    assert "--metric welfare" in invoke_cli(*arguments, expect=2).stderr


def test_studies_of_an_environment_report_welfare(tmp_path):
    with pytest.raises(ftql.InputError, match="metric=welfare"):
        ftql.plan(ConstantEnvironment)
    plan = ftql.plan(ConstantEnvironment, metric="welfare", target=4, rounds=5, replicas=2)
    assert plan.bits == 0.001  # constant rewards reach the target on the smallest budget
    assert (plan.chosen_width.value, plan.chosen_width.converged) == (4, None)

    sweep = ftql.sweep(ConstantEnvironment, {"bits": [1, 2], "seed": [0, 1]}, rounds=5)
    assert {(cell.welfare, cell.converged) for cell in sweep.cells} == {(4, None)}
    assert "Welfare ranged from 4" in ftql.report(sweep, out=tmp_path).read_text()
