"""The catalogue's games are what they claim to be, and their parameters are checked."""

import subprocess
import sys

import numpy as np
import pytest

from ftql_games.analysis import analyze, equilibria
from ftql_games.catalogue import CATALOGUE
from ftql_games.errors import GameError
from ftql_games.load import is_list_parameter, load_game
from ftql_games.tabulate import tabulate_game


@pytest.mark.parametrize("name", CATALOGUE)
def test_listed_defaults_build_default_game(name, tmp_path):
    required = {}
    if name == "trace":
        required["file"] = str(tmp_path / "trace.csv")
        (tmp_path / "trace.csv").write_text("round,channel,value\n0,1,0.9\n0,2,0.4\n")
    parameters = CATALOGUE[name].parameters.values()
    assert all(
        isinstance(parameter.description, str) and parameter.accepts for parameter in parameters
    )
    texts = {
        parameter.name: parameter.default_text for parameter in parameters if parameter.default_text
    }
    expected = load_game(name, required).compute_fingerprint()
    assert load_game(name, texts | required).compute_fingerprint() == expected


@pytest.mark.parametrize(
    ("name", "profiles"),
    [
        ("paper-example-2", [[0, 1], [1, 0]]),
        ("Prisoners_Dilemma", [[1, 1]]),
        ("stag-hunt", [[0, 0], [1, 1]]),
        ("battle-of-the-sexes", [[0, 0], [1, 1]]),
        ("coordination", [[0, 0], [1, 1]]),
        ("teaching", [[1, 0]]),
        ("shapley", []),
        ("jordan", []),
        ("rock-paper-scissors", []),
    ],
)
def test_textbook_equilibria(name, profiles):
    assert [equilibrium.profile for equilibrium in equilibria(load_game(name)).listed] == profiles


def test_best_responses_cycle_in_jordans_game():
    game = load_game("jordan")
    profile = np.zeros(3, dtype=int)
    visited = []
    for _ in range(6):
        visited.append("".join("HT"[action] for action in profile))
        profile = game.compute_deviations(profile[:, None]).reshape(3, 2).argmax(axis=1)
    assert visited == ["HHH", "HHT", "HTT", "TTT", "TTH", "THH"]


@pytest.mark.parametrize("levels", [3, 7, 8, 21])
def test_cournot_has_the_continuous_equilibrium_and_no_ties(levels):
    game = load_game("cournot", {"a": 13, "b": 2, "c": 1, "levels": levels})
    (equilibrium,) = equilibria(game).listed
    assert [game.action_names[0][action] for action in equilibrium.profile] == ["2", "2"]
    second, best = np.sort(game.table[0], axis=0)[-2:]
    assert (best - second).min() > 1e-6


def test_default_powers_are_interior_and_differ():
    (equilibrium,) = equilibria(load_game("power-control")).listed
    assert 0 < min(equilibrium.profile) < max(equilibrium.profile) < 4


@pytest.mark.parametrize("seed", range(5))
def test_random_games_have_their_structure(seed):
    def draw_game(name, **overrides):
        return load_game(name, {"actions": (3, 5, 2), "seed": seed, **overrides})

    assert np.allclose(
        draw_game("random", scale=3, offset=-7).table, 3 * draw_game("random").table - 7
    )
    assert np.allclose(draw_game("random-zero-sum").table.sum(axis=0), 0)
    assert not np.ptp(draw_game("random-common").table, axis=0).any()
    first, second, _ = draw_game("random-potential").table
    assert np.allclose(np.diff(np.diff(first - second, axis=0), axis=1), 0)
    assert analyze(draw_game("random-dominance")).dominance.solvable


@pytest.mark.parametrize(
    ("graph", "degrees"),
    [
        ("ring", [2, 2, 2, 2, 2]),
        ("line", [1, 2, 2, 2, 1]),
        ("star", [4, 1, 1, 1, 1]),
        ("grid", [2, 3, 1, 2, 2]),
        ("complete", [4] * 5),
        ("random", [4] * 5),
    ],
)
def test_polymatrix_graphs(graph, degrees):
    params = {"players": 5, "graph": graph, "degree": 4, "payoffs": "zero-sum"}
    table = tabulate_game(load_game("polymatrix", params)).table
    assert [
        sum(np.ptp(payoffs, axis=axis).any() for axis in range(5)) - 1 for payoffs in table
    ] == degrees
    assert np.allclose(table.sum(axis=0), 0)


