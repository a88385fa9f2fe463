"""Sweeps that run in the test's own process: axes, cells, validation and storage."""

import csv
import itertools
import shutil
import sys

import numpy as np
import pytest
from msgspec import structs

import ftql
from ftql.runners.processes import WorkerPool
from ftql.storage.files import SaveError
from ftql.sweeps.cell import MEASURES, Cell
from ftql.sweeps.data import pool_seeds
from helpers.cli import invoke_cli, invoke_cli_json
from helpers.paths import FIXTURES, ROOT

SHORT_RUN = {"rounds": 200, "replicas": 3}
DILEMMA = [[[3, 0], [5, 1]], [[3, 5], [0, 1]]]


class AlwaysDefect:
    def __init__(self, actions):
        pass

    def strategy(self):
        return [0, 1]

    def update(self, action, payoff):
        pass


def get_digests(sweep):
    return [cell.digest for cell in sweep.cells]


def test_each_cell_equals_the_same_simulation():
    vary = {"bits": range(1, 4), "loss": np.array([0, 0.2])}
    sweep = ftql.sweep("stag-hunt", vary=vary, seed=5, **SHORT_RUN)
    expected_order = list(itertools.product([1, 2, 3], [0, 0.2]))
    assert [tuple(cell.varied.values()) for cell in sweep.cells] == expected_order
    for cell in sweep.cells:
        result = ftql.simulate("stag-hunt", seed=5, **cell.varied, **SHORT_RUN)
        for name in ("digest", "converged", "nash_conv", "played_nash_conv", "verdict"):
            assert getattr(cell, name) == getattr(result, name)
        assert cell.payload_bits_down == 200 * 3 * 2 * cell.varied["bits"]
    assert len(set(get_digests(sweep))) == 6


def test_short_sweep_starts_no_worker(monkeypatch):
    monkeypatch.delattr(WorkerPool, "__enter__")
    assert len(ftql.sweep("stag-hunt", vary={"bits": range(1, 5)}, **SHORT_RUN).cells) == 4


def test_cells_that_together_exceed_the_memory_limit_start_no_worker(monkeypatch):
    # A player is estimated at 50 kB, so this limit fits one cell of two players, but not two cells.
    monkeypatch.setattr("ftql.sweeps.execution.MAX_RUN_BYTES", 200_000)
    monkeypatch.delattr(WorkerPool, "__enter__")
    sweep = ftql.sweep(DILEMMA, vary={"seed": [0, 1]}, learner=AlwaysDefect, rounds=5)
    assert [cell.mean_payoff for cell in sweep.cells] == [1, 1]


def test_played_nash_conv_includes_exploration():
    # A probability of 0.5 on uniform exploration plays the dominated action in 1/4 of the rounds.
    # Against that, cooperating loses 2/4 + 3/4, so each player can gain 1/4 × 5/4.
    options = {"preset": "paper", "explore": (0.5, 0), "rounds": 4000, "replicas": 16, "jobs": 1}
    sweep = ftql.sweep(DILEMMA, vary={"learner": ["ftql", AlwaysDefect]}, **options)
    exploring, defecting = sweep.cells
    assert exploring.played_nash_conv == pytest.approx(0.625, abs=0.05)
    assert exploring.nash_conv < 0.1
    assert defecting.played_nash_conv == 0


def test_pooled_seeds_equal_hand_computed_totals():
    sweep = ftql.sweep("stag-hunt", vary={"bits": [1, 2], "seed": [0, 1]}, **SHORT_RUN)
    first, second, *others = sweep.cells
    first = structs.replace(first, converged=1.0, played_nash_conv=0.5, nash_conv=1.0)
    second = structs.replace(second, converged=1 / 3, played_nash_conv=None, nash_conv=2.0)
    pooled = pool_seeds(structs.replace(sweep, cells=[first, second, *others]))
    assert pooled.axes == {"bits": [1, 2]}
    cell = pooled.cells[0]
    assert (cell.varied, cell.replicas, cell.stable_count) == ({"bits": 1}, 6, 4)
    assert (cell.nash_conv, cell.played_nash_conv) == (1.5, None)
    assert cell.payload_bits_down == 200 * 6 * 2
    assert cell.interval == pytest.approx((0.300, 0.903), abs=1e-3)  # Wilson's for 4 of 6


