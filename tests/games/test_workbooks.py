"""Excel workbooks, written by openpyxl."""

import datetime

import pytest
from openpyxl import Workbook

from ftql_games.errors import GameError
from ftql_games.load import load_game


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(**rows_by_sheet):
        workbook = Workbook()  # its first sheet stays empty
        for name, rows in rows_by_sheet.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "game.xlsx")
        return tmp_path / "game.xlsx"

    return write_workbook


def test_matrix_below_title_beside_notes_sheet(write_workbook):
    rows = [["Entry"], [], [None, None, 10, 20], [None, "in", "1, 2", "(3, -4)"]]
    game = load_game(write_workbook(Notes=[["Saved in 2026"]], Game=rows))
    assert game.table.tolist() == [[[1, 3]], [[2, -4]]]
    assert game.action_names == (("in",), ("10", "20"))


def test_numbers_are_read_exactly(write_workbook):
    rows = [["A", "B", "u1", "u2"], ["x", "y", 1.125, 2000], ["x", "z", 1 / 3, -1e-9]]
    assert load_game(write_workbook(Game=rows)).table.tolist() == [
        [[1.125, 1 / 3]],
        [[2000, -1e-9]],
    ]


def test_several_sheets_require_sheet_parameter(write_workbook):
    path = write_workbook(Old=[["1,2"]], New=[["3,4"]])
    for params in ({}, {"sheet": "Absent"}):
        with pytest.raises(GameError, match=r"'Old', 'New'\] with `game_params.sheet=NAME`"):
            load_game(path, params)
    assert load_game(path, {"sheet": "New"}).table.tolist() == [[[3]], [[4]]]


def test_date_error_names_cell(write_workbook):
    path = write_workbook(Game=[[], [None, 1, 2], [None, 3, datetime.date(2026, 1, 2)]])
    with pytest.raises(GameError, match="row 3, column 3: '2026-01-02' is a date"):
        load_game(path, {"payoffs": "common"})
