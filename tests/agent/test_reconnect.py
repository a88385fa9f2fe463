"""The reconnect policy's decisions, on a fake clock."""

import pytest

from ftql_agent.reconnect import ClientCommand, ConnectionEvent, ReconnectPolicy
from ftql_protocol.errors import InputError

TICK_SECONDS = 0.25


def make_policy(*events, timeout=120, uses_keys=False):
    """Return a policy whose idle time starts at 0, after it has handled `events`."""
    policy = ReconnectPolicy("tcp://127.0.0.1:1", 0, timeout, uses_keys)
    policy.choose_command(0)
    for event in events:
        policy.handle_event(event)
    return policy


def list_actions(policy):
    """Return each (time, action) other than WAIT, up to the first reconnect or timeout."""
    actions = []
    for tick in range(1, 1000):
        action = policy.choose_command(tick * TICK_SECONDS)
        if action is not ClientCommand.WAIT:
            actions.append((tick * TICK_SECONDS, action))
        if action in (ClientCommand.RECONNECT, ClientCommand.TIME_OUT):
            break
    return actions


def test_idle_connection_is_pinged_each_second_and_replaced_after_eight():
    pings = [(second, ClientCommand.PING) for second in range(1, 8)]
    assert list_actions(make_policy(ConnectionEvent.CONNECTED)) == [
        *pings,
        (8, ClientCommand.RECONNECT),
    ]


def test_short_timeout_still_allows_several_pings():
    pings = [(seconds, ClientCommand.PING) for seconds in (0.25, 0.5, 0.75)]
    policy = make_policy(ConnectionEvent.CONNECTED, timeout=1)
    assert list_actions(policy) == [*pings, (1, ClientCommand.TIME_OUT)]


def test_closed_connection_is_replaced_at_once():
    policy = make_policy(ConnectionEvent.CONNECTED, ConnectionEvent.DISCONNECTED)
    assert list_actions(policy) == [(TICK_SECONDS, ClientCommand.RECONNECT)]


def test_missing_coordinator_gets_one_warning():
    assert list_actions(make_policy(timeout=5)) == [
        (2, ClientCommand.WARN),
        (5, ClientCommand.TIME_OUT),
    ]


def test_unreachable_address_is_retried_after_a_second():
    assert list_actions(make_policy(ConnectionEvent.UNREACHABLE)) == [(1, ClientCommand.RECONNECT)]


def test_time_spent_handling_a_frame_is_not_idle_time():
    policy = make_policy(ConnectionEvent.CONNECTED, timeout=5)
    policy.record_valid_frame()
    assert [policy.choose_command(now) for now in (600, 601)] == [
        ClientCommand.WAIT,
        ClientCommand.PING,
    ]


def test_reconnecting_does_not_restart_the_timeout():
    policy = make_policy(timeout=10)
    policy.start_attempt(9)
    assert policy.choose_command(10) is ClientCommand.TIME_OUT


def test_only_repeated_handshake_failures_mean_a_wrong_key():
    policy = make_policy(*[ConnectionEvent.HANDSHAKE_FAILED] * 7, uses_keys=True)
    with pytest.raises(InputError, match="wrong server key"):
        policy.handle_event(ConnectionEvent.HANDSHAKE_FAILED)


def test_handshake_failures_are_retried_once_the_key_has_worked():
    failures = [ConnectionEvent.HANDSHAKE_FAILED] * 20
    policy = make_policy(ConnectionEvent.CONNECTED, *failures, uses_keys=True)
    assert policy.choose_command(1) is ClientCommand.PING
