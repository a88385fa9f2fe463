"""An agent chooses the size of its chunks of history."""

import pytest
from msgspec import structs

import ftql
from ftql.config.experiment import resolve_experiment
from ftql_protocol import messages
from helpers.simulated_network import SimulatedNetwork

BASE_SETTINGS = {"rounds": 201, "loss": 0.2}


def restart_agent(network, player, max_history_bytes):
    """Replace an agent, and return the list to which the sizes of its chunks are appended."""
    network.start_agent(player)
    agent = network.agents[player]
    join = structs.replace(
        messages.decode_uplink(agent.start_join()), max_history_bytes=max_history_bytes
    )
    agent.start_join = lambda: messages.encode_message(join)
    handle_frame = agent.handle_frame
    chunk_sizes = []

    def record_chunk_size(frame):
        message = messages.is_control_frame(frame) and messages.decode_downlink(frame)
        if isinstance(message, messages.HistoryChunk):
            chunk_sizes.append(len(message.records))
        return handle_frame(frame)

    agent.handle_frame = record_chunk_size
    network.connections_by_player[player].uplink.clear()  # the join without a limit
    network.reconnect(player)
    return chunk_sizes


@pytest.mark.parametrize("max_history_bytes", [1, 60])
@pytest.mark.parametrize(
    "settings",
    [{}, {"batch": 4}, {"activity": [1, 0.5]}, {"activity": 0.5, "batch": 3}, {"bits": 0.5}],
    ids=str,
)
def test_restarted_agent_replays_small_chunks_to_the_same_digest(settings, max_history_bytes):
    settings = BASE_SETTINGS | settings
    network = SimulatedNetwork(resolve_experiment("stag-hunt", settings))
    network.run_to_round(150)
    chunk_sizes = restart_agent(network, 0, max_history_bytes)
    network.run_to_end()
    assert network.digest == ftql.simulate("stag-hunt", **settings).digest
    assert len(chunk_sizes) > 1
    assert max(chunk_sizes) <= 60


def test_chunks_are_as_large_as_the_limit_allows():
    network = SimulatedNetwork(resolve_experiment("stag-hunt", BASE_SETTINGS))
    network.run_to_round(150)
    chunk_sizes = restart_agent(network, 0, max_history_bytes=100)
    network.run_to_end()
    assert chunk_sizes[:4] == [99] * 4  # 33 records of 3 bytes
