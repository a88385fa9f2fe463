"""Selection of claims, and the output of `ftql reproduce`."""

import re

import pytest

import ftql
from ftql.reproduction.data import CheckResult
from ftql.reproduction.runner import CHECKS, select_claim_names
from helpers.cli import invoke_cli
from helpers.paths import ROOT


def test_seed_determines_the_observation():
    first, repeated, other = (ftql.reproduce("matching-random", seed=seed) for seed in (3, 3, 4))
    assert first.claims == repeated.claims != other.claims


def test_command_selects_claims_by_substring():
    printed = invoke_cli("reproduce", "Jordan", "pennies_table").stdout
    assert "TT, TH, TH, HH" in printed
    assert "3 of 3 claims hold" in printed


def test_sources_partition_the_claims():
    groups = [select_claim_names([source]) for source in ("paper", "classical", "wireless")]
    assert [name for names in groups for name in names] == list(CHECKS)
    assert list(map(len, groups)) == [11, 24, 3]


def test_rows_hold_the_expected_and_observed_text():
    (row,) = ftql.reproduce("guaranteed-bits").rows()
    assert row.pop("expected").startswith("ℓ < d*/3 takes 3, 5, 7 bits")
    assert row == {"name": "guaranteed-bits", "observed": "3, 5, 7 bits", "holds": True}


def test_failed_claim_fails_the_command(monkeypatch):
    failure = CheckResult(expected="1", observed="2", holds=False)
    monkeypatch.setitem(CHECKS, "pennies-table", lambda seed: failure)
    completed = invoke_cli("reproduce", "pennies-table", "jordan", expect=1)
    assert "2 of 3 claims hold" in completed.stdout
    assert "pennies-table" in completed.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["shaply-cycle"], "shapley-cycle"), (["--seed", -1], "--seed"), (["--out", ""], "--out")],
)
def test_invalid_argument_is_rejected(arguments, message):
    assert message in invoke_cli("reproduce", *arguments, expect=2).stderr


def test_figure_is_not_overwritten(tmp_path):
    existing_file = tmp_path / "cournot-duopoly.png"
    existing_file.write_text("unrelated")
    with pytest.raises(ftql.InputError, match="already holds"):
        ftql.reproduce(out=tmp_path)
    assert existing_file.read_text() == "unrelated"


def test_docs_list_every_claim():
    page = (ROOT / "docs" / "reproduce.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| `([a-z][a-z0-9-]+)` \|", page, re.MULTILINE) == list(CHECKS)
