"""The text and HTML forms of the API's results, and `progress=True`."""

from functools import partial
from xml.etree import ElementTree

import pytest

import ftql

MARKUP = "<img src=x onerror=f()> [bold]&amp;:smile:"
GAME = ftql.TableGame(
    [[[3, 0], [5, 1]], [[3, 5], [0, 1]]], MARKUP, action_names=[["a", MARKUP]] * 2
)
JOBS = {
    "simulate": partial(ftql.simulate, GAME, rounds=200),
    "sweep": partial(ftql.sweep, GAME, {"bits": [1, 2]}, rounds=200),
    "plan": partial(ftql.plan, GAME, rounds=200, replicas=4, max_bits=1),
    "analyze": partial(ftql.analyze, GAME),
}


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("simulate", "Mean payoff"),
        ("sweep", "Stable"),
        ("plan", "Answer"),
        ("analyze", "Pure equilibrium"),
    ],
)
def test_both_forms_show_the_summary_with_user_text_unchanged(name, label):
    result = JOBS[name]()
    root = ElementTree.fromstring(result._repr_html_())
    assert {element.tag for element in root.iter()} <= {
        *("div", "p", "table", "thead", "tbody", "tr", "th", "td")
    }
    assert label in [header.text for header in root.iter("th")]
    assert label in str(result)
    assert str(result).count(MARKUP) == "".join(root.itertext()).count(MARKUP) > 0
    assert "\n" not in repr(result)


@pytest.mark.parametrize(
    ("name", "expected_end"),
    [("simulate", "200/200 rounds"), ("sweep", "2/2 cells"), ("plan", "200/200 rounds")],
)
def test_progress_true_draws_a_bar_on_standard_error(name, expected_end, capsys):
    JOBS[name](progress=False)
    assert capsys.readouterr().err == ""
    JOBS[name](progress=True)
    output = capsys.readouterr()
    assert output.err.endswith(f"██ {expected_end}\n")
    assert output.out == ""
