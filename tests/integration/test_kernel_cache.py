"""Compiling, loading and interpreting a kernel in new processes."""

import json
import os
import platform
import subprocess
import sys

import pytest

from ftql_compiler._numba import disk_cache

SCRIPT = """
import json, sys
from ftql_compiler.mode import register_compile_listener
from ftql_compiler.optimizer import fuse_steps, is_fusion_enabled
from ftql_compiler.primitives import Lanes, fma
from ftql_compiler.program import Program, bind_kernel
from ftql_compiler.state import Layout, State

class KernelState(State):
    value: Lanes

def double_and_increment(state, start_round, round_count):
    state.value = fma(state.value, 2.0, 1.0)

state = KernelState(Layout.from_replica_count(16))
steps = [bind_kernel(double_and_increment, state)]
report = {"notifications": []}
with register_compile_listener(lambda: report["notifications"].append("compiling")):
    if is_fusion_enabled():
        steps = [fuse_steps(steps, 1)]
    Program(steps, 1).run(0, 10)
assert state.read("value").tolist() == [1023] * 16
report["imports"] = [name for name in ("llvmlite", "numba") if sys.modules.get(name)]
print(json.dumps(report))
"""
COMPILED = {"notifications": ["compiling"], "imports": ["llvmlite", "numba"]}
LOADED = {"notifications": [], "imports": ["llvmlite"]}
INTERPRETED = {"notifications": [], "imports": []}


def run_script(cache_directory, prelude="", **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory)} | variables
    output = subprocess.check_output([sys.executable, "-c", prelude + SCRIPT], env=environment)
    return json.loads(output)


def test_cache_is_loaded_without_numba_and_repaired_when_truncated(tmp_path):
    assert run_script(tmp_path) == COMPILED
    assert run_script(tmp_path) == LOADED
    for path in (tmp_path / "ftql").iterdir():
        path.write_bytes(b"")
    assert run_script(tmp_path) == COMPILED
    assert run_script(tmp_path) == LOADED


def test_failed_cache_write_leaves_no_file(tmp_path):
    limit_file_size = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run_script(tmp_path, limit_file_size, PYTHONDONTWRITEBYTECODE="1") == COMPILED
    assert not list((tmp_path / "ftql").iterdir())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 lacks FMA in its baseline")
def test_generic_cpu_name_disables_host_instructions(tmp_path, monkeypatch):
    assert run_script(tmp_path, NUMBA_CPU_NAME="generic") == COMPILED
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    keys = [path.name.partition(".")[0] for path in (tmp_path / "ftql").iterdir()]
    entries = [disk_cache.read_entry(key).partition(b"\0") for key in keys]
    objects_with_fma = [code for source, _, code in entries if b"llvm.fma" in source]
    assert len(objects_with_fma) == 2  # the kernel and the fused loop
    # Without the FMA instruction, each object imports the C library's function.
    assert all(b"fma\0" in code for code in objects_with_fma)


def test_disable_jit_selects_interpreter(tmp_path):
    assert run_script(tmp_path, NUMBA_DISABLE_JIT="1") == INTERPRETED


def test_missing_numba_selects_interpreter(tmp_path):
    hide_numba = "import sys; sys.modules['numba'] = sys.modules['llvmlite'] = None"
    assert run_script(tmp_path, hide_numba) == INTERPRETED
