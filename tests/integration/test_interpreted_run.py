"""The socket path's kernels, such as bit packing, give the same bits in the interpreter."""

import pytest

import ftql
from ftql_compiler.mode import interpret_kernels


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": 0.2, "noise": "gaussian:0.3"},
        {"quantizer": "none", "feedback": "mixed", "batch": 7, "replicas": 5},
    ],
)
def test_interpreted_run_matches_compiled_simulation(settings, monkeypatch):
    expected_digest = ftql.simulate("chicken", rounds=50, **settings).digest
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # for the agents' processes
    with interpret_kernels():
        assert ftql.run("chicken", rounds=50, **settings).digest == expected_digest
