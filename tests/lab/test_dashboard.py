"""The dashboard's samples and its HTTP server. tests/integration drives the page."""

import json
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import pairwise
from urllib.parse import urlsplit

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import ftql
from ftql.config.experiment import resolve_experiment
from ftql.dashboard.application import DashboardApplication
from ftql.dashboard.history import MAX_HISTORY_LENGTH, TotalsHistory
from ftql.dashboard.monitor import DashboardMonitor
from ftql.dashboard.server import serve_on_loopback
from ftql.dashboard.snapshot import Totals
from ftql.runners import lockstep_simulation
from ftql.runners.simulator import run_simulation
from helpers.cli import invoke_cli

# Devices 0 and 1 always collide on channel 0, and device 2 earns 3 on channel 1.
FIXED_NETWORK = {
    "game_params": {"devices": 3, "capacities": [5, 3, 2], "collisions": True},
    "learner": "fixed",
    "init": "1,0,0;1,0,0;0,1,0",
    "bits": 2,
    "rounds": 100,
    "replicas": 4,
}


def sample_simulation(game, settings):
    """Return a simulation's result and its monitor."""
    experiment = resolve_experiment(game, settings)
    monitor = DashboardMonitor(experiment)
    return run_simulation(experiment, monitor=monitor), monitor


