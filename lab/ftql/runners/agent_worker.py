"""What the launcher's fork server and workers run. It imports only the agent's packages."""

from collections.abc import Sequence
from dataclasses import replace

from ftql_agent.backends.factory import create_backend
from ftql_agent.device import AgentOptions, run_agents
from ftql_protocol.config import PlayerConfig


def load_agent_kernels(player_configs: Sequence[PlayerConfig]) -> None:
    """Load or compile the kernels of players whose learners are built in."""
    for config in player_configs:
        create_backend(config)


def confirm_ready(options: AgentOptions) -> None:
    """Do nothing: a reply shows that the kernels are loaded and that `options` unpickles."""


def run_players(options: AgentOptions, address: str, players: Sequence[int]) -> None:
    """Play `players` until the run ends."""
    run_agents(replace(options, address=address), players)
