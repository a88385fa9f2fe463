"""The HTML files that `ftql report` writes, and the input that it rejects."""

import json
import re
import shutil

import numpy as np
import pytest
from msgspec import structs

import ftql
from helpers.cli import invoke_cli, invoke_cli_json
from helpers.reports import ParsedReport, get_legend_labels, make_sweep, rerun_from_report

pytestmark = pytest.mark.filterwarnings("error")

FILE_SIGNATURES = {"svg": b"<?xml", "pdf": b"%PDF", "png": b"\x89PNG"}


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    ftql.simulate("coordination", replicas=30, rounds=1000, out=directory)
    return directory


@pytest.mark.slow
def test_run_report_is_self_contained_and_repeats_its_run(run_directory, tmp_path):
    paths = invoke_cli_json("report", run_directory, "--out", tmp_path)
    assert paths == {"report": str(tmp_path / "report.html"), "figures": str(tmp_path / "figures")}
    report = ParsedReport(tmp_path / "report.html")
    assert "script" not in report.tags
    assert not re.search(r"url\(|@import|https?:", report.source)
    assert all(url.startswith("data:") for url in report.urls)
    assert "settled on a Nash equilibrium" in report.get_texts("p")[1]
    measures = ["regret", "welfare", "played-nash-conv", "frequency-nash-conv", "payload-bits-down"]
    names = [f"{measure}-rounds" for measure in measures]
    names += ["strategy-0", "strategy-1", "phase", "nashconv-rounds", "nashconv-bits", "traffic"]
    figure_paths = [text for text in report.get_texts("code") if text.startswith("figures/")]
    assert figure_paths == [f"figures/{name}" for name in names]
    for file_format, signature in FILE_SIGNATURES.items():
        for name in names:
            content = (tmp_path / "figures" / f"{name}.{file_format}").read_bytes()
            assert content.startswith(signature)
    expected_digest = ftql.Result.load(run_directory).digest
    assert rerun_from_report(report, tmp_path / "rerun")["digest"] == expected_digest


@pytest.mark.slow
def test_report_escapes_names_without_font_warnings(tmp_path):
    action_names = [["<script>", "=1+1", "_hidden"], ["$x^$", "合作", "नमस्ते\x1b"]]
    title = '</title><script>"{{ 1 }}$x'
    game = ftql.TableGame(
        np.ones((2, 3, 3)), title, player_names=['"><b>', "$y_$"], action_names=action_names
    )
    ftql.simulate(game, rounds=20, out=tmp_path)
    assert invoke_cli("report", tmp_path).stderr == ""
    report = ParsedReport(tmp_path / "report.html")
    assert not {"script", "b"} & set(report.tags)
    assert "\x1b" not in report.source
    assert report.get_texts("h1") == [title]
    assert {*action_names[0], "$x^$", "合作", "नमस्ते\\x1b"} <= report.get_figure_texts()
    figure = ftql.Result.load(tmp_path).plot()
    assert get_legend_labels(figure.axes[0]) == action_names[0]
    figure.savefig(tmp_path / "with-titles.png")


@pytest.mark.slow
def test_sweep_report_repeats_its_sweep(tmp_path):
    vary = {"bits": range(1, 4), "rate": [(1, 0.5), (2, 0.5)]}
    sweep = ftql.sweep("stag-hunt", vary=vary, rounds=50, replicas=4, jobs=1, out=tmp_path)
    report = ParsedReport(ftql.report(tmp_path))
    assert {"Theorem 1 (local, sufficient)", "rate = 2,0.5"} <= report.get_figure_texts()
    cells = rerun_from_report(report, tmp_path / "rerun")["cells"]
    assert [cell["digest"] for cell in cells] == [cell.digest for cell in sweep.cells]


@pytest.mark.slow
@pytest.mark.parametrize("goal", [{"target": 0.8}, {"metric": "played_nash_conv"}], ids=str)
def test_plan_report_repeats_its_plan(goal, tmp_path):
    plan = ftql.plan("prisoners-dilemma", quantizer="nearest", rounds=2000, replicas=40, **goal)
    report = ParsedReport(ftql.report(plan, tmp_path))
    assert report.get_texts("p")[1].startswith(f"{plan.bits} bits per payoff")
    assert report.get_texts("pre")[0] == plan.command
    assert rerun_from_report(report, tmp_path / "rerun") == plan.to_dict()


def test_plan_without_an_answer_reports_its_reason(tmp_path):
    plan = ftql.plan("matching-pennies", out=tmp_path)
    conclusion = ParsedReport(ftql.report(tmp_path)).get_texts("p")[1]
    assert conclusion.startswith("No bit width reaches the target: ")
    assert "pure" in conclusion
    assert "`" not in conclusion
    assert plan.plot()._repr_png_().startswith(b"\x89PNG")


def make_result_editor(**changes):
    def edit_result(directory):
        path = directory / "result.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit_result


def make_file_writer(filename, content):
    return lambda directory: (directory / filename).write_text(content)


@pytest.mark.parametrize(
    ("corrupt_directory", "expected"),
    [
        (shutil.rmtree, "No such file"),
        (lambda directory: [path.unlink() for path in directory.iterdir()], "holds no results"),
        (
            lambda directory: (directory / "result.json").rename(directory / "journal.bin"),
            "not a journal",
        ),
        (lambda directory: (directory / "result.json").unlink(), "unfinished"),
        (make_file_writer("result.json", "{"), "corrupt"),
        (make_file_writer("history.npz", "?"), "corrupt"),
        (make_file_writer("plan.json", ""), "corrupt"),
        (make_result_editor(config={}), "corrupt"),
        (make_result_editor(verdict="fine"), "corrupt"),
        (make_result_editor(strategies=[[[1]], [[1]]]), "corrupt"),
        (make_result_editor(version=99), "version 99"),
        (make_file_writer("report.html", "another page"), "not written by ftql"),
        (make_file_writer("figures", ""), "cannot write"),
    ],
)
def test_invalid_directory_is_rejected(run_directory, tmp_path, corrupt_directory, expected):
    directory = shutil.copytree(run_directory, tmp_path / "run")
    corrupt_directory(directory)
    with pytest.raises(ftql.InputError, match=expected):
        ftql.report(directory)
    assert not (directory / "figures").is_dir()


def test_invalid_arguments_are_rejected(run_directory, tmp_path):
    for arguments, expected in [
        ([""], "must be a path"),
        ([run_directory, ""], "`out` must be a path"),
        ([ftql.Result.load(run_directory)], "`out` is required"),
        ([3, tmp_path], "not int"),
    ]:
        with pytest.raises(ftql.InputError, match=expected):
            ftql.report(*arguments)


def test_unfinished_sweep_is_rejected(tmp_path):
    structs.replace(make_sweep({"bits": [1]}, [1]), cells=[]).save(tmp_path)
    assert "unfinished" in invoke_cli("report", tmp_path, expect=2).stderr
