"""Games without a table: against hand arithmetic, and against their own tables."""

import pickle
from math import log

import numpy as np
import pytest

from ftql_games.errors import GameError
from ftql_games.load import load_game
from ftql_games.polymatrix import PolymatrixGame
from ftql_games.table import TableGame
from ftql_games.tabulate import tabulate_game
from ftql_games.wireless.channels import ChannelGame
from ftql_games.wireless.power import PowerControlGame

# Journals and sweeps store these.
FINGERPRINTS = {
    "chicken": "9fc3ddfc1a7ac10a33fe4c285e40d131",
    "channels": "c2f975a697430415c10ed339af566db1",
    "polymatrix": "69d34b6ce3a7fd3d58cb3d9b10b9858f",
}
RNG = np.random.default_rng(0)
GAMES = {
    "channels": ChannelGame(5, [1, 0.8, 0.3]),
    "device gains": ChannelGame(3, [1, 0.5], gains=[1, 2, 3]),
    "channel gains": ChannelGame(4, [1, 2, 3], gains=RNG.uniform(1, 2, (4, 3))),
    "collisions": ChannelGame(4, [1, 0.8, 0.3], collisions=True),
    "one device": ChannelGame(1, [1, 2], collisions=True),
    "one channel": ChannelGame(3, [2]),
    "power": load_game("power-control"),
    "high SNR": PowerControlGame(10 ** RNG.uniform(-6, 9, (3, 3)), [1, 0, 30], 1e-3, 0.1),
    "polymatrix": PolymatrixGame(
        [2, 3, 4, 2],
        [
            (first, second, *RNG.normal(size=(2, first + 2, second + 2)))
            for first, second in [(0, 1), (2, 1), (1, 0)]
        ],
    ),
    "no edges": PolymatrixGame([2, 3], []),
}


def draw_inputs(game):
    rng = np.random.default_rng(1)
    profiles = np.array([rng.integers(count, size=70) for count in game.actions])
    strategies = np.vstack([rng.dirichlet(np.ones(count), 70).T for count in game.actions])
    strategies[:, 0] = np.concatenate([np.eye(count)[0] for count in game.actions])
    return profiles, strategies


@pytest.mark.parametrize("name", GAMES)
def test_queries_match_tabulated_game(name):
    game = GAMES[name]
    table = tabulate_game(game)
    profiles, strategies = draw_inputs(game)
    assert np.array_equal(game.compute_deviations(profiles), table.compute_deviations(profiles))
    assert (
        np.abs(
            game.compute_expected_payoffs(strategies) - table.compute_expected_payoffs(strategies)
        ).max()
        < 1e-12
    )
    assert np.abs(game.get_bounds() - table.get_bounds()).max() < 1e-14


@pytest.mark.parametrize("name", GAMES)
def test_lanes_are_independent_and_survive_pickling(name):
    game = GAMES[name]
    profiles, strategies = draw_inputs(game)
    for method_name, inputs in [
        ("compute_payoffs", profiles),
        ("compute_deviations", profiles),
        ("compute_expected_payoffs", strategies),
    ]:
        batch_outputs = getattr(game, method_name)(inputs)
        copy = pickle.loads(pickle.dumps(game))
        assert np.array_equal(getattr(copy, method_name)(inputs[:, 5:6]), batch_outputs[:, 5:6])
    assert copy.compute_fingerprint() == game.compute_fingerprint()


def test_channel_payoffs_with_sharing_and_collisions():
    profile = [[0], [0], [1]]
    assert ChannelGame(3, [1, 0.8], [1, 2, 1]).compute_payoffs(profile).ravel().tolist() == [
        0.5,
        1,
        0.8,
    ]
    assert ChannelGame(3, [1, 0.8], collisions=True).compute_payoffs(profile).ravel().tolist() == [
        0,
        0,
        0.8,
    ]


@pytest.mark.parametrize(("devices", "channels"), [(1000, 50), (3000, 2)])
def test_expected_payoff_matches_binomial_formula(devices, channels):
    probability = 1 / channels
    expected = ChannelGame(devices, np.ones(channels)).compute_expected_payoffs(
        np.full((devices * channels, 1), probability)
    )
    assert (
        np.abs(expected * devices * probability / (1 - (1 - probability) ** devices) - 1).max()
        < 1e-12
    )


def test_power_payoff_is_rate_minus_cost():
    game = PowerControlGame([[4, 1], [0.5, 2]], [1, 2], noise=1, cost=0.1)
    assert game.compute_payoffs([[0], [1]]).ravel() == pytest.approx(
        [log(1 + 4 / 3) - 0.1, log(1 + 4 / 1.5) - 0.2]
    )


def test_edge_matrices_have_first_player_as_rows():
    first, second = np.arange(12.0).reshape(2, 2, 3)
    table = tabulate_game(PolymatrixGame([2, 3], [(0, 1, first, second)])).table
    assert np.array_equal(table, [first, second])


@pytest.mark.parametrize(
    "edge",
    [
        (0, 0, [[1]], [[1]]),
        (0, 2, [[1]], [[1]]),
        (0, 1, [[1, 2]], [[1]]),
        (0, 1, [[np.nan]], [[1]]),
        (0, 1, [["x"]], [[1]]),
    ],
)
def test_invalid_edge_error_names_edge(edge):
    with pytest.raises(GameError, match=r"edge \(0, "):
        PolymatrixGame([1, 1], [edge])


def test_oversized_table_is_rejected():
    with pytest.raises(GameError, match="limit"):
        tabulate_game(ChannelGame(20, np.ones(4)))


def test_fingerprints_match_release_0_1():
    assert {name: load_game(name).compute_fingerprint() for name in FINGERPRINTS} == FINGERPRINTS


def test_repr_names_type_title_and_size():
    assert (
        repr(load_game("chicken")) == "TableGame(title='Chicken', player_count=2, actions=(2, 2))"
    )
    assert len(repr(ChannelGame(1000, np.ones(50)))) < 150


def test_html_shows_escaped_payoff_matrix():
    game = TableGame([[[1, 2]], [[3, 4.5]]], "<b>", ["A", "B"], [["<i>"], ["L", "R"]])
    html = game._repr_html_()
    assert "<caption>&lt;b&gt;</caption>" in html
    assert "<tr><th>&lt;i&gt;</th><td>1, 3</td><td>2, 4.5</td></tr>" in html


def test_html_of_large_game_is_truncated():
    html = ChannelGame(1000, np.ones(50))._repr_html_()
    assert "1,000 players in total" in html
    assert "channel 11, … (50 in total)" in html
    assert "device 12" not in html
