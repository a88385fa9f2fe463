"""Every registered learner and quantizer gives one digest, compiled and interpreted."""

import pytest

import ftql
from ftql_agent.learners.registry import LEARNERS
from ftql_compiler.mode import interpret_kernels
from ftql_protocol.quantizers.registry import QUANTIZERS


@pytest.mark.parametrize(
    ("setting", "name"),
    [*(("learner", name) for name in LEARNERS), *(("quantizer", name) for name in QUANTIZERS)],
)
def test_interpreted_digest_matches_compiled_digest(setting, name):
    settings = {"rounds": 60, "replicas": 2, "noise": "gaussian:0.3", "loss": 0.1, setting: name}
    expected_digest = ftql.simulate("chicken", **settings).digest
    with interpret_kernels():
        assert ftql.simulate("chicken", **settings).digest == expected_digest
