"""ftql runs beside users' modules of any name, and without a writable kernel cache."""

import os

import ftql
from ftql.runners.lockstep_simulation import FUSION_WORK_THRESHOLD
from helpers.cli import run_cli_json


def test_runs_beside_user_modules_without_kernel_cache(tmp_path):
    rounds = FUSION_WORK_THRESHOLD
    for name in ("agent", "compiler", "coordinator", "games", "protocol", "lab"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    environment = os.environ | {"NUMBA_CACHE_DIR": f"{os.devnull}/cache"}
    options = ["--learner", "fixed", "--quantizer", "none", "--rounds", rounds]
    result = run_cli_json("simulate", *options, cwd=tmp_path, env=environment)
    expected = ftql.simulate(learner="fixed", quantizer="none", rounds=rounds)
    assert result["digest"] == expected.digest
