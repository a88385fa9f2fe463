"""Processes are interrupted, killed and stopped, and the run continues."""

import os
import resource
import signal
import time

import numpy as np
import psutil
import pytest

import ftql
from ftql_coordinator.storage.journal import SLOW_FRAME_SECONDS
from helpers.processes import (
    MAX_ROUND_COUNT,
    assert_same_result,
    count_journal_rounds,
    read_journal_rows,
    wait_until,
)

NOISY_ARGUMENTS = ["--noise", "gaussian:0.1", "--bits", "1,3,7", "--loss", 0.1]
ENDLESS_ARGUMENTS = ["--rounds", MAX_ROUND_COUNT, "--out", "run"]
SOLO_PAYOFFS = [3.0, 5.0, 8.0]
HANGING_LEARNER_SOURCE = """
import pathlib, time

class HangingLearner:
    def __init__(self, actions): pass
    def strategy(self): return [1, 0]
    def update(self, action, payoff):
        pathlib.Path("hanging").touch()
        time.sleep(600)
"""


def simulate_noisy(game_path, round_count):
    settings = {"noise": "gaussian:0.1", "bits": [1, 3, 7], "loss": 0.1}
    return ftql.simulate(game_path, rounds=round_count, **settings)


@pytest.fixture
def assert_resumes(start_command, game_path, tmp_path):
    def assert_resumes():
        directory = tmp_path / "run"
        journal_rounds = count_journal_rounds(directory)
        arguments = ["--out", directory, "--resume", "--rounds", journal_rounds + 200, "--json"]
        result = start_command("run", *arguments).read_result()
        assert result["resumed_from"] == journal_rounds > 0
        assert_same_result(result, simulate_noisy(game_path, journal_rounds + 200))

    return assert_resumes


@pytest.fixture
def start_solo_coordinator(start_coordinator):
    """Starts or resumes a one-player run of 6 rounds with exact payoffs."""
    np.save("solo.npy", [SOLO_PAYOFFS])
    arguments = ["solo.npy", "--quantizer", "none", "--rounds", 6, "--out", "run", "--resume"]
    return lambda **options: start_coordinator(*arguments, **options)


def test_killed_agents_and_coordinator_do_not_change_the_result(
    start_coordinator, start_agent, game_path, tmp_path, unused_address
):
    directory = tmp_path / "run"

    def start_party(party, round_count=MAX_ROUND_COUNT):
        if party != "coordinator":
            return start_agent(unused_address, party)
        arguments = [game_path, *NOISY_ARGUMENTS, "--out", directory, "--resume"]
        return start_coordinator(*arguments, "--rounds", round_count, bind=unused_address)

    def wait_for_progress():
        running["coordinator"].wait_for_round(directory, count_journal_rounds(directory))

    running = {party: start_party(party) for party in (0, 1, 2, "coordinator")}
    for killed_parties in ([1], ["coordinator"], [0, 2], ["coordinator", 1]):
        wait_for_progress()
        for party in killed_parties:
            running[party].kill()
            running[party] = start_party(party)
        wait_for_progress()
    running.pop("coordinator").kill()
    round_count = count_journal_rounds(directory) + 200
    result = start_party("coordinator", round_count).read_result()
    assert_same_result(result, simulate_noisy(game_path, round_count))
    for agent in running.values():
        agent.wait_for_exit()


def test_takeover_is_logged(start_coordinator, start_agent):
    coordinator = start_coordinator("--rounds", 20)
    start_agent(coordinator.address, 1)
    with ftql.connect(coordinator.address, 0) as device:
        device.play(device.action())
    start_agent(coordinator.address, 0)
    assert_same_result(coordinator.read_result(), ftql.simulate(rounds=20))
    assert "another agent took over player 0 after round 1" in coordinator.stderr_text


def test_slow_rounds_are_journalled_before_their_feedback(start_solo_coordinator, tmp_path):
    with ftql.connect(start_solo_coordinator().address, 0) as device:
        for round_count in range(1, 6):
            time.sleep(2 * SLOW_FRAME_SECONDS)
            device.play(0)
            assert count_journal_rounds(tmp_path / "run") == round_count


def test_device_does_not_repeat_rounds_that_the_journal_lost(start_solo_coordinator, tmp_path):
    journal_path = tmp_path / "run" / "journal.bin"
    coordinator = start_solo_coordinator()
    with ftql.connect(coordinator.address, 0) as device:
        payoffs = [device.play(2)]
        first_round_journal = journal_path.read_bytes()
        payoffs += [device.play(action) for action in (0, 1, 1)]
        coordinator.kill()
        journal_path.write_bytes(first_round_journal)
        coordinator = start_solo_coordinator(bind=coordinator.address)
        payoffs += [device.play(action) for action in (2, 0)]
        assert device.finished
    assert payoffs == [8, 3, 5, 5, 8, 3]
    result = coordinator.read_result()
    assert (result["resumed_from"], result["mean_payoffs"]) == (1, [[32 / 6]])


