"""Worked cases and errors for .nfg, .gam, NumPy, JSON and TOML files."""

import io
import re

import numpy as np
import pytest

from ftql_games import formats
from ftql_games.errors import GameError
from ftql_games.formats import read_game, write_game
from ftql_games.table import TableGame
from helpers.paths import FIXTURES

TABLE = [[[1, 2, 3], [4, 5, 6]], [[7, 8, 9], [10, 11, 12]]]
PAIRS = [[[1, 7], [2, 8], [3, 9]], [[4, 10], [5, 11], [6, 12]]]
GAMUT_TEXT = """# Players:\t2
# Actions:\t2 3
[1  1] :\t[ 1.0 7.0 ]
[2  1] :\t[ 4.0 10.0 ]
[1  2] :\t[ 2.0 8.0 ]
[2  2] :\t[ 5.0 11.0 ]
[1  3] :\t[ 3.0 9.0 ]
[2  3] :\t[ 6.0 1.2E1 ]
"""
NFG_HEADER = 'NFG 1 R "" { "A" "B" } { 2 2 }\n'


def serialize_arrays(*arrays, save=np.save, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def make_npy_header(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return serialize_arrays(header, save=np.lib.format.write_array_header_1_0)


@pytest.fixture
def read_content(tmp_path):
    def read_content(name, content, payoffs=None):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_game(tmp_path / name, payoffs)

    return read_content


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.nfg", 'NFG 1 R "" { "A" "B" } { 2 3 } 1 7 4 10 2 8 5 11 3 9 6 12'),
        ("g.NFG", '\ufeffNFG 1 D ""\r\n{"A" "B"}{2 3}"note"\r\n1. 14/2 4 1e+1 2 8 5 11 3 9 6 12'),
        ("g.gam", "2\n2 3\n\n1 4 2 5 3 6\n7 10 8 11 9 12\n"),
        ("g.game", GAMUT_TEXT),
        ("g.json", f'{{"payoffs": {PAIRS}, "actions": [2, 3]}}'),
        ("g.json", f'{{"payoffs": {TABLE}}}'),
        ("g.toml", f"players = 2\nactions = [2, 3]\npayoffs = {TABLE}"),
        ("g.npy", serialize_arrays(np.asfortranarray(TABLE, dtype=">i2"))),
        ("g.npz", serialize_arrays(TABLE, save=np.savez_compressed)),
        ("g.npz", serialize_arrays(*TABLE, save=np.savez)),
    ],
    ids=lambda value: value if len(value) < 7 else "",
)
def test_payoff_order_of_each_format(read_content, name, content):
    game = read_content(name, content)
    assert game.table.tolist() == TABLE
    assert game.title == "g"
    with pytest.raises(GameError, match=r"remove `game_params.payoffs=common`"):
        read_content(name, content, "common")


def test_nfg_outcomes_and_escaped_strings(read_content):
    game = read_content(
        "g.nfg",
        'NFG 1 R "say \\"hi\\" { }" { "Zoë" "a\\b" } { { "" "" } { "L" "R" } } ""\n'
        '{ { "} 9 {" 1/4, .5 } { "\\"" -2e-06 3. } }\n2 0 1 1',
    )
    assert game.table.tolist() == [[[-2e-6, 0.25], [0, 0.25]], [[3, 0.5], [0, 0.5]]]
    assert (game.title, game.player_names) == ('say "hi" { }', ("Zoë", "a\\b"))
    assert game.action_names == (("", ""), ("L", "R"))
    assert not read_content("g.nfg", NFG_HEADER + "{ } 0 0 0 0").table.any()


def test_nfg_is_written_with_the_flat_body(tmp_path):
    write_game(TableGame([[[1, 0.5]], [[3, 4]]], "T", ["A", "B"]), tmp_path / "g.nfg")
    assert (tmp_path / "g.nfg").read_text() == 'NFG 1 R "T"\n{ "A" "B" } { 1 2 }\n\n1 3\n0.5 4\n'


def test_version_1_stays_readable():
    game = read_game(FIXTURES / "game-v1.json")
    assert (game.title, game.player_names) == ("Market entry", ("Entrant", "Incumbent"))
    assert game.action_names == (("Enter", "Stay out"), ("Fight", "Share", "Leave"))
    assert game.table[:, 0, 0].tolist() == [-1, -0.5]
    assert game.table[:, 1, 2].tolist() == [0, 0.1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.npy", serialize_arrays(np.uint8([[1, 0], [2, 3]]))),
        ("g.toml", 'payoffs = [[1, 0], ["4/2", 3]]'),
    ],
    ids=["npy", "toml"],
)
def test_matrix_requires_payoffs_parameter(read_content, name, content):
    assert read_content(name, content, "zero-sum").table.tolist() == [
        [[1, 0], [2, 3]],
        [[-1, 0], [-2, -3]],
    ]
    assert read_content(name, content, "common").table.tolist() == [[[1, 0], [2, 3]]] * 2
    with pytest.raises(GameError, match=r"payoffs=zero-sum.*payoffs=common.*payoffs=symmetric"):
        read_content(name, content)
    with pytest.raises(GameError, match=r"one of zero-sum, .*, not 'other'"):
        read_content(name, content, "other")


