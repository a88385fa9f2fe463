"""The path of frequencies in the simplex, and the orbits of the replicator dynamics."""

import math

import numpy as np
import pytest

import ftql
from ftql.reports.charts.roles import build_role_histories
from ftql.reports.charts.simplex import SIMPLEX_VERTICES, find_orbit_center
from helpers.reports import draw_chart, get_charts

SHAPLEY_SETTINGS = {"learner": "fictitious-play", "quantizer": "none", "init": "1,0,0;0,1,0"}


@pytest.mark.parametrize("settings", [{}, {"batch": 7}, {"replicas": 40}], ids=str)
def test_recorded_counts_equal_those_of_the_trace(settings, tmp_path):
    ftql.simulate("rock-paper-scissors", rounds=500, trace=True, out=tmp_path, **settings)
    result = ftql.Result.load(tmp_path)
    one_hot_actions = np.eye(3)[result.actions].reshape(500, 6)
    expected_counts = one_hot_actions.cumsum(axis=0)[result.history.count_rounds - 1]
    assert result.history.count_rounds[-1] == 500
    np.testing.assert_array_equal(result.history.action_counts, expected_counts)


def test_frequencies_in_shapleys_game_circle_the_equilibrium_inside_the_simplex():
    result = ftql.simulate("shapley", rounds=10_000, **SHAPLEY_SETTINGS)
    path = build_role_histories(result)[0].frequency_path
    offsets = (path.frequencies - 1 / 3) @ SIMPLEX_VERTICES
    angles = np.unwrap(np.arctan2(offsets[:, 1], offsets[:, 0]))
    is_late = path.rounds > 100
    assert abs(angles[-1] - angles[0]) > 2 * math.tau  # two full turns
    assert path.frequencies[is_late].min() > 0.1
    assert np.linalg.norm(offsets[is_late], axis=1).min() > 0.1
    (segments,) = draw_chart(get_charts(result)["frequencies-0"]).collections
    assert len(segments.get_segments()) == len(path.rounds) - 1


def test_orbit_center_is_the_equilibrium_of_weighted_rock_paper_scissors():
    # Against (1/2, 1/3, 1/6), the rows earn -1/3 + 2/6, 1/2 - 3/6 and -2/2 + 3/3.
    row_payoffs = np.array([[0, -1, 2], [1, 0, -3], [-2, 3, 0]])
    center = find_orbit_center([row_payoffs.tolist(), row_payoffs.T.tolist()])
    assert center == pytest.approx([1 / 2, 1 / 3, 1 / 6])


@pytest.mark.parametrize(
    ("game", "has_orbits"), [("rock-paper-scissors", True), ("shapley", False)]
)
def test_only_rock_paper_scissors_gets_closed_orbits(game, has_orbits):
    result = ftql.simulate(game, learner="replicator", quantizer="none", rounds=50)
    chart = get_charts(result)["simplex-0"]
    assert ("spirals outwards" in chart.caption) == has_orbits
    contours = [artist for artist in draw_chart(chart).collections if hasattr(artist, "levels")]
    orbits = [path.vertices for contour in contours for path in contour.get_paths()]
    assert len(orbits) == (4 if has_orbits else 0)
    for vertices in orbits:
        assert vertices[0] == pytest.approx(vertices[-1])
