"""Every published claim holds, and the relevant ones fail when a fault is injected."""

from dataclasses import replace
from pathlib import Path

import ftql
from ftql.reproduction.runner import CHECKS
from ftql_agent.choice_maps import CHOICE_MAPS
from ftql_agent.learners.base import BuiltinLearner
from ftql_agent.learners.best_response import BestResponse
from ftql_agent.learners.fictitious_play import FictitiousPlay
from ftql_coordinator.environments import matching
from ftql_protocol.quantizers.registry import QUANTIZERS
from helpers.cli import invoke_cli_json


def get_failing_claims(*patterns):
    return {claim.name for claim in ftql.reproduce(patterns).claims if not claim.holds}


def test_every_claim_holds_and_figures_are_saved(tmp_path):
    printed = invoke_cli_json("reproduce", "--out", tmp_path)
    assert [claim["name"] for claim in printed["claims"]] == list(CHECKS)
    assert [claim for claim in printed["claims"] if claim["holds"] is not True] == []
    assert printed["claims"][0].keys() == {"name", "expected", "observed", "holds"}
    assert set(map(Path, printed["figures"])) == set(tmp_path.iterdir())
    assert len(printed["figures"]) == 12 * 3  # each chart as SVG, PDF and PNG
    assert "d*/3" in (tmp_path / "threshold-collapse.svg").read_text(encoding="utf-8")


def test_every_claim_holds_with_another_seed():
    assert [claim for claim in ftql.reproduce(seed=2**63 - 1).claims if not claim.holds] == []


def test_learners_without_updates_fail_every_claim_about_learning(monkeypatch):
    build_policy = BuiltinLearner.build_policy
    monkeypatch.setattr(
        BuiltinLearner,
        "build_policy",
        lambda self, context: replace(build_policy(self, context), update_steps=[]),
    )
    holding_claims = CHECKS.keys() - get_failing_claims()
    expected = {"example-1-frozen", "example-2-frozen", "guaranteed-bits", "iot-random-choice"}
    assert holding_claims == expected


def test_memoryless_fictitious_play_fails(monkeypatch):
    monkeypatch.setattr(FictitiousPlay, "build_policy", staticmethod(BestResponse().build_policy))
    assert get_failing_claims("pennies-table", "jordan") == {"pennies-table"}


def test_wrong_choice_map_fails(monkeypatch):
    monkeypatch.setitem(CHOICE_MAPS, "euclidean", CHOICE_MAPS["entropy"])
    expected = {"stable-euclidean", "rate-euclidean", "rate-of-play"}
    assert get_failing_claims("stable", "rate") == expected


def test_stochastic_rounding_in_place_of_nearest_fails(monkeypatch):
    stochastic = replace(QUANTIZERS["stochastic"], rounds_to_nearest=True)
    monkeypatch.setitem(QUANTIZERS, "nearest", stochastic)
    expected = {"example-1-frozen", "example-1-converges", "example-2-frozen", "threshold-collapse"}
    assert get_failing_claims("example", "threshold") == expected


def test_wrong_matching_model_fails(monkeypatch):
    monkeypatch.setattr(matching, "evaluate_single_match", matching.evaluate_random_matching)
    assert get_failing_claims("matching") == {"matching-single-pair"}