def test_npz_names_its_players(read_content):
    game = read_content("g.npz", serialize_arrays(save=np.savez, row=TABLE[0], column=TABLE[1]))
    assert game.player_names == ("row", "column")


def test_polymatrix(read_content):
    game = read_content(
        "g.toml",
        """
        players = ["a", "b", "c"]
        actions = [2, 1, 2]
        edges = [
            { players = ["a", "b"], payoffs = [[[1], [2]], [[3], [4]]] },
            { players = [2, 1], payoffs = [[[10], [20]], [[30], [40]]] },
        ]
        """,
    )
    assert game.compute_payoffs([[1], [0], [0]]).ravel().tolist() == [2, 34, 10]


ERRORS = [
    ("g.nfg", NFG_HEADER + "1 2 3 4\n5 6 7\n", "line 3: expected 8 payoffs, found 7"),
    ("g.nfg", NFG_HEADER + "1 2 3 4\n5 6 7 8\n9", "line 4: expected 8 payoffs, found 9"),
    ("g.nfg", NFG_HEADER + "1 2 3 4\n5 NaN 7 8", "line 3: 'NaN' is not a number"),
    ("g.nfg", NFG_HEADER + "1 2 3 4\n5 1_0 7 8", "line 3: '1_0' is not a number"),
    ("g.nfg", NFG_HEADER + "1/0 2 3 4 5 6 7 8", "line 2: '1/0' is not a number"),
    ("g.nfg", NFG_HEADER + "1e200 2 3 4 5 6 7 8", "line 2: '1e200' exceeds the limit"),
    ("g.nfg", NFG_HEADER + '{ { "" 1 2 }\n{ "" 1 2 3 } { "" 1 } }', "line 3: expected 2 payoffs"),
    ("g.nfg", NFG_HEADER + '{ { "" 1 2 }\n{ "" 1 x } } 1 1 1 1', "line 3: 'x' is not a number"),
    ("g.nfg", NFG_HEADER + '{ { "" 1 2 } }\n1 1 2 1', "line 3: there is no outcome 2"),
    ("g.nfg", 'NFG 1 R "" { "" "" } { 10000000 10000000 }', "line 1: a table of 200,000,000,0"),
    ("g.nfg", 'EFG 2 R ""', "line 1: expected NFG 1 R, found 'EFG'"),
    ("g.nfg", b'NFG 1 R\n"caf\xe9"', "line 2: not UTF-8"),
    ("g.gam", "2\n10000000 10000000\n", "line 2: a table of 200,000,000,000,000 payoffs"),
    ("g.gam", "2\n2 2\n1 2 3 4\n5 6 7", "line 4: expected 8 payoffs, found 7"),
    ("g.gam", " \n", "the file is empty"),
    ("g.json", '{"payoffs": [[[1, 2], [3]], [[1, 2], [3, 4]]]}', "payoffs[0][1]: expected a list"),
    ("g.json", '{"payoffs": [[1, NaN]]}', "payoffs[0][1]: 'nan' is not a number"),
    ("g.json", '{"payoffs": [[1, true]]}', "payoffs[0][1]: 'True' is not a number"),
    ("g.json", '{"payoffs": [[1]], "payoffs": [[2]]}', "the key 'payoffs' is given 2 times"),
    ("g.json", '{"version": 2, "new": 1}', "version 2 needs a newer ftql"),
    ("g.json", '{\n"payoffs": [[1]]\n]', "line 3, column 1: not valid JSON"),
    ("g.json", "[" * 100_000, "nested too deeply"),
    ("g.toml", "payofs = [[1]]", "unknown field `payofs`"),
    ("g.toml", "actions = [3]\npayoffs = [[1]]", "actions: there are [3]"),
    ("g.toml", "players = 2\npayoffs = [[1]]", "players: there are 2"),
    ("g.toml", 'actions = [1]\nedges = [{players = ["x", 0], payoffs = []}]', "named 'x'"),
    ("g.npy", serialize_arrays(np.array([[{}]])), "real numbers, not object"),
    (
        "g.npy",
        serialize_arrays([[[0, np.nan]], [[0, 0]]]),
        "player 0's payoff at profile (0, 1) is nan",
    ),
    ("g.npy", make_npy_header((2, 10**7, 10**7)), "a table of 200,000,000,000,000 payoffs"),
    ("g.npy", make_npy_header((2, 5000, 5000)), "needs 400,000,000 bytes, but there are 0"),
    (
        "g.npz",
        serialize_arrays(save=np.savez, a=[[1]], b=[[1, 2]]),
        "array 'b': its shape is (1, 2)",
    ),
    ("g.npz", "text", "not a readable .npz file"),
    ("g.xlsx", "text", "not a readable workbook"),
    ("g.pdf", "text", "unknown file type; save the game as one of .nfg"),
    ("g.efg", 'EFG 2 R ""', "extensive-form game; export its normal form as .nfg"),
    ("g.game", "[1 1] : [1 2]", "line 1: expected a line like '# Actions: 2 2'"),
    ("g.game", "# Actions: 2 1\n[1 1] : [1 2]", "no line has the profile [2, 1]"),
    ("g.game", "# Actions: 1 1\n[1 2] : [1 2]", "line 2: expected [actions] : [payoffs]"),
    ("g.game", "# Actions: 1\n[1] : [1]\n[1] : [2]", "line 3 repeats line 2's profile"),
    ("g.game", "# Actions: 2\n[2] : [x]\n[1] : [2]", "line 2: 'x' is not a number"),
]


