"""Which connection controls a player, with the state machines connected in memory."""

import random

import msgpack
import pytest

from ftql.config.experiment import resolve_experiment
from ftql_coordinator.network.events import PlayerTakenOver, TakeoverRejected, WaitingForPlayers
from ftql_protocol import messages
from ftql_protocol.features import ALL_FEATURES
from helpers.simulated_network import PING, SimulatedNetwork


@pytest.fixture
def network():
    network = SimulatedNetwork(resolve_experiment("stag-hunt", {"rounds": 100_000}))
    network.run_to_round(3)
    return network


def send_join(network, **fields):
    connection = network.open_connection()
    join = {"type": "join", "version": messages.VERSION, "features": sorted(ALL_FEATURES)}
    connection.send(msgpack.packb(join | fields))
    network.deliver_uplink(connection)
    network.flush_outbox()
    return connection


def read_reply(network, connection):
    network.run_until(lambda: connection.downlink)
    return messages.decode_downlink(connection.downlink.popleft())


def kill_agent(network, player, is_silent=False):
    network.paused_players.add(player)
    network.drop_connection(player, is_silent)


def pop_takeover_events(network):
    events = network.session.pop_events()
    return [event for event in events if isinstance(event, PlayerTakenOver | TakeoverRejected)]


def test_responsive_agent_keeps_its_player(network):
    start_time = network.now
    reply = read_reply(network, send_join(network, player=0))
    assert reply.reason == "player 0 is taken by another agent"
    assert network.now < start_time + 1
    assert pop_takeover_events(network) == [TakeoverRejected(0)]


def test_busy_agent_keeps_its_player(network):
    network.paused_players.add(0)
    for _ in range(10):  # 100 s in all
        assert isinstance(read_reply(network, send_join(network, player=0)), messages.JoinRejected)
    network.paused_players.clear()
    network.run_to_round(10)
    assert network.session.slots[0].connection == network.connections_by_player[0].routing_id
    assert pop_takeover_events(network) == [TakeoverRejected(0)] * 10


@pytest.mark.parametrize("is_silent", [False, True], ids=["process-exit", "power-cut"])
def test_dead_agent_is_replaced_and_the_takeover_is_logged(network, is_silent):
    kill_agent(network, 0, is_silent)
    assert isinstance(read_reply(network, send_join(network, player=0)), messages.Welcome)
    assert pop_takeover_events(network) == [PlayerTakenOver(0, 3)]


def test_takeover_of_a_released_slot_is_logged(network):
    kill_agent(network, 0)
    network.session.handle_disconnect(network.session.slots[0].connection)
    send_join(network, player=0)
    assert pop_takeover_events(network) == [PlayerTakenOver(0, 3)]


def test_reconnection_is_not_a_takeover(network):
    network.reconnect(0)
    network.run_to_round(10)
    assert pop_takeover_events(network) == []


def test_pending_agent_gets_replies_to_its_pings(network):
    network.paused_players.add(0)
    connection = send_join(network, player=0)
    connection.send(PING)
    assert isinstance(read_reply(network, connection), messages.Waiting)
    assert network.session.dropped_frames == 0


def test_stale_pings_do_not_block_takeover(network):
    kill_agent(network, 0, is_silent=True)
    connection = send_join(network, player=0)
    network.connections_by_player[0].uplink.extend([PING] * 5)
    assert isinstance(read_reply(network, connection), messages.Welcome)


def test_join_on_a_replaced_connection_is_dropped(network):
    replaced = network.connections_by_player[0]
    network.reconnect(0)
    network.run_to_round(10)
    dropped_frames = network.session.dropped_frames
    network.session.handle_frame(replaced.routing_id, replaced.sent[0], network.now)
    assert network.session.dropped_frames == dropped_frames + 1
    assert network.session.slots[0].connection == network.connections_by_player[0].routing_id


def test_overrides_cannot_change_after_the_run_starts(network):
    kill_agent(network, 0)
    reply = read_reply(network, send_join(network, player=0, choice={"bits": 5}))
    assert "the same options" in reply.reason


def test_waiting_event_lists_at_most_ten_players():
    event = WaitingForPlayers(tuple(range(12)), completed_rounds=None)
    assert str(event) == "waiting for players 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 2 more to join"


def test_invalid_join_overrides_do_not_crash_coordinator():
    generator = random.Random(0)
    values = [0, -1, 2**64 - 1, 1e308, float("nan"), True, None, "", "x", "1,0.5", b"1", {}]
    values += [[], [1], [1, 2], [[1]], ["a", None], {"a": 1}, msgpack.ExtType(1, b"")]
    names = ["rate", "explore", "regularizer", "baseline", "temperature", "strategy", "ties", "x"]
    learners = ["ftql", "exp3", "fixed", "fictitious-play", "replicator", "radio:v2", "unknown"]
    network = SimulatedNetwork(resolve_experiment("stag-hunt", {"rounds": 10}))
    outcomes = set()
    for _ in range(1500):
        params = {generator.choice(names): generator.choice(values)}
        overrides = {"learner": generator.choice(learners), "params": params}
        connection = send_join(network, player=0, choice=overrides)
        if network.session.slots[0].connection:
            outcomes.add("accepted")
        else:
            outcomes.add("rejected" if connection.downlink else "dropped")
        network.session.handle_disconnect(connection.routing_id)
    assert outcomes == {"accepted", "rejected", "dropped"}
