"""Stored data of each format version. Digests of version 1 are those that release 0.1 gave."""

import json
import shlex
import shutil
from contextlib import chdir

import pytest

import ftql
from ftql.api.reports import build_page
from helpers.cli import invoke_cli_json
from helpers.paths import FIXTURES
from helpers.reports import ParsedReport, rerun_from_report

SWEEP_ARGUMENTS = "stag-hunt --vary bits=1,2 --vary learner=ftql,exp3 --rounds 60 --replicas 3"
SWEEP_DIGESTS = ["33d7a20b66f3584b", "9184e82bccafe571", "151a47ffaa231e92", "5808fafadaada45c"]
CONFIG_TEXT = 'game = "stag-hunt"\nrounds = 60\nreplicas = 3\n'


def get_digests(entries):
    return [entry["digest"] for entry in entries]


@pytest.fixture
def unfinished_sweep(tmp_path):
    return shutil.copytree(FIXTURES / "sweep-v1-learners-unfinished", tmp_path / "sweep")


@pytest.mark.parametrize("arguments", ["", SWEEP_ARGUMENTS])
def test_version_1_sweep_finishes_with_its_own_default_learner(unfinished_sweep, arguments):
    command = ("sweep", *arguments.split(), "--out", unfinished_sweep, "--resume")
    for expected_resumed_count in (1, 4):
        printed = invoke_cli_json(*command)
        assert get_digests(printed["cells"]) == SWEEP_DIGESTS
        assert printed["resumed_cells"] == expected_resumed_count


def test_version_1_sweep_refuses_to_resume_with_change_detection(unfinished_sweep):
    with pytest.raises(ftql.InputError, match="it began with learner_params"):
        ftql.sweep(out=unfinished_sweep, resume=True, learner_params={"change_detection": True})


def test_report_repeats_a_version_1_sweep(unfinished_sweep, tmp_path):
    page = build_page(ftql.sweep(out=unfinished_sweep, resume=True))
    command_line, config_text = page.sections[-1].code_blocks
    (tmp_path / "config.toml").write_text(config_text)
    with chdir(tmp_path):
        printed = invoke_cli_json(*shlex.split(command_line)[1:])
    assert get_digests(printed["cells"]) == SWEEP_DIGESTS


def test_version_1_plan_repeats_from_its_command_and_its_report(tmp_path):
    directory = FIXTURES / "plan-v1-defaults"
    expected_digests = get_digests(json.loads((directory / "plan.json").read_text())["widths"])
    arguments = shlex.split(ftql.Plan.load(directory).command)[2:]
    assert invoke_cli_json("simulate", *arguments)["digest"] == expected_digests[-1]
    report = ParsedReport(ftql.report(directory, tmp_path))
    assert get_digests(rerun_from_report(report, tmp_path / "rerun")["widths"]) == expected_digests


@pytest.mark.parametrize(
    ("arguments", "expected_digests"),
    [
        ("--vary bits=1,2 --vary learner=ftql,exp3", SWEEP_DIGESTS),
        ("--vary bits=1,2 --vary learner=exp3", SWEEP_DIGESTS[1::2]),
        ("--vary bits=1,2 --learner exp3", SWEEP_DIGESTS[1::2]),
        ("--vary bits=1,2 --learner ftql", SWEEP_DIGESTS[::2]),
    ],
)
def test_version_1_config_keeps_its_default_learner(tmp_path, arguments, expected_digests):
    path = tmp_path / "config.toml"
    path.write_text(f"version = 1\n{CONFIG_TEXT}")
    printed = invoke_cli_json("sweep", "--config", path, *arguments.split())
    assert get_digests(printed["cells"]) == expected_digests


@pytest.mark.parametrize("version_line", ["", "version = 2\n"])
def test_other_config_has_the_current_default_learner(tmp_path, version_line):
    path = tmp_path / "config.toml"
    path.write_text(version_line + CONFIG_TEXT)
    config = invoke_cli_json("simulate", "--config", path)["config"]
    assert config["learner_params"] == {"change_detection": True}


@pytest.mark.parametrize(
    ("result_class", "name", "filename"),
    [
        (ftql.Result, "networked-run-v2", "result.json"),
        (ftql.Sweep, "sweep-v2", "sweep.json"),
        (ftql.Plan, "plan-v2", "plan.json"),
    ],
)
def test_version_2_opens_whole(result_class, name, filename, tmp_path):
    result_class.load(FIXTURES / name).save(tmp_path)
    for stored_path in (FIXTURES / name).glob("*.json"):
        stored = json.loads(stored_path.read_text())
        saved = json.loads((tmp_path / stored_path.name).read_text())
        assert {key: saved[key] for key in stored} == stored
    assert json.loads((tmp_path / filename).read_text())["version"] == 2


def test_version_2_run_repeats_from_its_config():
    directory = FIXTURES / "networked-run-v2"
    printed = invoke_cli_json("simulate", "--config", directory / "config.toml")
    assert printed["digest"] == ftql.Result.load(directory).digest
