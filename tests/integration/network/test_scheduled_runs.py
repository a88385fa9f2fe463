"""Activity, joining, leaving and windows, with real processes and sockets."""

import numpy as np
import pytest

import ftql
from helpers.cli import invoke_cli_json
from helpers.processes import count_journal_rounds
from helpers.user_classes import CyclicDither

CHANNELS = {"game_params": {"devices": 3, "channels": 3}, "noise": "bernoulli", "rounds": 300}
EVENTS = ["40:join=1", "100:capacities=0.2,0.9,0.5", "200:leave=2"]


@pytest.mark.parametrize(
    "settings",
    [
        {"activity": 0.3, "events": EVENTS, "loss": 0.1},
        {"events": EVENTS, "replicas": 20, "batch": 7},
        {"bits": 0.1, "activity": "0.5,1,0.9", "events": EVENTS, "replicas": 3, "loss": 0.1},
        {"quantizer": CyclicDither, "replicas": 5},
        {"quantizer": CyclicDither, "replicas": 2, "activity": 0.5},
    ],
)
def test_run_gives_the_simulated_result(settings):
    result = ftql.run("channels", **CHANNELS | settings)
    expected = ftql.simulate("channels", **CHANNELS | settings)
    assert result.digest == expected.digest
    assert result.wire.payload_bits_down == expected.wire.payload_bits_down
    np.testing.assert_array_equal(result.strategies, expected.strategies)
    np.testing.assert_array_equal(result.history.strategies, expected.history.strategies)


@pytest.mark.parametrize("bits", [1, 0.2])
def test_killed_agents_and_coordinator_do_not_change_the_result(
    start_coordinator, start_agent, tmp_path, unused_address, bits
):
    directory = tmp_path / "run"
    settings = ["channels", "-g", "devices=3", "--noise", "bernoulli", "--loss", 0.1]
    settings += ["--activity", 0.3, "--bits", bits, "--rounds", 600]
    settings += ["--event", "50:join=1", "--event", "100:leave=2"]

    def start_party(party, period=50):
        if party != "coordinator":
            return start_agent(unused_address, party)
        arguments = [*settings, "--out", directory, "--resume"]
        return start_coordinator(*arguments, "--period", period, bind=unused_address)

    running = {party: start_party(party) for party in (0, 1, 2)}
    running["coordinator"] = start_party("coordinator", period=5)
    running[2].wait_for_exit()
    for party in ("coordinator", 0, 1):
        running[party].kill()
        running[party] = start_party(party)
        running["coordinator"].wait_for_round(directory, count_journal_rounds(directory))
    running["coordinator"].kill()
    result = start_party("coordinator", period=0.001).read_result()
    expected = invoke_cli_json("simulate", *settings)
    assert (result["digest"], result["strategies"]) == (expected["digest"], expected["strategies"])


@pytest.mark.parametrize("bits", [1, 0.2])
def test_device_plays_only_its_active_rounds(start_coordinator, start_agent, bits):
    settings = ["stag-hunt", "--activity", 0.4, "--event", "150:leave=0", "--rounds", 200]
    coordinator = start_coordinator(*settings)
    start_agent(coordinator.address, 1)
    round_indices = []
    with ftql.connect(coordinator.address, 0, bits=bits) as device:
        for action in device:
            round_indices.append(device.round_index)
            assert (device.play(action) is None) == (bits < 1)
    result = coordinator.read_result()
    assert len(round_indices) == result["active_rounds"][0][0]
    assert round_indices == sorted(round_indices)
    assert len(round_indices) < round_indices[-1] < 150
    assert (
        result["digest"] == invoke_cli_json("simulate", *settings, "--bits", f"{bits},1")["digest"]
    )


class SilentAfterStart(CyclicDither):
    """It sends nothing after round 5, so its agent never waits again."""

    def get_bits(self, round_index):
        return 2 if round_index <= 5 else 0


def test_agent_far_ahead_of_the_coordinator_loses_no_actions():
    settings = {"quantizer": SilentAfterStart, "rounds": 2500}  # over ZeroMQ's default queue
    result = ftql.run("stag-hunt", **settings)
    assert result.wire.messages_down == 2 * 6
    assert result.digest == ftql.simulate("stag-hunt", **settings).digest