@pytest.mark.parametrize("capacities", ["1, .5", [1, 0.5], (np.int8(1), "0.5"), np.array([1, 0.5])])
def test_parameters_accept_text_and_typed_values(capacities):
    params = {"devices": np.int64(2), "capacities": capacities, "collisions": "True"}
    game = load_game("channels", params | {"gains": "1,2;3,4"})
    assert game.collisions
    assert game.solo_payoffs.tolist() == [[1, 1], [3, 2]]


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("chanels", {}, "did you mean 'channels'"),
        ("prisoner", {}, "did you mean 'prisoners-dilemma'"),
        ("channels", {"device": 3}, "did you mean 'devices'"),
        ("chicken", {"seed": 3}, "takes none"),
        *[
            ("channels", {"devices": value}, "an integer")
            for value in ["", "-1", "2.5", 10**30, True]
        ],
        *[
            ("channels", {"capacities": value}, "a number from 0")
            for value in ["", "1,nan", "1,,2", "inf", [], -1]
        ],
        ("channels", {"channels": 3, "capacities": "1,2"}, "2 capacities"),
        ("channels", {"devices": 10_000, "channels": 60_000}, "at most"),
        ("channels", {"gains": "1,2"}, "6 numbers"),
        ("channels", {"collisions": "maybe"}, "true or false"),
        ("power-control", {"gains": "1,2;3"}, "same length"),
        ("power-control", {"gains": "1,2"}, "square"),
        ("power-control", {"gains": "1,0;0,1", "links": 3}, "2 rows"),
        ("power-control", {"noise": 1e-320}, "at most"),
        ("power-control", {"noise": 1, "noise_dbm": -90}, "noise or noise_dbm, not both"),
        ("power-control", {"gains_db": "0,-3;0"}, "gains_db needs"),
        ("polymatrix", {"graph": "torus"}, "one of"),
        ("polymatrix", {"graph": "complete", "players": 10_000}, "at most"),
        ("random", {"actions": "60000,60000"}, "limit"),
        ("coordination", {"players": 10_000}, "at most 30"),
        ("cournot", {"c": 100}, "unit cost"),
    ],
)
def test_invalid_parameter_error_names_cause(name, params, message):
    with pytest.raises(GameError, match=message):
        load_game(name, params)


def test_file_accepts_payoffs_parameter(tmp_path):
    (path := tmp_path / "game.csv").write_text("1,2\n3,4\n")
    assert load_game(str(path), {"payoffs": "zero-sum"}).table[:, 1, 0].tolist() == [3, -3]


def test_is_list_parameter():
    assert is_list_parameter("channels", "capacities")
    assert is_list_parameter("mine:payoffs", "actions")
    assert not is_list_parameter("channels", "devices")


def test_pure_equilibria_import_neither_scipy_nor_numba():
    code = (
        "import sys; from ftql_games import analysis, load;"
        "analysis.equilibria(load.load_game('cournot'));"
        "assert not {'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_path_object_is_accepted(tmp_path):
    (tmp_path / "game.csv").write_text('"3,3","0,5"\n"5,0","1,1"\n')
    assert load_game(tmp_path / "game.csv").table[0].tolist() == [[3, 0], [5, 1]]


def test_power_control_accepts_decibels():
    params = {"gains_db": "-80,-100;-90,-80", "powers_dbm": "0,10", "noise_dbm": -90, "cost": 0.01}
    game = load_game("power-control", params)
    assert game.action_names[0] == ("0 dBm", "10 dBm")
    # In units of the noise, link 0 at 10 mW receives 100 and 0.1; link 1 at 1 mW, 10 and 10.
    assert game.compute_payoffs([[1], [0]]).ravel() == pytest.approx(
        [np.log(1 + 100 / 1.1) - 0.1, np.log(1 + 10 / 11) - 0.01]
    )
