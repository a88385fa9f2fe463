from contextlib import nullcontext

import pytest

from ftql_compiler.mode import interpret_kernels
from ftql_compiler.state import Layout


@pytest.fixture(params=["compiled", "interpreted"])
def backend(request):
    """Runs the test once with compiled kernels and once in the interpreter."""
    with interpret_kernels() if request.param == "interpreted" else nullcontext():
        yield request.param


@pytest.fixture
def layout(backend):
    """20 replicas: two blocks of 16 lanes when compiled, and 20 blocks when interpreted."""
    return Layout.from_replica_count(20)