def test_every_cell_field_is_a_documented_measure():
    assert ["varied", *MEASURES, "curves"] == list(Cell.__struct_fields__)
    page = (ROOT / "docs" / "sweeps.md").read_text(encoding="utf-8")
    assert [name for name in MEASURES if f"`{name}`" not in page] == []


def test_command_writes_typed_cells_and_csv(tmp_path):
    printed = invoke_cli_json(
        *("sweep", "channels", "--vary", "devices=3,4", "--vary", "capacities=1,0.8;1,0.5,0.2"),
        *("--vary", "noise=none,uniform:0.1", "--rounds", 50, "--out", tmp_path),
    )
    params = {"devices": 4, "capacities": [1, 0.5, 0.2]}
    result = ftql.simulate("channels", game_params=params, noise="uniform:0.1", rounds=50)
    assert len(printed["cells"]) == 8
    expected_entries = params | {"noise": "uniform:0.1", "digest": result.digest}
    assert expected_entries.items() <= printed["cells"][-1].items()
    rows = list(csv.DictReader((tmp_path / "cells.csv").read_text().splitlines()))
    assert len(rows) == 8
    assert rows[-1]["capacities"] == "1,0.5,0.2"
    assert float(rows[-1]["played_nash_conv"]) == result.played_nash_conv
    assert ftql.Sweep.load(tmp_path).to_dict() == printed


@pytest.mark.parametrize(
    ("name", "text", "labels", "last_settings"),
    [
        ("bits", "1..2,4", [1, 2, 4], {"bits": 4}),
        ("bits", "1,4;2", [[1, 4], 2], {"bits": 2}),
        ("rate", "1,0.8;0.5,0.6", [[1, 0.8], [0.5, 0.6]], {"rate": (0.5, 0.6)}),
        ("rate", "1,0.8", [[1, 0.8]], {"rate": (1, 0.8)}),
        ("range", "0,1|0,1;0,2", [[[0, 1]], [[0, 1], [0, 2]]], {"range": "0,1;0,2"}),
        ("seed", "3..4", [3, 4], {"seed": 4}),
        ("g.seed", "3..4", [3, 4], {"game_params": {"seed": 4}}),
        ("baseline", "true,false", [True, False], {"learner_params": {"baseline": False}}),
        ("l.1:baseline", "false", [False], {"learner_params": {"1:baseline": False}}),
        ("learner", "FTQL,exp3", ["ftql", "exp3"], {"learner": "exp3"}),
    ],
)
def test_axis_text_is_parsed(name, text, labels, last_settings):
    sweep = ftql.sweep("random", vary={name: text}, **SHORT_RUN)
    assert sweep.axes == {name: labels}
    assert sweep.cells[-1].digest == ftql.simulate("random", **last_settings, **SHORT_RUN).digest


def test_cells_with_equal_effective_settings_run_once():
    progress_calls = []
    sweep = ftql.sweep(
        DILEMMA,
        vary={"bits": [1, 2], "quantizer": ["nearest", "none"]},
        progress=lambda *counts: progress_calls.append(counts),
        **SHORT_RUN,
    )
    unquantized_digest = ftql.simulate(DILEMMA, quantizer="none", **SHORT_RUN).digest
    assert [cell.code_bits for cell in sweep.cells] == [1, 64, 2, 64]
    assert get_digests(sweep)[1::2] == [unquantized_digest, unquantized_digest]
    assert progress_calls == [(0, 3), (1, 3), (2, 3), (3, 3)]


