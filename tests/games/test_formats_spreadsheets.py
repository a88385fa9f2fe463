"""Spreadsheets as people save and type them."""

import re

import pytest

from ftql_games.errors import GameError
from ftql_games.formats import escape_formula, read_game, write_game
from ftql_games.table import TableGame

TABLE = [[[3.5, 0], [-5, 1]], [[2, 4], [0.25, 6]]]
LETTERS = (("U", "D"), ("L", "R"))
NUMBERED = (("0", "1"), ("0", "1"))
PROFILES = "U,L,3.5,2\nU,R,0,4\nD,L,-5,.25\nD,R,1,6\n"
MATRIX = ',L,R\nU,"3.5,2","0,4"\nD,"-5,.25","1,6"\n'


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, payoffs=None, header=None):
        (tmp_path / "g.csv").write_bytes(text.encode())
        return read_game(tmp_path / "g.csv", payoffs, header)

    return read_text


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (MATRIX, LETTERS),
        ('"3.5,2","0,4"\n"-5,1/4","1,6"', NUMBERED),
        ("(3.5, 2), (0, 4)\r(−5, 0.25), (1, 6)", NUMBERED),
        ("3.5,2;0,4\n-5,.25;1,6", NUMBERED),
        ("3.5;2,0;4\n-5;.25,1;6", NUMBERED),
        ("L|R\n3.5,2|0,4\n-5,.25|1,6", (("0", "1"), ("L", "R"))),
        ("U\t3.5,2\t0,4\nD\t-5,.25\t1,6", (("U", "D"), ("0", "1"))),
        ('\ufeff;L;R\r\nU;"3,5; 2";"0; 4"\r\nD;"-5; 0,25";"1; 6"\r\n', LETTERS),
        (';0,5;1\n2;"3,5;2";"0;4"\n4;"-5;0,25";"1;6"', (("2", "4"), ("0,5", "1"))),
        (',10,20\n1,"3.5,2","0,4"\n2,"-5,.25","1,6"', (("1", "2"), ("10", "20"))),
        ('My game,,,\n\n,,L,,R,\n,U,"3.5,2",,"0,4"\n,,,\n,D,"-5,.25",,"1,6"', LETTERS),
        (',,Bob,\n,,L,R\nAnn,U,"3.5,2","0,4"\n,D,"-5,.25","1,6"', LETTERS),
        ("Saved,2024-01-31\nBy,Ann\n\n" + MATRIX, LETTERS),
        ("My game, again\n" + MATRIX, LETTERS),
        ("sep=,\n" + MATRIX, LETTERS),
        (MATRIX.replace("L,R", "Reward,R"), (("U", "D"), ("Reward", "R"))),
        (',,Bob,Bob\n,,L,R\nAnn,U,"3.5,2","0,4"\nAnn,D,"-5,.25","1,6"', LETTERS),
        (',,Bob\nAnn,,L,R\n,U,"3.5,2","0,4"\n,D,"-5,.25","1,6"', LETTERS),
        (",L,,R,\nU,3.5,2,0,4\nD,-5,.25,1,6", LETTERS),
        (",L,L,R,R\nU,3.5,2,0,4\nD,-5,.25,1,6", LETTERS),
        ("L\tR\nU\t3.5,2\t0,4\nD\t-5,.25\t1,6", LETTERS),
        (";L;R\nU;(3,5|2);(0|4)\nD;(-5|0,25);(1|6)", LETTERS),
        (";L;R\nU;3,5, 2;0, 4\nD;-5, 0,25;1, 6", LETTERS),
        ('"3.5*,2","0,4*"\n"-5,.25","1*,6*"', NUMBERED),
        ('"3½,2","0,4"\n"‐5,¼","（1，6）"', NUMBERED),
        (',L,R\nU,"$3.50, $2","0, $4"\nD,"-$5, $.25","$1, $6"', LETTERS),
        ("A\\B" + MATRIX.replace("L,R", '"(2,0)","(1,1)"'), (("U", "D"), ("(2,0)", "(1,1)"))),
        (MATRIX + "\nSource: me\nRow first, column second", LETTERS),
        (MATRIX.strip() + ",the equilibrium", LETTERS),
        (MATRIX.replace("L,R", "L,R,,Row first"), LETTERS),
        ("3.5,2 0,4\n-5,.25 1,6", NUMBERED),
        ("    L     R\nU  3.5,2  0,4\nD  -5,.25 1,6", LETTERS),
        ("(3.5, 2) (0, 4)\n(-5, .25) (1, 6)", NUMBERED),
        ("(3.5 2) (0 4)\n(-5 .25) (1 6)", NUMBERED),
        (",L,R\nU,3.5 2,0 4\nD,-5 1/4,1 6", LETTERS),
        ("[3.5,2],[0,4]\n[-5,.25],[1,6]", NUMBERED),
        ("3.5, 2;0, 4\n(5), .25;1, 6", NUMBERED),
        ("A,B,Weight,u1,u2\nU,L,1,3.5,2\nU,R,2,0,4\nD,L,2,-5,.25\nD,R,3,1,6", LETTERS),
        ("x,y,f,g,Sum\n0,0,3.5,2,5.5\n0,1,0,4,4\n1,0,-5,.25,-4.75\n1,1,1,6,7", NUMBERED),
        (
            PROFILES.replace("U,L", "Up\xa0top,L").replace("U,R", "Up top,R"),
            (("Up top", "D"), ("L", "R")),
        ),
        (PROFILES, LETTERS),
        ("Row,Col,u1,u2,Nash?\n" + PROFILES.replace("1,6", "1,6,yes"), LETTERS),
        ("A,B,A,B,Notes\n" + PROFILES.replace("1,6", "1,6,stable"), LETTERS),
        ("A,B,A payoff,B payoff,Total payoff\n" + PROFILES.replace("\n", ",9\n"), LETTERS),
        ("#,A,B,u1,u2\n1,U,L,3.5,2\n2,U,R,0,4\n3,D,L,-5,.25\n4,D,R,1,6", LETTERS),
        ("A,B,u1,u2\nU,L,3.5,2\n,R,0,4\nD,L,-5,.25\n,R,1,6", LETTERS),
        ("1,2,payoff 1,payoff 2\n" + PROFILES, LETTERS),
        ("A,B,Payoffs\nU,L,(3.5,2)\nU,R,(0,4)\nD,L,(-5,.25)\nD,R,(1,6)", LETTERS),
        ("Title\nAnn,Bob,Ann,Bob\n" + PROFILES, LETTERS),
        ("Ann,Bob,Ann payoff,Bob payoff\n" + PROFILES.replace("D,R", "d, r "), LETTERS),
        ("A;B;PAYOFF B;PAYOFF A;Note\nU;L;2;3,5;x\nD;R;6;1\nD;L;0,25;-5\nU;R;4;0", LETTERS),
        (",a1,a2,u2,u1\n0,1,1,6,1\n1,0,1,4,0\n2,1,0,.25,-5\n3,0,0,2,3.5", NUMBERED),
        ("x,y,f,g\n1,1,1,6\n0,1,0,4\n1,0,-5,.25\n0,0,3.5,2", NUMBERED),
    ],
)
def test_layouts_give_same_game(read_text, text, names):
    game = read_text(text)
    assert (game.table.tolist(), game.action_names) == (TABLE, names)
    with pytest.raises(GameError):
        read_text(text, "zero-sum")


