"""Every learner, quantizer, feedback kind and link fault must play as it did in release 0.1.

Fusing a case compiles a loop for it, so only a subset is fused unless FTQL_FUSE_ALL_GOLDEN=1.
"""

import json
import os
from unittest import mock

import pytest

import ftql
from ftql.runners import lockstep_simulation
from ftql_compiler.mode import interpret_kernels
from ftql_compiler.optimizer import fuse_steps
from helpers.paths import FIXTURES

GOLDEN = json.loads((FIXTURES / "golden-digests.json").read_text())

# Each learner, quantizer, feedback kind and link occurs at least once.
FUSED_SUBSET = [
    "ftql-baseline bandit adaptive burst",
    "ftql-algorithm-1 bandit nearest perfect",
    "tsallis-inf bandit dither flip",
    "exp3 bandit error-feedback loss",
    "fictitious-play mixed none perfect",
    "best-response vector levels perfect",
    "replicator mixed stochastic perfect",
    "optimistic vector adaptive perfect",
    "regret-matching vector nearest perfect",
    "fixed bandit none perfect",
]


def get_case_settings(case_name):
    learner, feedback, quantizer, link = case_name.split()
    return {
        **GOLDEN["settings"],
        **GOLDEN["learners"][learner],
        **GOLDEN["quantizers"][quantizer],
        **GOLDEN["links"][link],
        "feedback": feedback,
    }


CASES = {name: (get_case_settings(name), digest) for name, digest in GOLDEN["digests"].items()}
CASES |= {
    f"variant {index}": (variant["settings"], variant["digest"])
    for index, variant in enumerate(GOLDEN["variants"])
}


def find_mismatches(case_names):
    mismatches = []
    for name in case_names:
        settings, expected_digest = CASES[name]
        if ftql.simulate(**{"game": GOLDEN["payoffs"], **settings}).digest != expected_digest:
            mismatches.append(name)
    return mismatches


@pytest.mark.slow
@pytest.mark.parametrize("group", [*GOLDEN["learners"], "variant"])
def test_unfused_digests_match_release(group):
    case_names = [name for name in CASES if name.split()[0] == group]
    assert case_names
    assert find_mismatches(case_names) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "case_name", CASES if os.environ.get("FTQL_FUSE_ALL_GOLDEN") == "1" else FUSED_SUBSET
)
def test_fused_digest_matches_release(case_name, monkeypatch):
    monkeypatch.setattr(lockstep_simulation, "FUSION_WORK_THRESHOLD", 0)
    with mock.patch.object(lockstep_simulation, "fuse_steps", wraps=fuse_steps) as spy:
        assert find_mismatches([case_name]) == []
    assert spy.called or case_name.startswith("variant")  # some variants have too many players


@pytest.mark.parametrize("case_name", FUSED_SUBSET)
def test_interpreted_digest_matches_release(case_name):
    with interpret_kernels():
        assert find_mismatches([case_name]) == []


@pytest.mark.slow
def test_interpreted_variants_match_release():
    """The other regularizers, parameters and games, except for the slow runs of many replicas."""
    case_names = [
        name
        for name, (settings, _) in CASES.items()
        if name.startswith("variant") and "replicas" not in settings
    ]
    with interpret_kernels():
        assert find_mismatches(case_names) == []


def test_fused_subset_covers_every_learner_quantizer_and_link():
    learners, _, quantizers, links = zip(*map(str.split, FUSED_SUBSET), strict=True)
    assert set(learners) == set(GOLDEN["learners"])
    assert set(quantizers) == set(GOLDEN["quantizers"])
    assert set(links) == set(GOLDEN["links"])
