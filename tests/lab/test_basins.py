"""Initial strategies that vary by replica, and the share of replicas at each equilibrium."""

from itertools import product

import numpy as np
import pytest
from matplotlib.colors import to_rgb

import ftql
from ftql.reports.charts.base import build_figure
from ftql.reports.charts.basins import build_basin_charts
from ftql.reports.charts.roles import build_role_histories
from ftql.reports.style import COLORS
from ftql.sweeps.data import pool_seeds

COORDINATION = np.array([[[3, 0], [0, 1]], [[1, 0], [0, 1]]])
REPLICATOR = {"learner": "replicator", "quantizer": "none", "rounds": 3000}
SYMMETRIC_GAME = np.array([np.eye(2), np.eye(2)])


def test_grid_covers_each_profile_of_cell_centers_once():
    result = ftql.simulate(np.zeros((2, 2, 3)), init="grid", replicas=18, rounds=1)
    row_points = [(1, 5), (3, 3), (5, 1)]  # in sixths
    column_points = [(1, 1, 7), (1, 4, 4), (1, 7, 1), (4, 1, 4), (4, 4, 1), (7, 1, 1)]  # in ninths
    rows, columns = result.initial_strategies
    actual = zip(map(tuple, (6 * rows).round(9)), map(tuple, (9 * columns).round(9)), strict=True)
    assert sorted(actual) == sorted(product(row_points, column_points))


def test_tracked_replicas_represent_the_whole_grid():
    result = ftql.simulate("chicken", init="grid", replicas=2500, rounds=1)
    for snapshots in result.history.strategies:
        assert snapshots[:, 0, 0].mean() == pytest.approx(0.5, abs=0.03)


def test_random_strategies_are_uniform_on_the_simplex_and_shared_within_a_role():
    settings = {"game": "rock-paper-scissors", "init": "Random", "population": 2, "rounds": 1}
    first, second, third, _ = ftql.simulate(**settings, replicas=4000).initial_strategies
    np.testing.assert_array_equal(first, second)
    assert abs(np.corrcoef(first[:, 0], third[:, 0])[0, 1]) < 0.05
    np.testing.assert_allclose(first.sum(axis=1), 1)
    np.testing.assert_allclose((first > 0.5).mean(axis=0), (1 - 0.5) ** 2, atol=0.03)
    few_replicas = ftql.simulate(**settings, replicas=3).initial_strategies[0]
    np.testing.assert_array_equal(few_replicas, first[:3])


@pytest.mark.parametrize("learner", ["ftql", "exp3", "tsallis-inf", "replicator", "best-response"])
def test_learner_starts_from_its_replicas_strategy(learner):
    result = ftql.simulate("stag-hunt", learner=learner, init="random", replicas=20, rounds=1)
    first_snapshots = [snapshots[:, 0] for snapshots in result.history.strategies]
    np.testing.assert_allclose(first_snapshots, result.initial_strategies, atol=1e-6)


def test_symmetric_game_splits_along_the_antidiagonal(tmp_path):
    result = ftql.simulate(SYMMETRIC_GAME, **REPLICATOR, init="random", replicas=200, out=tmp_path)
    start_sums = sum(strategies[:, 0] for strategies in result.initial_strategies)
    assert result.basins == {"0,0": (start_sums > 1).mean(), "1,1": (start_sums < 1).mean()}
    assert "Basins" in str(result)
    loaded = ftql.Result.load(tmp_path)
    assert loaded.basins == result.basins
    assert ftql.simulate(**loaded.config | {"game": SYMMETRIC_GAME}).digest == result.digest


def test_map_shows_each_start_in_the_color_of_its_equilibrium():
    result = ftql.simulate(COORDINATION, **REPLICATOR, init="grid", replicas=110)
    figure = build_figure(build_basin_charts(result, build_role_histories(result)))
    image = figure.axes[0].images[0].get_array()
    is_largest_basin = (image == to_rgb(COLORS[0])).all(axis=2)  # [y, x]
    # The mixed equilibrium is at x = 1/2, y = 1/4, and both players gain above and right of it.
    assert is_largest_basin[3:, 5:].all()
    assert not is_largest_basin[:2, :5].any()
    x_indices, y_indices = ((10 * start[:, 0]).astype(int) for start in result.initial_strategies)
    ends_at_action_zero = result.stable & (result.strategies[0][:, 0] > 0.5)
    np.testing.assert_array_equal(is_largest_basin[y_indices, x_indices], ends_at_action_zero)
    assert (is_largest_basin != is_largest_basin.T).any()


def test_sweep_stores_and_pools_the_shares(tmp_path):
    vary = {"rounds": [100, 3000], "seed": [0, 1]}
    settings = {**REPLICATOR, "rounds": None, "init": "random", "replicas": 20}
    ftql.sweep(SYMMETRIC_GAME, vary, **settings, out=tmp_path)
    sweep = ftql.Sweep.load(tmp_path)
    shares = [
        ftql.simulate(SYMMETRIC_GAME, **settings | {"rounds": 3000}, seed=seed).basins["0,0"]
        for seed in vary["seed"]
    ]
    assert {"rounds": 3000, "seed": 1, "equilibrium": "0,0", "share": shares[1]} in list(
        sweep.basin_rows()
    )
    assert pool_seeds(sweep).cells[1].basins["0,0"] == pytest.approx(np.mean(shares))
    assert "At (0, 0)" in str(sweep)


def test_patterns_can_be_varied_in_a_comma_separated_list():
    sweep = ftql.sweep("stag-hunt", {"init": "random,grid"}, replicas=4, rounds=1)
    assert sweep.axes == {"init": ["random", "grid"]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"init": "grid", "replicas": 8}, "set `replicas` to 9 or more"),
        ({"init": "uniform"}, "or random or grid"),
    ],
)
def test_invalid_pattern_is_rejected(settings, message):
    with pytest.raises(ftql.InputError, match=message):
        ftql.simulate("rock-paper-scissors", **settings)