@pytest.mark.parametrize(
    "text",
    [
        "3.5,0\n-5,1",
        "3.5e0 0\n-5 1",
        "3,5;0\n-5;1",
        ",1,2\n1,3.5,0\n2,-5,1",
        "price,1,2\n1,3.5,0\n2,-5,1",
        "Payoffs,L,R\nU,3.5,0\nD,-5,1",
        "U,3.5,0\nD,-5,1",
        "L,R\n3.5,0\n-5,1",
        '"L","R"\n"U",3.5,0\n"D",-5,1',
        "# payoffs, row player\n# second line\n3.5 0\n-5 1\n# end",
        "3.5,0\n(5),1",
        "3 1/2,0\n-5,1",
        "350%,0%\n-500%,100%",
        "$3.50,$0.00\n($5.00),$1.00",
        "A,B,payoff,Why\nU,L,3.5,a\nU,R,0,b\nD,L,-5,c\nD,R,1,d",
        "A,B,payoff\nU,L,3.5\nU,R,0\nD,L,-5\nD,R,1",
        "A,B,payoff\n0,0,3.5\n0,1,0\n1,0,-5\n1,1,1",
        "A,B,B's payoff\nU,L,-3.5\nU,R,0\nD,L,5\nD,R,-1",
    ],
)
def test_one_number_per_cell(read_text, text):
    assert read_text(text, "zero-sum").table.tolist() == [[[3.5, 0], [-5, 1]], [[-3.5, 0], [5, -1]]]
    with pytest.raises(GameError, match=r"payoffs=zero-sum.*payoffs=common"):
        read_text(text)


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('"1,500",20', [1500, 20]),
        ('"$1,525","$2,125"', [1525, 2125]),
        ('"1,525","2,000.5"', [1525, 2000.5]),
        ("1.525;2.000,5", [1525, 2000.5]),
        ("1\u202f525;0,5", [1525, 0.5]),
        ("1’525;0.5", [1525, 0.5]),
        ("1,525 €;0,5 €", [1.525, 0.5]),
        ("1 500;2 250;", [1500, 2250]),
        ('"(1,500)",20', [-1500, 20]),
        ("0,1\n1,0", [0, 1]),
        ("1.500,2.250", [1.5, 2.25]),
        ('"0,58","0,95","0,7"', [0.58, 0.95, 0.7]),
        ("5,1,1,2,2\n1,2,3,4,5", [5, 1, 1, 2, 2]),
    ],
)
def test_locales(read_text, text, row):
    assert read_text(text, "common").table[0, 0].tolist() == row


