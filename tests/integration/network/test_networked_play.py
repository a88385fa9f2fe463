"""Every way of playing over sockets gives the simulator's run."""

import tempfile

import numpy as np
import pytest

import ftql
from helpers.cli import invoke_cli_json, run_cli_json
from helpers.processes import assert_same_result

NOISY_ARGUMENTS = ["--noise", "uniform:0.2", "--rounds", 400, "--seed", 3]
LEARNER_SOURCE = """
class SecondAction:
    def __init__(self, actions): pass
    def strategy(self): return [0, 1]
    def update(self, action, payoff): pass
"""


def simulate_noisy(game_path, **settings):
    return ftql.simulate(game_path, noise="uniform:0.2", rounds=400, seed=3, **settings)


def test_run_and_simulate_commands_agree(game_path):
    arguments = [game_path, *NOISY_ARGUMENTS, "--bits", "1,3,7"]
    networked = run_cli_json("run", *arguments)
    simulated = invoke_cli_json("simulate", *arguments)
    for key in ("digest", "strategies", "frequencies", "config"):
        assert networked[key] == simulated[key]
    assert networked["dropped_frames"] == 0


def test_run_without_output_directory_writes_no_journal(monkeypatch):
    monkeypatch.delattr(tempfile, "TemporaryFile")
    monkeypatch.delattr("ftql_coordinator.storage.journal.Journal.append_row")
    assert ftql.run(rounds=50).digest == ftql.simulate(rounds=50).digest


@pytest.mark.parametrize("agents_start_first", [False, True])
def test_agents_choose_their_bits_and_start_in_any_order(
    start_coordinator, start_agent, game_path, unused_address, agents_start_first
):
    def start_agents():
        return [
            start_agent(unused_address, player, "--bits", bits)
            for player, bits in enumerate([1, 3, 7])
        ]

    if agents_start_first:
        agents = start_agents()
        agents[0].wait_for_line(f"waiting for a coordinator at {unused_address}")
    coordinator = start_coordinator(game_path, *NOISY_ARGUMENTS, bind=unused_address)
    if not agents_start_first:
        assert coordinator.address == unused_address
        agents = start_agents()
    result = coordinator.read_result()
    assert_same_result(result, simulate_noisy(game_path, bits=[1, 3, 7]))
    agent_strategies = [agent.read_result()["players"][0]["strategy"] for agent in agents]
    assert agent_strategies == result["strategies"]


def test_one_process_hosts_several_players(start_coordinator, start_agent, game_path):
    coordinator = start_coordinator(game_path, *NOISY_ARGUMENTS, "--bits", "1,3,7")
    agent = start_agent(coordinator.address, "0-2")
    assert_same_result(coordinator.read_result(), simulate_noisy(game_path, bits=[1, 3, 7]))
    assert [player["rounds"] for player in agent.read_result()["players"]] == [400] * 3


def test_run_shares_processes_among_many_players():
    settings = {"game_params": {"devices": 70, "channels": 3}, "rounds": 20}
    assert ftql.run("channels", **settings).digest == ftql.simulate("channels", **settings).digest


def test_agents_choose_their_learners_and_parameters(start_coordinator, start_agent, game_path):
    coordinator = start_coordinator(game_path, *NOISY_ARGUMENTS)
    start_agent(coordinator.address, 0, "--learner", "regret-matching")
    start_agent(coordinator.address, 1, "--rate", "0.5,0.6", "--regularizer", "euclidean")
    start_agent(coordinator.address, 2, "-l", "baseline=false")
    params = {"1:rate": "0.5,0.6", "1:regularizer": "euclidean", "2:baseline": "false"}
    learners = ["regret-matching", "ftql", "ftql"]
    expected = simulate_noisy(game_path, learner=learners, learner_params=params)
    assert_same_result(coordinator.read_result(), expected)
    assert expected.digest != simulate_noisy(game_path, learner=learners).digest


def test_inapplicable_agent_options_are_rejected(start_coordinator, start_agent):
    address = start_coordinator("--learner", "regret-matching").address
    for arguments, expected_text in [
        (["-l", "nonsense=1"], "nonsense"),
        (["--rate", "1,0.5"], "rate"),
        (["--regularizer", "tsallis"], "regularizer"),
        (["--rate", "1,0.5", "-l", "rate=2,0.5"], "not both"),
        (["--bits", "1,2"], "one value"),
    ]:
        assert expected_text in start_agent(address, 0, *arguments).read_error_message(2)


def test_agent_never_imports_a_class_that_the_coordinator_names(
    start_coordinator, start_agent, tmp_path
):
    (tmp_path / "custom.py").write_text(LEARNER_SOURCE)
    coordinator = start_coordinator("--learner", "custom:SecondAction,ftql", "--rounds", 50)
    start_agent(coordinator.address, 1)
    message = start_agent(coordinator.address, 0).read_error_message(2)
    assert "--learner custom:SecondAction" in message
    start_agent(coordinator.address, 0, "--learner", "custom:SecondAction")
    assert coordinator.read_result()["frequencies"][0] == [[0, 1]]


def test_device_that_follows_its_learner_matches_the_simulator(
    start_coordinator, start_agent, game_path
):
    coordinator = start_coordinator(game_path, *NOISY_ARGUMENTS, "--loss", 0.25)
    start_agent(coordinator.address, "0,1")
    with ftql.connect(coordinator.address, 2, bits=5) as device:
        payoffs = [device.play(action) for action in device]
        strategy = device.strategy
    expected = simulate_noisy(game_path, bits=[1, 1, 5], loss=0.25)
    assert_same_result(coordinator.read_result(), expected)
    assert strategy.tolist() == expected.strategies[2][0].tolist()
    assert len(payoffs) == 400
    assert 60 < payoffs.count(None) < 140


def test_device_plays_any_valid_action(start_coordinator):
    np.save("solo.npy", [[3.0, 5.0, 8.0]])
    coordinator = start_coordinator("solo.npy", "--quantizer", "none", "--rounds", 3)
    with ftql.connect(coordinator.address, 0) as device:
        with pytest.raises(ValueError, match="the actions are 0 to 2"):
            device.play(3)
        assert [device.play(action) for action in (2, 0, 1)] == [8, 3, 5]
        assert device.finished
        with pytest.raises(RuntimeError, match="the run is over"):
            device.play(0)
    assert coordinator.read_result()["mean_payoffs"] == [[16 / 3]]


def test_busy_device_keeps_its_player(start_coordinator, start_agent):
    coordinator = start_coordinator("--rounds", 20)
    start_agent(coordinator.address, 1)
    with ftql.connect(coordinator.address, 0) as device:
        device.play(device.action())
        # The device handles no frame until the second agent has exited.
        message = start_agent(coordinator.address, 0).read_error_message(2)
        for action in device:
            device.play(action)
    assert "player 0 is taken by another agent" in message
    assert_same_result(coordinator.read_result(), ftql.simulate(rounds=20))
    assert "refused a second agent for player 0" in coordinator.stderr_text
