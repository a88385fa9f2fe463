"""Curves over time: their values, bands, storage and figures."""

import csv

import numpy as np
import pytest
from scipy import stats

import ftql
from ftql.evaluation.curves import Curve, pool_curves
from ftql.reports.charts.time_selection import select_sweep_time_charts
from ftql_coordinator.metrics.checkpoint_plan import (
    MAX_RECORDED_VALUES,
    TOTALS_PER_CHECKPOINT,
    plan_checkpoints,
)
from helpers.reports import draw_chart, get_legend_labels

COLLIDING_DEVICES = {"devices": 3, "capacities": [0.9, 0.7, 0.5, 0.2], "collisions": True}


def simulate_channels(**settings):
    return ftql.simulate("channels", game_params=COLLIDING_DEVICES, measures=True, **settings)


@pytest.mark.parametrize("settings", [{}, {"batch": 7}, {"activity": 0.3}])
def test_each_point_equals_the_result_of_a_run_that_ends_there(settings):
    settings |= {"replicas": 150, "learner": "thompson"}  # more replicas than `history` tracks
    curves = simulate_channels(rounds=1000, **settings).curves
    round_count = 140  # a checkpoint, and the end of a frame
    short_run = simulate_channels(rounds=round_count, **settings)

    def get_mean(name):
        return curves[name].means[curves[name].rounds.index(round_count)]

    regret = round_count * (short_run.optimal_welfare - short_run.welfare)
    assert get_mean("regret") == pytest.approx(regret)
    assert get_mean("fairness") == pytest.approx(short_run.fairness)
    assert get_mean("payload_bits_down") == pytest.approx(short_run.wire.payload_bits_down / 150)
    external_regrets = (short_run.regrets * short_run.active_rounds).sum(axis=0)
    assert get_mean("external_regret") == pytest.approx(external_regrets.mean())


def test_curves_agree_with_the_final_measures():
    result = simulate_channels(rounds=1000, replicas=150)
    for name in ("played_nash_conv", "frequency_nash_conv"):
        assert result.curves[name].means[-1] == pytest.approx(getattr(result, name))
    for name in ("welfare", "efficiency", "collision_rate"):
        curve = result.curves[name]
        time_average = np.average(curve.means, weights=np.diff(curve.rounds, prepend=0))
        assert time_average == pytest.approx(getattr(result, name))


def test_band_is_students_interval_also_after_pooling():
    samples = np.random.default_rng(0).normal(size=(10, 3))
    halves = [{"regret": Curve.from_samples(np.arange(3), half)} for half in np.split(samples, 2)]
    expected = stats.t.interval(0.95, 9, samples.mean(axis=0), stats.sem(samples))
    assert np.allclose(pool_curves(halves)["regret"].compute_band(), expected)


@pytest.mark.parametrize("replica_count", [1, 1000, 100_000])
def test_records_stay_within_their_budget(replica_count):
    plan = plan_checkpoints(
        ftql.load_game("prisoners-dilemma"),
        range(1000, 10**7, 1000),
        round_count=10**9,
        batch_size=1,
        replica_count=replica_count,
        action_count=4,
    )
    assert plan.total_rounds[[0, -1]].tolist() == [0, 10**9]
    assert len(plan.total_rounds) * TOTALS_PER_CHECKPOINT * replica_count <= MAX_RECORDED_VALUES
    assert 2 * len(plan.evaluation_rounds) * 4 * replica_count <= MAX_RECORDED_VALUES


def test_run_stores_its_curves_and_their_rows(tmp_path):
    result = simulate_channels(rounds=30, replicas=4)
    result.save(tmp_path)
    assert ftql.Result.load(tmp_path).curves == dict(result.curves)
    with (tmp_path / "curves.csv").open() as file:
        *_, last_row = (row for row in csv.DictReader(file) if row["measure"] == "regret")
    assert (last_row["round"], last_row["replicas"]) == ("30", "4")
    assert float(last_row["low"]) < result.curves["regret"].means[-1] < float(last_row["high"])

    path = tmp_path / "curves.json"
    path.write_text(path.read_text().replace('"rounds":[1,', '"rounds":['))
    with pytest.raises(ftql.InputError, match=r"curves\.json is corrupt"):
        ftql.Result.load(tmp_path)


def test_sweep_keeps_and_overlays_the_curves_of_its_cells(tmp_path):
    settings = {"game_params": COLLIDING_DEVICES, "rounds": 60, "replicas": 5, "measures": True}
    vary = {"learner": ["exp3", "thompson"], "seed": [0, 1]}
    sweep = ftql.sweep("channels", vary, out=tmp_path, **settings)
    result = ftql.simulate("channels", learner="thompson", seed=1, **settings)
    assert sweep.cells[-1].curves == dict(result.curves)
    assert sweep.cells[-1].mean_regret == result.regrets.mean()
    assert ftql.Sweep.load(tmp_path) == sweep
    assert list(next(sweep.curve_rows()))[:4] == ["learner", "seed", "measure", "round"]

    charts = {chart.name: chart for chart in select_sweep_time_charts(sweep)}
    axes = draw_chart(charts["regret-rounds"])
    assert get_legend_labels(axes) == ["exp3", "thompson"]
    final_regrets = [cell.curves["regret"].means[-1] for cell in sweep.cells[2:]]
    assert axes.lines[1].get_ydata()[-1] == pytest.approx(np.mean(final_regrets))
    assert "means of 10 replicas" in charts["regret-rounds"].caption


@pytest.mark.parametrize("measures", [False, True])
def test_zero_sum_game_has_no_chart_of_welfare_regret(measures):
    payoffs = np.random.default_rng(0).random((3, 3))
    sweep = ftql.sweep(
        [payoffs, -payoffs], {"bits": [1, 2]}, rounds=50, replicas=3, measures=measures, jobs=1
    )
    charts = {chart.name: chart for chart in select_sweep_time_charts(sweep)}
    assert "regret-rounds" not in charts
    assert ("external-regret-rounds" in charts) == measures
    assert ("--measures" in charts["played-nash-conv-rounds"].caption) != measures