@pytest.mark.parametrize(
    "header",
    [
        "Ann,Bob,Bob gets,Ann gets",
        "Ann,Bob,Bob payoff ($),Ann payoff (points)",
        "Firm A price,Firm B price,Firm B profit,Firm A profit",
        "qA,qB,uB,uA",
        "Row,Column,u2,u1",
    ],
)
def test_payoff_columns_follow_their_headings(read_text, header):
    assert read_text(f"{header}\n{PROFILES}").table.tolist() == TABLE[::-1]


def test_player_names(read_text):
    assert read_text(MATRIX).player_names == ("row", "column")
    assert read_text(",,Bob\n,,L,R\nAnn,U,1,2\n,D,3,4", "common").player_names == ("Ann", "Bob")
    assert read_text("Ann \\ Bob" + MATRIX).player_names == ("Ann", "Bob")
    game = read_text("A action,B,C,u1,u2,u3\nx,y,z,1,2,3\nx,y,w,4,5,6")
    assert game.player_names == ("A", "B", "C")
    assert game.table[:, 0, 0].tolist() == [[1, 4], [2, 5], [3, 6]]


@pytest.mark.parametrize(
    ("text", "payoffs", "message"),
    [
        ("1,2\n3,4,5", "common", "row 2 has 3 cells, but row 1 has 2"),
        (MATRIX.replace(',"1,6"', ""), None, "row 3 has 2 cells, but row 1 has 3"),
        (MATRIX.replace("0,4", "0,NaN"), None, "row 2, column 3: 'NaN' is not a number"),
        (MATRIX.replace("0,4", "0"), None, "row 2, column 3: '0' is not 2 payoffs"),
        (MATRIX.replace("0,4", "0,4,1"), None, "row 2, column 3: '0,4,1' is not 2 payoffs"),
        (MATRIX[:-2], None, "line 3: a cell is badly quoted"),
        (MATRIX, "common", "remove `game_params.payoffs=common`"),
        (',"0,4"\n"1,2","1,6"', None, "row 1, column 1: the payoffs are missing"),
        ("NaN,1\n2,3", "common", "row 1, column 1: 'NaN' is not a number"),
        ("1,2,3\n\n4,,6", "common", "row 3, column 2: a payoff is missing"),
        ("1,(-2)\n3,4", "common", "row 1, column 2: '(-2)' is not a number"),
        ("(3,2);(0,4)\n(5,1);(1,6)", "common", "remove `game_params.payoffs=common`"),
        ("3,2 0,4\n5,1 1,6", "common", "may be pairs or single numbers"),
        ("250 125;100 400", "common", "may be pairs or single numbers"),
        ("1 500;2 250", None, "'1 500' seems to have a decimal comma or a thousands"),
        ("W,A,B,u1,u2\n1,U,L,0,0\n2,U,R,0,0\n2,D,L,0,0\n1,D,R,0,0", None, "['W', 'A', 'B']"),
        ("1,2,3\n4,5,6", "symmetric", "needs a square matrix"),
        (",B,A\nA,1,2\nB,3,4", "symmetric", "actions in the same order"),
        ("0,1\n4,2\n3,5", "common", "`game_params.header=true` for labels or"),
        ("0,1,2\n4.5,2.0,1.0\n3.0,5.0,0.5", "common", "may be column labels"),
        ("1,500;2\n3;4", "common", "row 1, column 1: '1,500' may have a decimal comma or"),
        ("0,5;1.125\n3;4", "common", "'1.125' (row 1, column 2) has a point"),
        ("x,1,2\nU,5,4\nD,3,2", "common", "the numbers in this row may be labels or payoffs"),
        (",L,R\nU,1,2\nD,3,4\nTotal,4,6", "common", "'Total' labels totals"),
        (PROFILES + "U,R,0,4", None, "row 5 repeats the profile ('U', 'R') of row 2"),
        (PROFILES.replace("D,L,-5,.25\n", ""), None, "no row has the profile ('D', 'L')"),
        (PROFILES.replace("D,L,-5,.25", "D,L,-5"), None, "row 3, column 4: a payoff is missing"),
        ("A,B,C,u1,u2\nx,y,z,1,2", None, "action columns ['A', 'B', 'C'] do not match"),
        (MATRIX + "Source: me", None, "row 4: 'Source: me' has no payoffs"),
        (MATRIX.replace('"', ""), None, "a cell with a comma needs quotes"),
        ("x,y,f\n0,0,5\n0,1,6\n1,0,7\n1,1,8", "common", "a matrix or one row per profile"),
        ("0,5;-0,5\n-0,5;0,5", None, "'-0,5' seems to have a decimal comma"),
        ('"1,500","2,000"', None, "'2,000' seems to have a decimal comma or a thousands"),
        ("0,58;0,95\n0,93;0,7", None, "'0,58' seems to have a decimal comma"),
        ("A;B;Payoff\nU;L;3,5\nU;R;1,05", None, "'1,05' seems to have a decimal comma"),
        ('"1,5","2,5"', "common", "may be pairs or single numbers"),
        ("1.500;200", "common", "'1.500' may have a decimal point or a thousands"),
        ("1.500\t200", "common", "'1.500' may have a decimal point or a thousands"),
        ("$1,3,0\n$2,5,1", "common", "have different units"),
        ("Bid,$1,$2\nU,$3,$0\nD,$5,$1", "common", "may be labels or payoffs"),
        ("02-Jan,03-Jan\n1,3", "common", "'02-Jan' is a date"),
        (",L,R\nU,3,0\n,2,4\nD,5,1\n,1,6", "common", "row 3 has no label"),
        (",L,,R\n,A,B,A,B\nU,3,2,0,4", "common", "column 4 repeats the label 'A'"),
        ("3,0\n5,1\n\n2,4\n1,6", "common", "row 4 seems to start a second table"),
        ("3,0,,2,4\n5,1,,1,6", "common", "column 4 seems to start a second table"),
        (",L,R\nU,3,0\nD,5,1\nColumn maximum,5,1", "common", "'Column maximum' labels totals"),
        (",L,R,Min\nU,3,0,0\nD,5,1,1", "common", "'Min' labels totals"),
        (
            "Profile,A payoff,B payoff\nUL,3,2\nUR,0,4",
            "common",
            "action columns ['Profile'] do not match",
        ),
        ("A,B,A cost,B cost\n" + PROFILES, None, "'A cost' seems to be a cost"),
        ("Ann,Bob,Bob gets\nU,L,3\nU,R,0", "zero-sum", "may be either player's payoff"),
        (";L;L;R;R\nU;3,2;1,1;0,4;2,2", None, "column 3 repeats the label 'L'"),
        ("A,B,u1,u2", None, "there are no payoffs"),
    ],
)
def test_errors_name_location_and_cause(read_text, text, payoffs, message):
    with pytest.raises(GameError, match=re.escape(message)):
        read_text(text, payoffs)


