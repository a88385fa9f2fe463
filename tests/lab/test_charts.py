"""The data that charts draw."""

import dataclasses

import matplotlib
import numpy as np
import pytest
from msgspec import structs

import ftql
from ftql.reports.charts.base import build_figure
from ftql.reports.charts.time_curves import CURVE_SPECS
from ftql.reports.style import render_figure
from helpers.reports import (
    draw_chart,
    get_charts,
    get_legend_labels,
    get_vertical_lines,
    make_sweep,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def coordination_run():
    return ftql.simulate("coordination", replicas=30, rounds=1000)


def assert_lines_are_visible(axes):
    """Check that the axes' limits contain every point that is plotted in data coordinates."""
    axes.get_xlim()  # applies pending autoscaling
    for line in axes.lines:
        if line.get_transform() is axes.transData and len(line.get_xydata()):
            points = axes.transAxes.inverted().transform(
                axes.transData.transform(line.get_xydata())
            )
            assert ((points >= -1e-9) & (points <= 1 + 1e-9)).all()


def test_replicas_at_different_equilibria_are_not_averaged(coordination_run):
    axes = coordination_run.plot().axes[0]
    final_probabilities = [line.get_ydata()[-1] for line in axes.lines]
    assert final_probabilities[0] > 0.9
    assert final_probabilities[1] < 0.1
    final_actions = coordination_run.strategies[0].argmax(axis=1)[coordination_run.stable]
    expected = [f"({count})" for count in sorted(np.bincount(final_actions), reverse=True)]
    assert [label.split()[-1] for label in get_legend_labels(axes)[:2]] == expected


def test_cycling_run_plots_replica_0_instead_of_the_median():
    run = ftql.simulate("matching-pennies", replicas=9, rounds=300)
    line = run.plot().axes[0].lines[0]
    assert line.get_ydata() == pytest.approx(run.history.strategies[0][0, :, 0])


def test_nash_conv_scale_is_logarithmic_and_shows_zeros(coordination_run):
    values = [1, 1e-2, 1e-4, 1e-300, 0]
    nash_conv = np.resize(values, (1, len(coordination_run.history.rounds)))
    history = dataclasses.replace(coordination_run.history, nash_conv_source=nash_conv)
    axes = draw_chart(
        get_charts(structs.replace(coordination_run, history=history))["nashconv-bits"]
    )
    heights = axes.transData.transform([(1, value) for value in values])[:, 1]
    assert heights[0] - heights[1] == pytest.approx(heights[1] - heights[2])
    assert axes.bbox.y0 < heights[4] < heights[2] < heights[0] < axes.bbox.y1
    assert axes.get_yticks()[0] == 0
    assert axes.lines[0].get_xdata()[-1] == 2 * 1000  # two players, one bit per round


@pytest.mark.parametrize(
    ("payoffs", "expected"),
    [
        # Row is indifferent when 3y = 2(1 − y), and column when 2x = 3(1 − x).
        ([[[3, 0], [0, 2]], [[2, 0], [0, 3]]], [[0, 0], [0.6, 0.4], [1, 1]]),
        ([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]], [[0.5, 0.5]]),
    ],
)
def test_phase_portrait_marks_the_equilibria(payoffs, expected):
    axes = draw_chart(get_charts(ftql.simulate(payoffs, rounds=5))["phase"])
    points = sorted(axes.lines[-1].get_xydata().tolist())
    assert np.array(points) == pytest.approx(np.array(expected))


def test_channel_charts_show_loads_fairness_and_framing():
    run = ftql.simulate(
        "channels",
        game_params={"devices": 3, "capacities": [2, 1]},
        learner="fixed",
        init=[[1, 0], [1, 0], [0, 1]],
        rounds=8,
    )
    charts = get_charts(run)
    assert draw_chart(charts["loads"]).patches[0].get_data().values[::2] == pytest.approx([2, 1])
    assert get_legend_labels(draw_chart(charts["fairness"]))[0] == "Jain's index 1.000"
    payload, _, framing, _ = (bar.get_width() for bar in draw_chart(charts["traffic"]).patches)
    assert payload == 3  # 3 devices × 8 rounds × 1 bit
    assert payload + framing == run.wire.stream_bytes_down


@pytest.mark.parametrize(
    ("game", "settings", "expected_names"),
    [
        (np.ones((2, 1, 2)), {"rounds": 1}, "strategy-0 strategy-1"),
        (np.zeros((2, 2, 2)), {"replicas": 3}, "strategy-0 strategy-1 phase"),
        (np.array([[1e-60, 2e-60, 0]]), {}, "strategy-0 simplex-0 frequencies-0"),
        ("stag-hunt", {"population": 5, "replicas": 2}, "players strategy-0 strategy-1 phase"),
        (
            "channels",
            {"game_params": {"devices": 1000, "channels": 4}},
            "loads fairness players strategy-0 strategy-1",
        ),
        (
            "channels",
            {"game_params": {"devices": 2, "channels": 1, "collisions": True}},
            "loads fairness strategy-0 strategy-1",
        ),
        ("random", {"game_params": {"actions": [100, 100]}}, "strategy-0 strategy-1"),
    ],
)
@pytest.mark.slow
def test_extreme_run_gets_its_charts_with_all_data_visible(game, settings, expected_names):
    charts = get_charts(ftql.simulate(game, **{"rounds": 20} | settings))
    curve_names = {f"{name.replace('_', '-')}-rounds" for name in CURVE_SPECS}
    assert {"welfare-rounds", "payload-bits-down-rounds"} <= charts.keys()
    other_names = [name for name in charts if name not in curve_names]
    assert other_names == [*expected_names.split(), "nashconv-rounds", "nashconv-bits", "traffic"]
    figure = build_figure(list(charts.values()))
    for axes in figure.axes:
        assert_lines_are_visible(axes)
    assert len(render_figure(figure, "svg")) < 1_000_000


