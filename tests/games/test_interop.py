"""Arrays and other libraries' objects as games.

The stand-ins have the attributes of the libraries' own game classes.
"""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from ftql_games.analysis import analyze
from ftql_games.errors import GameError
from ftql_games.load import load_game
from ftql_games.table import TableGame

ROW_PAYOFFS = [[1, 2, 3], [4, 5, 6]]
COLUMN_PAYOFFS = [[7, 8, 9], [10, 12, 11]]
TABLE = [ROW_PAYOFFS, COLUMN_PAYOFFS]
TUPLE_CELLS = [[(1, 7), (2, 8), (3, 9)], [(4, 10), (5, 12), (6, 11)]]


def make_gambit_player(label, strategy_labels):
    strategies = [SimpleNamespace(label=strategy_label) for strategy_label in strategy_labels]
    return SimpleNamespace(label=label, strategies=strategies)


STAND_INS = {
    "nashpy": SimpleNamespace(payoff_matrices=(np.array(ROW_PAYOFFS), np.array(COLUMN_PAYOFFS))),
    "quantecon": SimpleNamespace(payoff_profile_array=np.array(TUPLE_CELLS)),
    "pygambit 17": SimpleNamespace(
        title="Example",
        players=["Ann", "Bob"],
        get_strategies={"Ann": ["U", "D"], "Bob": ["L", "M", "R"]}.get,
        to_arrays=lambda: list(np.array(TABLE) * Fraction(1)),
    ),
    "pygambit 16": SimpleNamespace(
        title="Example",
        players=[make_gambit_player("Ann", "UD"), make_gambit_player("Bob", "LMR")],
        to_arrays=lambda: list(np.array(TABLE) * Fraction(1)),
    ),
    "open_spiel": SimpleNamespace(
        get_type=lambda: SimpleNamespace(long_name="Example"),
        row_utilities=lambda: np.array(ROW_PAYOFFS),
        col_utilities=lambda: np.array(COLUMN_PAYOFFS),
        num_rows=lambda: 2,
        num_cols=lambda: 3,
        row_action_name="UD".__getitem__,
        col_action_name="LMR".__getitem__,
    ),
}


@pytest.mark.parametrize("library", STAND_INS)
def test_library_game_keeps_payoff_layout(library):
    assert load_game(STAND_INS[library]).table.tolist() == TABLE
    assert [entry.profile for entry in analyze(STAND_INS[library]).pure_equilibria] == [[1, 1]]


@pytest.mark.parametrize("library", ["pygambit 16", "pygambit 17", "open_spiel"])
def test_library_game_keeps_names(library):
    game = load_game(STAND_INS[library])
    assert (game.title, game.action_names) == ("Example", (("U", "D"), ("L", "M", "R")))


def test_unknown_object_is_rejected():
    with pytest.raises(GameError, match="or OpenSpiel, not a dict"):
        load_game({})


@pytest.mark.parametrize("build_game", [load_game, TableGame])
def test_tuples_in_lists_are_ambiguous(build_game):
    with pytest.raises(GameError, match=r"payoffs=pair-per-cell.*payoffs=per-player"):
        build_game(TUPLE_CELLS)


def test_payoffs_parameter_selects_each_reading():
    assert load_game(TUPLE_CELLS, {"payoffs": "pair-per-cell"}).table.tolist() == TABLE
    assert load_game(TUPLE_CELLS, {"payoffs": "per-player"}).actions == (3, 2)


def test_only_fitting_layout_needs_no_parameter():
    assert load_game([[(1, 7), (2, 8)]]).table.tolist() == [[[1, 2]], [[7, 8]]]


def test_matrix_accepts_payoffs_parameter():
    assert load_game(np.eye(2), {"payoffs": "zero-sum"}).table[1].tolist() == [[-1, 0], [0, -1]]


def test_existing_file_of_unknown_type_is_explained(tmp_path):
    (tmp_path / "game.mat").write_bytes(b"MATLAB")
    with pytest.raises(GameError, match=r"MATLAB file; save the payoffs as \.csv"):
        load_game(tmp_path / "game.mat")