def test_formulas_are_written_as_text(tmp_path):
    path = tmp_path / "g.csv"
    write_game(TableGame([[-1, 2]], "", ["@me"], [["=1+1", "'tis"]]), path)
    lines = ['"\'@me action","\'@me payoff"', '"\'=1+1",-1.0', '"\'tis",2.0']
    assert path.read_text().splitlines() == lines
    assert read_game(path).action_names == (("=1+1", "'tis"),)
    assert list(map(escape_formula, ["", "a=b", "-x", "\t=1"])) == ["", "a=b", "'-x", "'\t=1"]


def test_symmetric_matrix_is_transposed_for_column_player(read_text):
    assert read_text("4,0\n3,2", "symmetric").table.tolist() == [[[4, 0], [3, 2]], [[4, 3], [0, 2]]]


def test_header_parameter_selects_each_reading(read_text):
    text = "0,1\n4,2\n3,5"
    assert read_text(text, "common", header=True).table[0].tolist() == [[4, 2], [3, 5]]
    assert read_text(text, "common", header=False).table[0].tolist() == [[0, 1], [4, 2], [3, 5]]


def test_unquoted_triples_are_rejoined(read_text):
    game = read_text("A,B,C,Payoffs\nx,y,z,(1,2,3)\nx,y,w,(4,5,6)")
    assert game.table[:, 0, 0].tolist() == [[1, 4], [2, 5], [3, 6]]