def test_success_is_plotted_against_sorted_bits_with_the_threshold():
    sweep = make_sweep({"loss": [0, 0.5], "bits": [4, 1, 2]}, [1, 0.2, 1, 1, 0, 0.5])
    curves, heatmap = (axes for axes in sweep.plot().axes if axes.get_xlabel())
    assert curves.lines[1].get_xydata().tolist() == [[1, 0], [2, 0.5], [4, 1]]
    assert get_legend_labels(curves) == ["loss = 0", "loss = 0.5"]
    assert get_vertical_lines(curves) == [3]
    assert heatmap.collections[0].get_array().tolist() == [[0.2, 1, 1], [0, 0.5, 1]]
    assert {segment[0, 0] for segment in heatmap.collections[1].get_segments()} == {1.5}


def test_pooled_seeds_get_a_wilson_interval():
    axes = {"seed": list(range(100)), "learner": ["_a", "$b^$"]}
    (plot,) = make_sweep(axes, [0, 1, 1, 1] * 50, replica_count=1).plot().axes
    assert plot.lines[0].get_ydata().tolist() == [0.5, 1]
    whisker = plot.collections[0].get_segments()[0][:, 1]
    assert whisker == pytest.approx([0.4038, 0.5962], abs=1e-4)  # 50 of 100


def test_third_axis_gets_a_heatmap_per_value_and_a_marginal_curve():
    # The cell at indices (i, j, k) has the fraction (4i + 2j + k) / 10.
    sweep = make_sweep({"a": [0, 1], "b": [0, 1], "c": [0, 1]}, np.arange(8) / 10)
    charts = get_charts(sweep)
    heatmap = draw_chart(charts["heatmap-1"]).collections[0].get_array()
    assert heatmap.tolist() == [[0.1, 0.5], [0.3, 0.7]]
    assert draw_chart(charts["success-axis-2"]).lines[0].get_ydata() == pytest.approx([0.3, 0.4])


@pytest.mark.parametrize(
    ("axes", "expected_names"),
    [
        ({"bits": [2]}, "success nashconv-played nashconv payoff"),
        ({"seed": list(range(500))}, "success nashconv-played nashconv payoff"),
        (
            {"bits": [[1, 4], 2], "$x^$": [True, "_b"]},
            "success heatmap nashconv-played nashconv payoff",
        ),
        (
            {"bits": list(range(1, 33)), "n": list(range(40))},
            "heatmap success-axis-0 success-axis-1",
        ),
        (
            {"a": [0, 1e-9, 1e-3, 1], "b": [-1, 2], "c": ["x", "y"]},
            "heatmap-0 heatmap-1 success-axis-0 success-axis-1 success-axis-2",
        ),
        (
            {name: [1, 2, 3] for name in "abcd"},
            "success-axis-0 success-axis-1 success-axis-2 success-axis-3",
        ),
    ],
)
@pytest.mark.slow
def test_any_sweep_gets_its_charts_with_all_data_visible(axes, expected_names):
    cell_count = np.prod([len(values) for values in axes.values()])
    fractions = np.random.default_rng(0).integers(1, 11, cell_count) / 10
    charts = get_charts(make_sweep(axes, fractions, bits_guaranteed=None))
    assert list(charts) == expected_names.split()
    figure = build_figure(list(charts.values()))
    figure.draw_without_rendering()
    for chart_axes in figure.axes:
        assert_lines_are_visible(chart_axes)


@pytest.mark.parametrize(("metric", "target"), [("converged", 0.8), ("played_nash_conv", 0.5)])
def test_plan_chart_shows_metric_target_and_threshold(metric, target):
    settings = {"quantizer": "nearest", "rounds": 1000, "replicas": 40}
    plan = ftql.plan("prisoners-dilemma", metric=metric, target=target, **settings)
    (axes,) = plan.plot().axes
    assert axes.lines[0].get_ydata()[0] == target
    assert plan.bits_guaranteed in get_vertical_lines(axes)
    points, _, (whiskers,) = axes.containers[0]
    assert points.get_xydata().tolist() == [[width.bits, width.value] for width in plan.widths]
    assert whiskers.get_segments()[0][:, 1] == pytest.approx(plan.widths[0].value_interval)
    assert_lines_are_visible(axes)


def test_plot_ignores_and_preserves_the_users_rc_params(coordination_run):
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        expected = dict(matplotlib.rcParams.copy().items())
        figure = coordination_run.plot()
        assert figure._repr_png_().startswith(b"\x89PNG")
        assert figure.axes[0].xaxis.label.get_fontsize() == 8
        assert dict(matplotlib.rcParams.copy().items()) == expected
