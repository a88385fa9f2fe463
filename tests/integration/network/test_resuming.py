"""How `--resume` and `--archive` treat a run directory."""

import io
import shutil

import numpy as np
import pytest

import ftql
from ftql_coordinator.storage.journal import Journal, RecordKind
from ftql_protocol.errors import InputError
from helpers.cli import invoke_cli_json
from helpers.paths import FIXTURES
from helpers.processes import MAX_ROUND_COUNT, assert_same_result, count_journal_rounds


@pytest.fixture
def run_directory(game_path, tmp_path):
    """A finished run, whose last frame is short."""
    ftql.run(game_path, rounds=50, batch=4, seed=2, out=tmp_path / "run")
    return tmp_path / "run"


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def extend_run(game_path, directory, round_count):
    """Check the extended run, and return the rounds taken from the journal and the log lines."""
    log_lines = []
    result = ftql.run(out=directory, resume=True, rounds=round_count, notify=log_lines.append)
    expected = ftql.simulate(game_path, rounds=round_count, batch=4, seed=2)
    assert_same_result(result.to_dict(), expected)
    assert ftql.Result.load(directory).digest == result.digest
    stall_prefixes = ("waiting", "play continues")
    return result.resumed_from, [line for line in log_lines if not line.startswith(stall_prefixes)]


def test_finished_run_is_extended_repeatedly(game_path, run_directory):
    assert extend_run(game_path, run_directory, 80) == (48, [])
    assert extend_run(game_path, run_directory, 99) == (80, [])
    assert extend_run(game_path, run_directory, 99) == (99, [])


def test_truncated_record_is_saved_and_its_rounds_are_replayed(game_path, run_directory):
    intact = (run_directory / "journal.bin").read_bytes()
    journal = Journal(io.BytesIO(intact))
    journal.reopen(batch_size=4)
    tail = journal.read_corrupt_tail()
    (run_directory / "journal.bin").write_bytes(intact[: 12 - len(tail)])
    resumed_from, [log_line] = extend_run(game_path, run_directory, 50)
    assert resumed_from == 48
    assert "12 bytes are corrupt" in log_line
    assert (run_directory / "journal.bin.cut").read_bytes() == tail[:12]


def test_different_settings_are_rejected_without_changing_files(run_directory):
    original_files = read_files(run_directory)
    for change, message in [
        ({"seed": 3}, "seed.2.*, not 3"),
        ({"bits": 4}, "bits.1.*, not 4"),
        ({"noise": "uniform:1"}, "noise.none.*, not uniform:1"),
        ({"learner": "exp3"}, "cannot resume"),
        ({"rounds": 20}, "use `rounds=50` or more"),
        ({"game": "stag-hunt"}, "payoffs"),
        ({"resume": False}, "`resume`"),
    ]:
        with pytest.raises(InputError, match=message):
            ftql.run(**{"out": run_directory, "resume": True} | change)
        assert read_files(run_directory) == original_files


def test_changed_game_is_rejected(game_path, run_directory):
    np.save(game_path, np.load(game_path) + np.eye(3, 4) * 1e-9)
    with pytest.raises(InputError, match=r"cannot resume.*payoffs"):
        ftql.run(out=run_directory, resume=True, rounds=60)


def test_replay_detects_a_change_that_the_fingerprint_misses(game_path, run_directory, monkeypatch):
    original_files = read_files(run_directory)
    fingerprint = ftql.load_game(str(game_path)).compute_fingerprint()
    np.save(game_path, np.load(game_path)[:, ::-1])
    monkeypatch.setattr(ftql.TableGame, "compute_fingerprint", lambda game: fingerprint)
    with pytest.raises(InputError, match="does not replay"):
        ftql.run(out=run_directory, resume=True, rounds=60)
    assert read_files(run_directory) == original_files


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (b"ftql journal 3\n", "from a newer ftql"),
        (b"plain text", "not a journal"),
        (b"ftql journal 1\n?", "corrupt"),
    ],
)
def test_unreadable_journal_is_not_modified(game_path, run_directory, header, message):
    with (run_directory / "journal.bin").open("r+b") as file:
        file.write(header)
    original_files = read_files(run_directory)
    with pytest.raises(InputError, match=message):
        ftql.run(game_path, out=run_directory, resume=True)
    assert read_files(run_directory) == original_files