def send_request(port, path, method="GET", **headers):
    """Return the status and the text of the response."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.fixture(scope="module")
def port():
    """The port of a server that shows FIXED_NETWORK after its last round."""
    _, monitor = sample_simulation("channels", FIXED_NETWORK)
    with serve_on_loopback(DashboardApplication(monitor.feed), 0) as url:
        yield urlsplit(url).port


def test_metrics_match_hand_arithmetic(port):
    families = text_string_to_metric_families(send_request(port, "/metrics")[1])
    samples = [sample for family in families for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    expected = {
        ("ftql_rounds_total",): 100,
        ("ftql_actions_total",): 100 * 3 * 4,
        ("ftql_collisions_total",): 100 * 2 * 4,
        ("ftql_feedback_bits_total",): 100 * 3 * 4 * 2,
        ("ftql_feedback_messages_total",): 100 * 3,
        ("ftql_welfare",): 3,
        ("ftql_optimal_welfare",): 5 + 3 + 2,
        ("ftql_channel_load", "0"): 2,
        ("ftql_channel_load", "1"): 1,
        ("ftql_channel_load", "2"): 0,
    }
    assert {key: values[key] for key in expected} == pytest.approx(expected)


def test_snapshot_shows_each_players_action(port):
    snapshot = json.loads(send_request(port, "/snapshot")[1])["snapshot"]
    assert snapshot["play"] == [[[0, 1.0]], [[0, 1.0]], [[1, 1.0]]]
    assert snapshot["recent"]["efficiency"] == pytest.approx(0.3)


@pytest.mark.parametrize("path", ["/", "/snapshot", "/metrics"])
def test_only_loopback_names_are_answered(port, path):
    for host in ["localhost", f"LOCALHOST:{port}", "127.0.0.1:9000", "[::1]:9000"]:
        assert send_request(port, path, Host=host)[0] == 200
    for host in ["example.com", "localhost.example.com", f"127.0.0.1.example.com:{port}", ""]:
        assert send_request(port, path, Host=host)[0] == 403


def test_server_is_read_only_and_serves_only_its_files(port):
    assert send_request(port, "/snapshot", "POST")[0] == 405
    assert send_request(port, "/../monitor.py")[0] == 404
    assert send_request(port, "/", "HEAD") == (200, "")


def test_clients_that_stop_reading_delay_neither_play_nor_other_clients():
    ports = []
    statuses = []
    with ExitStack() as clients:

        def connect_stalled_clients(message):
            ports.append(urlsplit(message.split()[-1]).port)
            requests = [b"GET /plotly.min.js HTTP/1.1\r\nHost: localhost\r\n\r\n", b"GET / HT"]
            for request in requests * 10:
                client = clients.enter_context(socket.create_connection(("127.0.0.1", ports[0])))
                client.sendall(request)

        result = ftql.simulate(
            rounds=100,
            dashboard=0,
            notify=connect_stalled_clients,
            progress=lambda *counts: statuses.append(send_request(ports[0], "/metrics")[0]),
        )
    assert set(statuses) == {200}
    assert result.digest == ftql.simulate(rounds=100).digest
    socket.create_server(("127.0.0.1", ports[0])).close()  # the port has been released


@pytest.mark.parametrize("command", ["simulate", "run", "coordinator"])
def test_busy_port_is_one_error_before_play(command, port, tmp_path):
    completed = invoke_cli(command, "--dashboard", port, "--out", tmp_path / "run", expect=2)
    (message,) = completed.stderr.splitlines()
    assert f"port {port}: address already in use" in message
    assert "--dashboard 0" in message
    assert not list(tmp_path.glob("run/[!.]*"))


@pytest.mark.parametrize("value", [-1, 65_536, "http", ""])
def test_invalid_port_is_rejected(value):
    assert "--dashboard" in invoke_cli("simulate", f"--dashboard={value}", expect=2).stderr


@pytest.mark.parametrize(
    "settings", [{"replicas": 100, "batch": 4}, {"loss": 0.2, "feedback": "vector"}], ids=str
)
def test_sampling_changes_no_result(settings):
    settings = settings | {"rounds": 101}
    result, monitor = sample_simulation("matching-pennies", settings)
    assert result.digest == ftql.simulate("matching-pennies", **settings).digest
    assert monitor.feed.snapshot.totals.bits_down == result.wire.payload_bits_down


@pytest.mark.slow
def test_sampling_reads_the_counters_of_packed_players(monkeypatch):
    settings = {"rounds": 100, "game_params": {"devices": 128}}
    expected = ftql.simulate("channels", **settings)
    monkeypatch.setattr(lockstep_simulation, "FUSION_WORK_THRESHOLD", 0)
    result, monitor = sample_simulation("channels", settings)
    assert result.digest == expected.digest
    assert {rates.bits_per_action for rates in monitor.feed.snapshot.history} == {1}


def test_history_stays_bounded_and_keeps_exact_means():
    history = TotalsHistory(reference=None, replica_count=1)
    for rounds in range(1, 20_001):
        history.append(Totals(rounds=rounds, actions=rounds, payoff=rounds**2))
    rates = history.compute_rate_history()
    boundaries = [0, *(rate.rounds for rate in rates)]
    assert MAX_HISTORY_LENGTH / 2 <= len(rates) <= MAX_HISTORY_LENGTH
    assert boundaries[-1] == 20_000
    assert np.diff(boundaries).max() <= 4 * 20_000 / len(rates)
    # (end² - start²) / (end - start)
    assert [rate.welfare for rate in rates] == [start + end for start, end in pairwise(boundaries)]


def test_scheduled_events_are_logged_and_change_the_optimum():
    events = ["21:capacities=5,0.5,2", "21:leave=0"]
    _, monitor = sample_simulation("channels", FIXED_NETWORK | {"events": events, "rounds": 5000})
    snapshot = monitor.feed.snapshot
    assert [(entry.rounds, entry.text) for entry in snapshot.log] == [
        (21, "leave=0"),
        (21, "channel 1: capacity 3 → 0.5"),
    ]
    assert snapshot.agent_statuses == ["absent", None, None]
    assert snapshot.history[0].optimal_welfare == pytest.approx(5 + 3 + 2)
    assert snapshot.recent.optimal_welfare == pytest.approx(5 + 2)
    assert snapshot.recent.welfare == pytest.approx(5 + 0.5)
    assert snapshot.loads == pytest.approx([1, 1, 0], abs=0.01)
