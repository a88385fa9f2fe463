"""A failure is reported in one line that names its cause."""

import resource
import signal

import msgpack
import pytest
import zmq

from ftql_protocol import messages
from helpers.cli import invoke_cli
from helpers.processes import MAX_ROUND_COUNT

LEARNER_SOURCE = """
import os

class RaisingLearner:
    def __init__(self, actions): self.update_count = 0
    def strategy(self): return [0.5, 0.5]
    def update(self, action, payoff):
        self.update_count += 1
        if self.update_count == 7: self.fail()
    def fail(self): raise KeyError("missing entry")

class ExitingLearner(RaisingLearner):
    def fail(self): os._exit(0)
"""
GAME_SOURCE = """
call_count = 0

def payoffs(profile):
    global call_count
    call_count += 1
    if call_count > 2500: raise OSError("the radio is off")
    return [0.5, 0.5]

payoffs.actions = [400, 400]
"""


def limit_open_files(soft_limit, hard_limit):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))


def test_port_in_use(start_coordinator):
    address = start_coordinator().address
    message = start_coordinator("--out", "run", bind=address).read_error_message(2)
    assert f"cannot listen on {address}: address already in use" in message


@pytest.mark.parametrize("address", ["localhost:5555", "tcp://127.0.0.1", "tcp://127.0.0.1:70000"])
def test_malformed_address(address):
    for arguments in (["coordinator", "--bind"], ["agent", "--player", 0, "--connect"]):
        assert "is not an address like" in invoke_cli(*arguments, address, expect=2).stderr


def test_occupied_and_unknown_player(start_coordinator, start_agent):
    coordinator = start_coordinator("--rounds", 10)
    address = coordinator.address
    first_agent = start_agent(address, 0)
    coordinator.wait_for_line("waiting for player 1 to join")
    assert "player 0 is taken by another agent" in start_agent(address, 0).read_error_message(2)
    assert "there is no player 2: use 0 to 1" in start_agent(address, 2).read_error_message(2)
    start_agent(address, 1).wait_for_exit()
    first_agent.wait_for_exit()


def test_protocol_version_mismatch(start_coordinator, start_agent, monkeypatch):
    address = start_coordinator().address
    with monkeypatch.context() as patch:
        patch.setattr(messages, "VERSION", 2)
        message = start_agent(address, 0).read_error_message(2)
    assert "protocol version 2 and the coordinator version 1" in message
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.connect(address)
        socket.send(msgpack.packb({"type": "join", "version": 9, "unknown_field": [1]}))
        assert "version 9" in messages.decode_downlink(socket.recv()).reason


def test_timeout_without_agents(start_coordinator):
    message = start_coordinator("--timeout", 0.2).read_error_message(1)
    assert message == "timed out after 0.2 s of waiting for players 0, 1 to join\n"


def test_timeout_without_coordinator(start_agent, unused_address):
    message = start_agent(unused_address, 0, "--timeout", 0.3).read_error_message(1)
    assert message == f"timed out after 0.3 s: no coordinator at {unused_address}\n"


def test_timeouts_during_a_run_name_the_missing_peer(start_coordinator, start_agent, tmp_path):
    coordinator = start_coordinator("--rounds", MAX_ROUND_COUNT, "--out", "run", "--timeout", 3)
    agents = [start_agent(coordinator.address, player, "--timeout", 3) for player in range(2)]
    coordinator.wait_for_round(tmp_path / "run", 0)
    agents[1].send_signal(signal.SIGKILL)
    message = coordinator.read_error_message(1)
    assert "waiting for player 1 after round" in message
    assert "use --resume to continue" in message
    assert f"lost the coordinator at {coordinator.address}" in agents[0].read_error_message(1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--learner", "ftql,failing:RaisingLearner"], "round 7: KeyError: 'missing entry'"),
        (["--learner", "ftql,failing:ExitingLearner"], "player 1 exited with code 0"),
        (["radio:payoffs"], "the radio is off"),
    ],
)
def test_failure_in_user_code_ends_the_run(start_command, tmp_path, arguments, cause):
    (tmp_path / "failing.py").write_text(LEARNER_SOURCE)
    (tmp_path / "radio.py").write_text(GAME_SOURCE)
    run = start_command("run", *arguments)
    assert cause in run.read_error_message(1)
    run.wait_for_group_exit()


def test_learner_failure_reaches_every_process(start_coordinator, start_agent, tmp_path):
    (tmp_path / "failing.py").write_text(LEARNER_SOURCE)
    coordinator = start_coordinator()
    agent = start_agent(coordinator.address, 0)
    failing_agent = start_agent(coordinator.address, 1, "--learner", "failing:RaisingLearner")
    for command in (coordinator, agent, failing_agent):
        assert "missing entry" in command.read_error_message(1)


@pytest.mark.parametrize("command", ["run", "coordinator"])
def test_coordinator_names_a_file_limit_that_is_too_low(start_command, command):
    arguments = ["--bind", "tcp://127.0.0.1:0"] if command == "coordinator" else []
    coordinator = start_command(
        command, "channels", "-g", "devices=300", *arguments, prepare=limit_open_files(256, 256)
    )
    assert "the limit is 256: raise it with ulimit -n" in coordinator.read_error_message(2)


def test_agent_names_a_file_limit_that_is_too_low(start_agent, unused_address):
    agent = start_agent(unused_address, "0-99", prepare=limit_open_files(256, 256))
    assert "the limit is 256: raise it with ulimit -n" in agent.read_error_message(2)


def test_soft_file_limit_is_raised(start_coordinator, start_agent):
    prepare = limit_open_files(128, 1024)
    coordinator = start_coordinator("channels", "-g", "devices=150", "--rounds", 3, prepare=prepare)
    agent = start_agent(coordinator.address, "0-149", prepare=prepare)
    assert [player["rounds"] for player in agent.read_result()["players"]] == [3] * 150
