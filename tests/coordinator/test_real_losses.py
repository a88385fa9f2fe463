"""An agent that drops codes by itself, and acknowledges those that arrived."""

import numpy as np
import pytest

from ftql.config.experiment import resolve_experiment
from helpers.simulated_network import SimulatedNetwork

DROP_PROBABILITY = 0.2


def run_with_drops(network, round_count):
    """Make player 0 drop codes at random until `round_count` rounds are complete."""
    generator = np.random.default_rng(0)
    agent = network.agents[0]
    while agent.completed_rounds < round_count:
        if agent.backend:
            shape = agent.backend.player.delivered.read().shape
            agent.backend.player.delivered.write(generator.random(shape) >= DROP_PROBABILITY)
        network.run_step()


@pytest.mark.parametrize("chunk_bytes", [1, 1 << 16])
@pytest.mark.parametrize(
    "settings", [{}, {"quantizer": "dither"}, {"loss": 0.3, "batch": 3, "replicas": 2}]
)
def test_replay_uses_the_recorded_acknowledgements(monkeypatch, settings, chunk_bytes):
    monkeypatch.setattr("ftql_coordinator.storage.journal._MIN_CHUNK_BYTES", chunk_bytes)
    experiment = resolve_experiment("stag-hunt", {"rounds": 600, "noise": "uniform:1"} | settings)
    network = SimulatedNetwork(experiment)
    network.connections_by_player[0].uplink.clear()
    network.start_agent(0, acknowledge=True)
    run_with_drops(network, 150)
    first_agent = network.agents[0]
    first_agent.backend.player.delivered.write(1.0)  # the last codes' acknowledgement is not sent
    network.run_until(lambda: first_agent.completed_rounds >= 180)
    network.paused_players.add(1)
    network.run_until(
        lambda: not any(connection.uplink for connection in network.connections.values())
    )
    network.run_until(lambda: first_agent.completed_rounds == network.session.completed_rounds)

    network.start_agent(0)
    network.run_until(lambda: network.agents[0].completed_rounds == first_agent.completed_rounds)
    np.testing.assert_array_equal(
        network.agents[0].backend.player.get_strategy(), first_agent.backend.player.get_strategy()
    )
