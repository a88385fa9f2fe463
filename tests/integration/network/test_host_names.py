"""Host names in addresses. A mock resolver maps them to loopback, so no real lookup happens."""

import socket

import pytest

import ftql
from ftql_protocol.errors import InputError
from helpers.processes import assert_same_result

IPV4_ENTRY = (socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", 0))
IPV6_ENTRY = (socket.AF_INET6, socket.SOCK_STREAM, 6, "", ("::1", 0, 0, 0))


def has_ipv6_loopback():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.fixture(autouse=True)
def _mock_resolver(monkeypatch, tmp_path):
    def resolve_name(host, *arguments, **options):
        entries = {"ipv6.test": [IPV6_ENTRY], "dual.test": [IPV6_ENTRY, IPV4_ENTRY]}
        if (tmp_path / "registered").exists():
            entries["late.test"] = [IPV4_ENTRY]
        if host not in entries:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return entries[host]

    monkeypatch.setattr(socket, "getaddrinfo", resolve_name)


def replace_host(address, host):
    return f"tcp://{host}:{address.rpartition(':')[2]}"


@pytest.mark.skipif(not has_ipv6_loopback(), reason="IPv6 is disabled")
@pytest.mark.parametrize(
    ("bind_host", "connect_host"),
    [("ipv6.test", "ipv6.test"), ("[::1]", "dual.test"), ("127.0.0.1", "dual.test")],
)
def test_agent_connects_over_either_family(start_coordinator, start_agent, bind_host, connect_host):
    coordinator = start_coordinator("--rounds", 10, bind=f"tcp://{bind_host}:0")
    start_agent(replace_host(coordinator.address, connect_host), "0-1")
    assert_same_result(coordinator.read_result(), ftql.simulate(rounds=10))


def test_agent_reports_a_name_that_does_not_resolve(start_agent, unused_address):
    agent = start_agent(replace_host(unused_address, "typo.test"), 0, "--timeout", 0.3)
    assert "the name typo.test does not resolve" in agent.read_error_message(1)


def test_agent_warns_and_waits_until_the_name_resolves(start_coordinator, start_agent, tmp_path):
    coordinator = start_coordinator("--rounds", 10)
    agent = start_agent(replace_host(coordinator.address, "late.test"), "0-1")
    agent.wait_for_line(r"\(the name late.test does not resolve\)")
    (tmp_path / "registered").touch()
    assert_same_result(coordinator.read_result(), ftql.simulate(rounds=10))


def test_coordinator_reports_a_name_that_does_not_resolve():
    with pytest.raises(InputError, match=r"the name typo\.test does not resolve"):
        ftql.coordinate(bind="tcp://typo.test:0")