@pytest.mark.parametrize(("name", "content", "message"), ERRORS, ids=[case[2] for case in ERRORS])
def test_errors_name_file_location_and_cause(read_content, name, content, message):
    with pytest.raises(GameError, match=f"{name}: .*{re.escape(message)}"):
        read_content(name, content)


def test_missing_file_and_directory_are_rejected(tmp_path):
    with pytest.raises(GameError, match=r"absent\.nfg: No such file"):
        read_game(tmp_path / "absent.nfg")
    with pytest.raises(GameError, match="directory"):
        read_game(tmp_path)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "g.json"
    path.write_text("old")
    with pytest.raises(GameError, match="surrogates"):
        write_game(TableGame(TABLE, title="\ud800"), path)
    with pytest.raises(GameError, match="cannot write"):
        write_game(TableGame(TABLE), tmp_path / "g.gam")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_text_with_too_many_tokens_is_rejected(read_content, monkeypatch):
    monkeypatch.setattr(formats, "MAX_TEXT_TOKENS", 4)
    assert read_content("g.csv", "1.5,2.5\n3.5,4.5", "common").actions == (2, 2)
    with pytest.raises(GameError, match="at most 4 numbers and words"):
        read_content("g.csv", "1,2,3,4,5", "common")


def test_unnamed_nfg_strategies_are_numbered_from_1(read_content):
    assert read_content("g.nfg", NFG_HEADER + "0 " * 8).action_names == (("1", "2"), ("1", "2"))


def test_nfg_title_is_its_first_line(read_content):
    text = NFG_HEADER.replace('""', '"\nMarket\tentry\r\nSeed: 4\n"') + "0 " * 8
    assert read_content("g.nfg", text).title == "Market entry"


def test_pair_per_cell_needs_parameter_only_if_both_layouts_fit(read_content):
    text = f'{{"payoffs": {PAIRS}}}'
    assert read_content("g.json", text).table.tolist() == PAIRS
    assert read_content("g.json", text, "pair-per-cell").table.tolist() == TABLE
    three_rows = serialize_arrays(np.swapaxes(PAIRS, 0, 1))
    assert read_content("g.npy", three_rows).table.tolist() == np.swapaxes(TABLE, 1, 2).tolist()
    with pytest.raises(GameError, match="pair-per-cell needs the shape"):
        read_content("g.npy", serialize_arrays(TABLE), "pair-per-cell")


@pytest.mark.parametrize("maximum", [10, 18])  # the table has 18 payoffs
@pytest.mark.parametrize("limit", ["MAX_TEXT_BYTES", "MAX_TEXT_TOKENS"])
@pytest.mark.parametrize("suffix", [".nfg", ".json", ".csv"])
def test_text_too_large_to_read_is_not_written(tmp_path, monkeypatch, limit, maximum, suffix):
    monkeypatch.setattr(formats, limit, maximum)
    with pytest.raises(GameError, match=rf"at most {maximum} .* use \.npy"):
        formats.write_game(TableGame(np.ones((2, 3, 3))), tmp_path / f"game{suffix}")
    assert not list(tmp_path.iterdir())
