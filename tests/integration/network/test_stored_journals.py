"""Journals of each format version resume. Version 1 gives the digests that release 0.1 gave."""

import shutil

import pytest

import ftql
from helpers.paths import FIXTURES


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("agent-bits", {"rounds": 1000}, (953, [3, 2], [0, 0], "4b953bd8a6bf01d4")),
        (
            "deadline",
            {"rounds": 2000, "deadline": 60_000},
            (1889, [1, 1], [19, 0], "39e939cfdac061fb"),
        ),
    ],
)
def test_version_1_run_resumes_with_its_own_default_learner(tmp_path, name, settings, expected):
    directory = shutil.copytree(FIXTURES / f"networked-run-v1-{name}-unfinished", tmp_path / "run")
    result = ftql.run(out=directory, resume=True, **settings)
    assert (result.resumed_from, result.bits, result.missed_rounds, result.digest) == expected


def test_version_2_journal_gives_its_stored_result(tmp_path):
    directory = FIXTURES / "networked-run-v2"
    shutil.copy(directory / "journal.bin", tmp_path)
    stored = ftql.Result.load(directory)
    result = ftql.run(out=tmp_path, resume=True)
    assert (result.resumed_from, result.digest) == (stored.config["rounds"], stored.digest)
