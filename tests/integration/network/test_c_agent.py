"""examples/c/agent.c against a real coordinator."""

import os
import subprocess
from contextlib import ExitStack

import pytest

import ftql
from ftql_protocol.curve_keys import generate_keys, load_player_keys
from helpers.c_example import EXAMPLE_DIRECTORY, compile_program
from helpers.processes import MAX_ROUND_COUNT, assert_same_result


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    executable_path = tmp_path_factory.mktemp("c") / "agent"
    return compile_program(EXAMPLE_DIRECTORY / "agent.c", executable_path, "-lzmq")


@pytest.fixture
def start_c_agent(executable):
    with ExitStack() as stack:

        def start_c_agent(address, player, **environment):
            process = subprocess.Popen(
                [executable, address, str(player)],
                env=os.environ | environment,
                stderr=subprocess.PIPE,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start_c_agent


def format_options(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def test_twenty_agents_end_on_the_simulated_digest(start_coordinator, start_c_agent):
    game_params = {"devices": 20, "capacities": "1,0.8,0.6,0.4"}
    settings = {"noise": "uniform:0.1", "rounds": 2000, "seed": 2**40 + 1}
    game_options = [f"-g{name}={value}" for name, value in game_params.items()]
    coordinator = start_coordinator("channels", *game_options, *format_options(settings))
    agents = [start_c_agent(coordinator.address, player) for player in range(20)]
    assert [agent.wait() for agent in agents] == [0] * 20
    expected = ftql.simulate("channels", game_params=game_params, **settings)
    assert_same_result(coordinator.read_result(), expected)


def test_restarted_agent_replays_a_faulty_link(start_coordinator, start_c_agent, tmp_path):
    settings = {"bits": "3,11", "loss": 0.2, "burst": 3, "flip": 0.01, "rounds": 600}
    options = [*format_options(settings), "--period", 2, "--out", "run"]
    coordinator = start_coordinator("stag-hunt", *options)
    agents = [start_c_agent(coordinator.address, player) for player in range(2)]
    coordinator.wait_for_round(tmp_path / "run", 1)
    for agent in agents:
        agent.kill()
        agent.wait()
    agents = [start_c_agent(coordinator.address, player) for player in range(2)]
    assert_same_result(coordinator.read_result(), ftql.simulate("stag-hunt", **settings))
    assert [agent.wait() for agent in agents] == [0, 0]


def test_agent_waits_for_a_coordinator_and_uses_curve(
    start_coordinator, start_c_agent, unused_address, tmp_path
):
    generate_keys(tmp_path / "keys", 2)
    for player in range(2):
        keys = load_player_keys(tmp_path / "keys", player)
        start_c_agent(
            unused_address,
            player,
            FTQL_PUBLIC_KEY=keys.public_key.decode(),
            FTQL_SECRET_KEY=keys.secret_key.decode(),
            FTQL_SERVER_KEY=keys.trusted_keys[0].decode(),
        )
    coordinator = start_coordinator("--rounds", 50, "--keys", "keys", bind=unused_address)
    assert_same_result(coordinator.read_result(), ftql.simulate(rounds=50))


def test_unsupported_setting_stops_the_run_with_its_name(start_coordinator, start_c_agent):
    coordinator = start_coordinator("--replicas", 2)
    agents = [start_c_agent(coordinator.address, player) for player in range(2)]
    assert "requires replicas = 1" in coordinator.read_error_message(expect=1)
    assert [agent.wait() for agent in agents] == [1, 1]


def test_agent_exits_when_the_coordinator_dies(start_coordinator, start_c_agent, tmp_path):
    coordinator = start_coordinator("--rounds", MAX_ROUND_COUNT, "--out", "run")
    agents = [start_c_agent(coordinator.address, player) for player in range(2)]
    coordinator.wait_for_round(tmp_path / "run", 1)
    coordinator.kill()
    for agent in agents:
        assert agent.communicate()[1] == "error: the coordinator closed the connection\n"
        assert agent.returncode == 1
