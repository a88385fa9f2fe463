"""What an agent is sent, given the features that its join lists."""

import msgpack
import pytest

from ftql.config.experiment import resolve_experiment
from ftql_protocol.features import ALL_FEATURES
from ftql_protocol.messages import AgentOverrides
from helpers.simulated_network import PING, SimulatedNetwork

VERSION_1_TERMS = (
    "player actions rounds replicas batch seed feedback reports_strategy counted code link learner"
    " snapshots tracked"
)


def join_run(settings, period=0.0, **join_fields):
    """Return the coordinator's first reply to a join for player 0."""
    network = SimulatedNetwork(resolve_experiment("stag-hunt", settings), period=period)
    network.paused_players.add(0)
    network.connections_by_player[0].uplink.clear()
    connection = network.open_connection()
    connection.send(msgpack.packb({"type": "join", "version": 1, "player": 0} | join_fields))
    network.run_until(lambda: connection.downlink)
    return msgpack.unpackb(connection.downlink[0])


def test_agent_without_features_is_sent_only_version_1_fields():
    welcome = join_run({"loss": 0.1}, period=0.5)
    assert set(welcome) == {"type", "terms", "session", "done"}
    terms = welcome["terms"]
    assert set(terms) == set(VERSION_1_TERMS.split())
    assert set(terms["link"]) == {"loss", "burst", "flip"}
    assert set(terms["learner"]["params"]) == {"regularizer", "baseline", "rate", "explore"}


@pytest.mark.parametrize(
    ("features", "quantizer", "has_change_detection"),
    [
        ([], "adaptive", False),
        (["change-detection", "a-later-feature"], "adaptive", True),
        (["change-detection", "predictive"], "predictive", True),
    ],
)
def test_defaults_are_the_best_that_the_agent_implements(features, quantizer, has_change_detection):
    terms = join_run({}, features=features)["terms"]
    assert terms["code"]["quantizer"] == quantizer
    assert ("change_detection" in terms["learner"]["params"]) == has_change_detection


@pytest.mark.parametrize(
    ("settings", "feature"),
    [
        ({"quantizer": "predictive"}, "predictive"),
        ({"learner_params": {"change_detection": True}}, "change-detection"),
        ({"learner": "thompson"}, "thompson"),
        ({"init": "random"}, "init-pattern"),
        ({"activity": 0.5}, "activity"),
        ({"events": ["5:leave=0"]}, "absences"),
        ({"bits": 0.1}, "windows"),
    ],
)
def test_join_without_a_required_feature_is_refused_with_its_name(settings, feature):
    reply = join_run(settings, features=sorted(ALL_FEATURES - {feature}))
    assert reply["type"] == "refused"
    assert f"feature {feature}," in reply["reason"]


def test_overrides_are_resolved_against_the_features_of_the_stored_config():
    experiment = resolve_experiment("stag-hunt", {})
    overrides = AgentOverrides(bits=3)
    stored_config = experiment.resolve_player_config(0, overrides, set(), None)
    assert stored_config.quantizer.name == "adaptive"
    config = experiment.resolve_player_config(0, overrides, ALL_FEATURES, stored_config)
    assert config == stored_config


@pytest.mark.parametrize("batch", [1, 4])
def test_period_paces_rounds_without_pings_or_timeouts(batch):
    experiment = resolve_experiment("stag-hunt", {"rounds": 6, "batch": batch})
    network = SimulatedNetwork(experiment, period=30.0, timeout=5.0)
    network.run_to_end()
    assert 180 <= network.now < 181
    assert len(network.connections) == 2
    assert not any(PING in connection.sent for connection in network.connections.values())
    assert network.session.pop_events() == []


def test_deadline_does_not_shorten_the_period():
    experiment = resolve_experiment("stag-hunt", {"rounds": 10})
    network = SimulatedNetwork(experiment, period=1.0, deadline=0.1)
    network.run_to_round(2)
    network.paused_players.add(1)
    network.run_to_round(10)
    assert network.missed_rounds == [0, 8]
    assert 10 <= network.now < 10.5