def test_cell_drops_settings_that_it_does_not_use():
    vary = {"learner": ["exp3", "fictitious-play"], "loss": [0, 0.3]}
    shared = {"learner_params": {"discount": 0.5}, "burst": 3}
    sweep = ftql.sweep(DILEMMA, vary=vary, **shared, **SHORT_RUN)
    assert get_digests(sweep)[::3] == [
        ftql.simulate(DILEMMA, learner="exp3", **SHORT_RUN).digest,
        ftql.simulate(DILEMMA, learner="fictitious-play", loss=0.3, **shared, **SHORT_RUN).digest,
    ]


def test_guaranteed_bits_depend_on_game_and_noise():
    vary = {"game": "prisoners-dilemma,matching-pennies", "noise": "none,uniform:3,gaussian:1"}
    sweep = ftql.sweep(vary=vary, rounds=10)
    # d* = 1, so the spacing must be below 1/3. That takes 5/31 without noise, and 11/63 with it.
    assert [cell.bits_guaranteed for cell in sweep.cells] == [5, 6, None, None, None, None]


@pytest.mark.parametrize(
    ("vary", "settings", "message"),
    [
        ({}, {}, "`vary` is required"),
        ({"seed": "1..1000000000000"}, {}, "at most 100,000 cells"),
        ({"seed": "1..10^12"}, {}, "a range is like 1..8"),
        ({"seed": itertools.count()}, {}, "at most 100,000 cells"),
        ({"seed": "0..999", "rounds": "1..999"}, {}, "at most 100,000 cells"),
        ({"bits": "8..1"}, {}, "ascending"),
        ({"loss": "0..0.5"}, {}, "list other values"),
        ({"bits": "1,,2"}, {}, "empty value"),
        ({"bits": "1,2,1"}, {}, "duplicate value"),
        ({"bits": 3}, {}, "list or range"),
        ({"bitz": "1"}, {}, "did you mean 'bits'"),
        ({"bits": "30..33"}, {}, "at bits=33: `bits` must be .*32"),
        ({"devices": "2,0"}, {}, "at devices=0: .*devices.* must be"),
        ({"bits": "1,2"}, {"bits": 3}, "both set and varied"),
        ({"seed": "1,2"}, {"seed": 0}, "both set and varied"),
        ({"devices": "2"}, {"game_params": {"devices": 3}}, "both set and varied"),
        ({"devices": "2", "g.devices": "3"}, {}, "varied twice"),
        ({"bits": "1,2"}, {"quantizer": "none"}, "at bits=1: .*`bits`"),
        ({"learner": "ftql,exp3"}, {"learner_params": {"discount": 1}}, "parameter 'discount'"),
        ({"deadline": "1,2"}, {}, "does not accept `deadline`"),
        ({"bits": "1"}, {"trace": True}, "does not accept `trace`"),
        ({"bits": "1"}, {"jobs": 0}, "`jobs` must be"),
        ({"bits": "1"}, {"jobs": 2, "scheduler": "unused"}, "remove `jobs`"),
    ],
)
def test_invalid_grid_is_rejected_before_any_output(tmp_path, vary, settings, message):
    with pytest.raises((ftql.InputError, ftql.GameError), match=message):
        ftql.sweep("channels", vary=vary, out=tmp_path / "grid", **settings)
    assert not (tmp_path / "grid").exists()


def test_command_rejects_axis_without_values():
    assert "NAME=VALUES" in invoke_cli("sweep", "--vary", "bits", expect=2).stderr


def test_scheduler_requires_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ftql.InputError, match="requires Dask"):
        ftql.sweep(vary={"bits": [1]}, scheduler="unused")


def test_csv_escapes_formulas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("=1+1.npy", DILEMMA)
    ftql.sweep(vary={"game": ["=1+1.npy"]}, rounds=5, out="grid")
    assert (tmp_path / "grid" / "cells.csv").read_text().splitlines()[1].startswith("'=1+1.npy,")


