"""Round trips through each format, and fuzzing of the readers."""

import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ftql_games.errors import GameError
from ftql_games.formats import WRITABLE_SUFFIXES, read_game, write_game
from ftql_games.table import TableGame

QUICK_SETTINGS = settings(max_examples=30, derandomize=True, deadline=None, database=None)

SPECIAL_STRINGS = [
    "",
    " ",
    "'",
    '"',
    "\\",
    "=",
    ",",
    ";",
    "\t",
    "\r",
    "\n",
    "(",
    ")",
    "}",
    "1",
    "0",
    "a",
]
WORDS = ["A", "e\u0301", "é", "payoff", " action", "[action 0]", "nan", "total", "sep=;"]
NAMES = st.lists(st.sampled_from(SPECIAL_STRINGS + WORDS), max_size=3).map("".join) | st.text(
    max_size=3
)


@st.composite
def generate_games(draw):
    actions = draw(st.lists(st.integers(1, 3), min_size=1, max_size=3))
    table = draw(arrays(float, (len(actions), *actions), elements=st.floats(-1e100, 1e100)))
    action_names = [[draw(NAMES) for _ in range(count)] for count in actions]
    return TableGame(table, draw(NAMES), [draw(NAMES) for _ in actions], action_names)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("games")


@pytest.mark.parametrize("suffix", WRITABLE_SUFFIXES)
@QUICK_SETTINGS
@given(game=generate_games())
def test_round_trip(directory, suffix, game):
    write_game(game, directory / f"stem{suffix}")
    restored = read_game(directory / f"stem{suffix}")
    assert (restored.actions, restored.table.tobytes()) == (game.actions, game.table.tobytes())
    is_numbered = game.action_names == TableGame(game.table).action_names
    if suffix != ".npy":
        assert restored.player_names == game.player_names
    if suffix != ".npy" and not (suffix == ".nfg" and is_numbered):
        assert restored.action_names == game.action_names
    if suffix == ".json" or (suffix == ".nfg" and game.title.isprintable()):
        assert restored.title == (game.title or "stem")


def encode_gam(game):
    payoffs = [payoff for payoffs in game.table for payoff in payoffs.ravel(order="F").tolist()]
    return " ".join(map(repr, [game.player_count, *game.actions, *payoffs])).encode()


def encode_npz(game, save=np.savez_compressed):
    file = io.BytesIO()
    save(file, game.table)
    return file.getvalue()


ENCODERS = {
    ".gam": encode_gam,
    ".npz": encode_npz,
    ".toml": lambda game: f"payoffs = {game.table.tolist()}".encode(),
}


@pytest.mark.parametrize("suffix", ENCODERS)
@settings(QUICK_SETTINGS, max_examples=20)
@given(game=generate_games())
def test_read_only_formats_preserve_payoffs(directory, suffix, game):
    (directory / f"g{suffix}").write_bytes(ENCODERS[suffix](game))
    assert read_game(directory / f"g{suffix}").table.tobytes() == game.table.tobytes()


SMALL_GAME = TableGame([[[1, 2], [3, 4]], [[5, 6], [7, 8]]])
SAMPLES = [
    *((suffix, encode(SMALL_GAME)) for suffix, encode in ENCODERS.items()),
    (".npy", encode_npz(SMALL_GAME, np.save)),
    (".nfg", b'NFG 1 R "t" { "A" "B" } { 2 1 }\n1 2 3/4 5'),
    (".nfg", b'NFG 1 R "" { "A" "B" } { { "u" "d" } { "l" } } "" { { "" 1, 2 } } 1 0'),
    (".json", b'{"version":1,"players":["A"],"actions":[["x","y"]],"payoffs":[[1,2]]}'),
    (".json", b'{"actions":[1,1],"edges":[{"players":[0,1],"payoffs":[[[1]],[[2]]]}]}'),
    (".csv", b'T\n,L,R\nU,"1,2",(3;4)\nD,"5,6","7,8"'),
    (".game", b"# Actions: 2 1\n[1 1] : [ 1 2 ]\n[2 1] : [ 3 4 ]"),
    (".txt", b"# T\n[1,2] [3,4]\n(5 6) (7 8)"),
    (".csv", b"1;2,5\n3;4"),
    (".tsv", b"A\tB\tu1\tu2\nU\tL\t1\t2\nD\tL\t3\t4"),
]
FRAGMENTS = [
    *(fragment.encode() for fragment in SPECIAL_STRINGS),
    b"{",
    b"[",
    b"]",
    b"-",
    b"\xff",
    b"9" * 20,
]


@pytest.mark.filterwarnings("ignore:invalid escape")  # from mutated .npy headers
@pytest.mark.parametrize(("suffix", "sample"), SAMPLES, ids=[suffix for suffix, _ in SAMPLES])
def test_mutated_files_raise_only_game_error(directory, suffix, sample):
    path = directory / f"mutated{suffix}"
    for seed in range(100):
        rng = np.random.default_rng(seed)
        content = bytearray(sample)
        for _ in range(rng.integers(1, 5)):
            start = rng.integers(len(content) + 1)
            end = start + rng.choice([0, 0, 1, 1, 2, 9])
            content[start:end] = FRAGMENTS[rng.integers(len(FRAGMENTS))]
        path.write_bytes(content)
        with suppress(GameError):
            read_game(path, [None, None, "zero-sum", "common"][seed % 4])
