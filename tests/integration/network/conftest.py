import socket

import numpy as np
import pytest

import ftql
from helpers.processes import Command


@pytest.fixture(scope="session")
def loaded_kernels():
    """Load the modules and kernels that forked commands then inherit."""
    ftql.run("stag-hunt", rounds=2)


@pytest.fixture
def start_command(tmp_path, monkeypatch, loaded_kernels):
    """Starts `ftql ARGUMENTS` in the test's directory. No command outlives the test."""
    commands = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def start_command(*arguments, prepare=lambda: None):
        commands.append(Command(arguments, tmp_path / f"log-{len(commands)}", prepare))
        return commands[-1]

    yield start_command
    for command in commands:
        command.kill()


@pytest.fixture
def start_coordinator(start_command):
    """Starts a coordinator that prints JSON, by default on a free port."""

    def start_coordinator(*arguments, bind="tcp://127.0.0.1:0", **options):
        return start_command("coordinator", *arguments, "--bind", bind, "--json", **options)

    return start_coordinator


@pytest.fixture
def start_agent(start_command):
    """Starts an agent process that prints JSON."""

    def start_agent(address, player, *arguments, **options):
        arguments = ["--connect", address, "--player", player, "--json", *arguments]
        return start_command("agent", *arguments, **options)

    return start_agent


@pytest.fixture
def game_path(tmp_path):
    """A 2×3×4 game."""
    np.save(tmp_path / "game.npy", np.random.default_rng(5).random((3, 2, 3, 4)))
    return tmp_path / "game.npy"


@pytest.fixture
def unused_address():
    """An address without a listener. The test holds its port, which a coordinator can bind."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{holder.getsockname()[1]}"
