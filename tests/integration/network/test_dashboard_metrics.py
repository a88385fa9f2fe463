"""Agents' statuses in /metrics, when play continues without them or they are rarely active."""

from urllib.request import urlopen

import pytest

from helpers.processes import MAX_ROUND_COUNT, wait_until


@pytest.mark.parametrize("options", [("--deadline", 50), ("--activity", 0.5)], ids=str)
def test_killed_agent_is_gone_until_another_joins(options, start_coordinator, start_agent):
    common_options = ("--rounds", MAX_ROUND_COUNT, "--period", 20, "--timeout", 200)
    coordinator = start_coordinator("stag-hunt", *common_options, *options, "--dashboard", 0)
    url = coordinator.wait_for_line(r"dashboard at (\S+)")[1]

    def read_metric(name):
        with urlopen(f"{url}metrics") as response:
            values = dict(line.rsplit(maxsplit=1) for line in response.read().decode().splitlines())
        return float(values[name])

    agents = [start_agent(coordinator.address, player) for player in range(2)]
    wait_until(lambda: read_metric("ftql_rounds_total") > 0)
    agents[1].kill()
    wait_until(lambda: read_metric('ftql_agents{status="gone"}') == 1)
    start_agent(coordinator.address, 1)
    wait_until(lambda: read_metric('ftql_agents{status="connected"}') == 2)
    assert read_metric('ftql_agents{status="gone"}') == 0