@pytest.mark.parametrize(
    ("send_signal", "signal_number", "exit_code"),
    [
        (os.killpg, signal.SIGINT, 130),  # as a terminal sends Ctrl-C
        (os.kill, signal.SIGTERM, 130),
        (os.kill, signal.SIGKILL, -9),
    ],
    ids=["ctrl-c", "sigterm", "kill-9"],
)
def test_signal_leaves_no_process_and_a_resumable_run(
    start_command, assert_resumes, game_path, tmp_path, send_signal, signal_number, exit_code
):
    run = start_command("run", game_path.name, *NOISY_ARGUMENTS, *ENDLESS_ARGUMENTS)
    run.wait_for_round(tmp_path / "run", 0)
    assert len(run.list_group_processes()) >= 4
    send_signal(run.process.pid, signal_number)
    run.wait_for_exit(exit_code)
    run.wait_for_group_exit()
    if signal_number != signal.SIGKILL:
        assert run.stderr_text.startswith("interrupted")
        assert "--resume" in run.stderr_text
    os.chdir(tmp_path / "run")  # the game must be found from any working directory
    assert_resumes()


def test_killing_run_ends_an_agent_whose_learner_hangs(start_command, tmp_path):
    (tmp_path / "custom.py").write_text(HANGING_LEARNER_SOURCE)
    run = start_command("run", "--learner", "custom:HangingLearner")
    wait_until((tmp_path / "hanging").exists)
    assert len(run.list_group_processes()) >= 3
    run.send_signal(signal.SIGKILL)
    run.wait_for_group_exit()


def test_killed_agent_ends_a_resumable_run(start_command, assert_resumes, game_path, tmp_path):
    run = start_command("run", game_path, *NOISY_ARGUMENTS, *ENDLESS_ARGUMENTS)
    run.wait_for_round(tmp_path / "run", 0)
    descendants = psutil.Process(run.process.pid).children(recursive=True)
    next(process for process in descendants if process.net_connections("tcp")).kill()
    assert "signal 9; use --resume to continue" in run.read_error_message(1)
    run.wait_for_group_exit()
    assert_resumes()


def test_full_disk_ends_a_resumable_run(start_command, assert_resumes, game_path, tmp_path):
    start_command(
        "run", game_path, *NOISY_ARGUMENTS, "--rounds", 100, "--out", "run"
    ).wait_for_exit()
    max_file_size = (tmp_path / "run" / "journal.bin").stat().st_size + 3000

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))

    run = start_command("run", *ENDLESS_ARGUMENTS, "--resume", prepare=limit_file_size)
    assert "cannot write run/journal.bin: File too large; use --resume" in run.read_error_message(1)
    run.wait_for_group_exit()
    assert_resumes()


@pytest.mark.parametrize("signal_number", [signal.SIGSTOP, signal.SIGKILL], ids=["stop", "kill"])
def test_play_continues_under_a_deadline_and_the_agent_rejoins(
    start_command, start_coordinator, start_agent, tmp_path, signal_number
):
    directory = tmp_path / "run"

    def read_presence_flags():
        return read_journal_rows(directory)[1][3::6]  # player 1's; a record has 3 bytes here

    coordinator = start_coordinator("--deadline", 20, *ENDLESS_ARGUMENTS)
    start_agent(coordinator.address, 0)
    agent = start_agent(coordinator.address, 1)
    coordinator.wait_for_round(directory, 0)
    agent.send_signal(signal_number)
    wait_until(lambda: read_presence_flags().endswith(bytes(10)))
    if signal_number == signal.SIGSTOP:
        agent.send_signal(signal.SIGCONT)
    else:
        start_agent(coordinator.address, 1)
    wait_until(lambda: read_presence_flags().endswith(b"\x01" * 10))
    coordinator.kill()
    arguments = ["--out", "run", "--resume", "--rounds", count_journal_rounds(directory), "--json"]
    replay = start_command("run", *arguments).read_result()
    assert replay["missed_rounds"][1] == read_presence_flags().count(0) >= 10


def test_unreported_player_is_named_and_not_converged(start_command, start_agent, tmp_path):
    arguments = ["--deadline", 1, "--rounds", 300, "--out", "run", "--bind", "tcp://127.0.0.1:0"]
    coordinator = start_command("coordinator", "prisoners-dilemma", *arguments)
    agent = start_agent(coordinator.address, 0)
    with ftql.connect(coordinator.address, 1) as device:
        device.play(1)  # the equilibrium action, which is then repeated to the end
    coordinator.wait_for_exit()
    agent.wait_for_exit()
    result = ftql.Result.load(tmp_path / "run")
    assert result.missed_rounds[1] == 299
    assert (result.unreported_players, result.converged) == ([1], 0)
    assert "report" in coordinator.stdout_text