@pytest.fixture
def sweep_options(tmp_path):
    game_path = tmp_path / "game.npy"
    np.save(game_path, DILEMMA)
    return {"game": game_path, "vary": {"bits": [1, 2]}, "rounds": 20, "out": tmp_path / "grid"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"resume": False}, "or use `resume`"),
        ({"rounds": 30}, "began with rounds 20, not 30"),
        ({"seed": 1}, "began with seed at its default, not 1"),
        ({"vary": {"bits": [1, 3]}}, "began with bits 1,2, not 1,3"),
        ({"vary": {"seed": [1, 2]}}, "varies bits, not seed"),
        ({"game": np.negative(DILEMMA)}, "payoffs differ"),
    ],
)
def test_directory_is_not_reused_for_another_sweep(sweep_options, changes, message):
    def read_files():
        return {path.name: path.read_bytes() for path in sweep_options["out"].iterdir()}

    ftql.sweep(**sweep_options)
    original_files = read_files()
    with pytest.raises(ftql.InputError, match=message):
        ftql.sweep(**sweep_options | {"resume": True} | changes)
    assert read_files() == original_files


def test_resume_reads_options_from_directory(sweep_options):
    original = ftql.sweep(**sweep_options)
    resumed = ftql.sweep(out=sweep_options["out"], resume=True)
    assert resumed == structs.replace(original, resumed_cells=2)


def test_save_does_not_overwrite(tmp_path):
    (tmp_path / "cells.csv").write_text("unrelated")
    with pytest.raises(ftql.InputError, match=r"already holds cells\.csv"):
        ftql.Sweep.load(FIXTURES / "sweep-v1").save(tmp_path)
    assert (tmp_path / "cells.csv").read_text() == "unrelated"


def test_failed_save_keeps_result_and_checkpoint(sweep_options):
    obstacle = sweep_options["out"] / "cells.csv"
    with pytest.raises(SaveError, match=r"cannot write .*cells\.csv") as raised:
        ftql.sweep(**sweep_options, progress=lambda *counts: obstacle.mkdir(exist_ok=True))
    obstacle.rmdir()
    resumed = ftql.sweep(**sweep_options, resume=True)
    assert resumed == structs.replace(raised.value.result, resumed_cells=2)


def test_resume_does_not_import_stored_names(tmp_path):
    ftql.sweep(DILEMMA, vary={"learner": ["ftql", AlwaysDefect]}, rounds=5, jobs=1, out=tmp_path)
    with pytest.raises(ftql.InputError, match="import path"):
        ftql.sweep(out=tmp_path, resume=True)


def test_version_1_sweep_opens_and_round_trips(tmp_path):
    sweep = ftql.Sweep.load(FIXTURES / "sweep-v1")
    assert sweep.axes == {"bits": [1, 2], "quantizer": ["nearest", "none"]}
    assert [row["code_bits"] for row in sweep.rows()] == [1, 64, 2, 64]
    assert {cell.played_nash_conv for cell in sweep.cells} == {None}
    sweep.save(tmp_path)
    assert ftql.Sweep.load(tmp_path) == sweep


def test_unfinished_version_1_sweep_resumes(tmp_path):
    directory = shutil.copytree(FIXTURES / "sweep-v1-unfinished", tmp_path / "grid")
    finished = ftql.Sweep.load(FIXTURES / "sweep-v1")
    resumed = ftql.sweep(out=directory, resume=True)
    assert resumed.resumed_cells == 1
    assert resumed.cells[0] == finished.cells[0]
    assert [cell.played_nash_conv is None for cell in resumed.cells] == [True, False, False, False]
    assert ftql.Sweep.load(directory) == resumed


@pytest.mark.parametrize(
    ("original", "replacement"),
    [('"cells":[', '"cells":[3,'), ('"bits":[1,2]', '"bits":[2,1]'), ('"digest"', '"other"')],
)
def test_corrupt_sweep_is_rejected(tmp_path, original, replacement):
    text = (FIXTURES / "sweep-v1" / "sweep.json").read_text()
    (tmp_path / "sweep.json").write_text(text.replace(original, replacement))
    with pytest.raises(ftql.InputError, match="corrupt"):
        ftql.Sweep.load(tmp_path)