@pytest.mark.parametrize("settings", [b'{"game":"trap:game"}', b'{"learner":["trap:Learner"]}'])
def test_import_path_in_a_journal_is_not_loaded(tmp_path, monkeypatch, settings):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trap:game").touch()
    with (tmp_path / "journal.bin").open("w+b") as file:
        body = b'{"fingerprint":"","settings":%s}' % settings
        Journal(file).write_metadata(RecordKind.SETTINGS, body)
    with pytest.raises(InputError, match="not loaded from a journal"):
        ftql.run(out=tmp_path, resume=True)


def test_resume_without_a_journal_needs_a_game(start_command, tmp_path):
    message = start_command("run", "--out", "typo", "--resume").read_error_message(2)
    assert "nothing to resume in typo" in message
    assert not (tmp_path / "typo").exists()
    run = start_command("run", "stag-hunt", "--rounds", 5, "--out", "new", "--resume", "--json")
    assert run.read_result()["resumed_from"] == 0
    assert "starting at round 1" in run.stderr_text


def test_two_coordinators_cannot_share_a_directory(start_coordinator):
    assert start_coordinator("stag-hunt", "--out", "run").address
    for resume_arguments in ([], ["--resume"]):
        second = start_coordinator("stag-hunt", "--out", "run", *resume_arguments)
        assert "is using run" in second.read_error_message(2)


def test_archive_resumes_only_an_unfinished_run(start_coordinator, start_agent, tmp_path):
    def start_run(round_count):
        coordinator = start_coordinator("stag-hunt", "--archive", "runs", "--rounds", round_count)
        start_agent(coordinator.address, "0-1")
        return coordinator

    for _ in range(2):
        assert start_run(20).read_result()["resumed_from"] == 0
    third_directory = tmp_path / "runs" / "run-3"
    for _ in range(2):
        coordinator = start_run(MAX_ROUND_COUNT)
        coordinator.wait_for_round(third_directory, count_journal_rounds(third_directory))
        coordinator.kill()
    assert "starting at round 1" not in coordinator.stderr_text
    start_run(20).wait_for_exit()
    finished_runs = sorted(path.parent.name for path in tmp_path.glob("runs/*/result.json"))
    assert finished_runs == ["run-1", "run-2", "run-4"]


def test_stored_run_loads_and_resumes(tmp_path):
    directory = shutil.copytree(FIXTURES / "networked-run-v1", tmp_path / "run")
    stored = ftql.Result.load(directory)
    assert stored.wire.stream_bytes_down == 12 * (3 + 5)
    assert stored.wire.overhead_bytes
    simulated = invoke_cli_json("simulate", "--config", directory / "config.toml")
    assert simulated["digest"] == stored.digest
    result = ftql.run(out=directory, resume=True, rounds=30)
    assert result.resumed_from == 12
    settings = {"preset": "paper", "bits": [2, 8], "noise": "uniform:0.1"}
    assert_same_result(result.to_dict(), ftql.simulate("stag-hunt", rounds=30, **settings))


def test_stored_journal_of_an_interrupted_run_resumes(tmp_path):
    shutil.copy(FIXTURES / "journal-v1.bin", tmp_path / "journal.bin")
    journal_rounds = count_journal_rounds(tmp_path)
    result = ftql.run(out=tmp_path, resume=True, rounds=journal_rounds + 10)
    expected = ftql.simulate("chicken", preset="paper", bits=3, batch=2, rounds=journal_rounds + 10)
    assert result.resumed_from == journal_rounds > 0
    assert_same_result(result.to_dict(), expected)
