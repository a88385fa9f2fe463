"""Authentication with CURVE keys."""

import os
import shutil

import pytest

import ftql
from ftql_protocol.curve_keys import generate_keys, load_coordinator_keys
from ftql_protocol.errors import InputError
from helpers.paths import FIXTURES
from helpers.processes import assert_same_result


@pytest.fixture
def key_directory(tmp_path):
    generate_keys(tmp_path / "keys", 2)
    return tmp_path / "keys"


@pytest.fixture
def read_rejection(start_coordinator, start_agent, key_directory):
    """Returns the error of an agent that joins a coordinator which uses `key_directory`."""
    address = start_coordinator("--keys", key_directory).address
    return lambda *options: start_agent(address, 0, *options).read_error_message(2)


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "[::]"])
def test_listening_beyond_loopback_requires_keys(host, monkeypatch):
    monkeypatch.delattr("zmq.Context")  # the error must come before any socket exists
    with pytest.raises(InputError, match="or specify `keys`"):
        ftql.coordinate(bind=f"tcp://{host}:0")


def test_each_directory_holds_one_secret_with_owner_only_access(start_command, tmp_path):
    start_command("keys", "keys", "--players", 2, prepare=lambda: os.umask(0)).wait_for_exit()
    secret_paths = sorted(tmp_path.glob("keys/*/*.key_secret"))
    assert [
        (path.parent.name, path.stem, path.stat().st_mode & 0o777) for path in secret_paths
    ] == [(name, name, 0o600) for name in ("coordinator", "player-0", "player-1")]


def test_adding_a_player_keeps_existing_keys(key_directory):
    secrets = {path: path.read_bytes() for path in key_directory.glob("*/*.key_secret")}
    assert generate_keys(key_directory, 3) == 1
    assert {path: path.read_bytes() for path in secrets} == secrets


def test_empty_secret_file_is_regenerated(key_directory):
    (key_directory / "player-1" / "player-1.key_secret").write_text("")
    assert generate_keys(key_directory, 2) == 1
    assert ftql.run(rounds=5, keys=key_directory).digest == ftql.simulate(rounds=5).digest


def test_stored_keys_work_from_each_party_directory(start_coordinator, start_agent):
    key_directory = FIXTURES / "keys-v1"
    coordinator = start_coordinator("--rounds", 100, "--keys", key_directory / "coordinator")
    for player in range(2):
        start_agent(coordinator.address, player, "--keys", key_directory / f"player-{player}")
    assert_same_result(coordinator.read_result(), ftql.simulate(rounds=100))


def test_key_is_valid_only_for_its_player(read_rejection, key_directory):
    shutil.copy(
        key_directory / "player-1/player-1.key_secret",
        key_directory / "player-0/player-0.key_secret",
    )
    assert "this key is player 1's, not player 0's" in read_rejection("--keys", key_directory)


def test_key_errors_are_distinguished(read_rejection, key_directory, tmp_path):
    other_directory = tmp_path / "other"
    generate_keys(other_directory, 2)
    assert "wrong server key" in read_rejection("--keys", other_directory)
    shutil.copy(key_directory / "coordinator" / "coordinator.key", other_directory / "player-0")
    assert "refused player 0's key" in read_rejection("--keys", other_directory)
    assert "needs keys: specify --keys" in read_rejection()


def test_coordinator_without_keys_is_reported(start_coordinator, start_agent, key_directory):
    agent = start_agent(start_coordinator().address, 0, "--keys", key_directory)
    assert "uses no keys: remove --keys" in agent.read_error_message(2)


def test_missing_shared_and_corrupt_keys_are_named(key_directory):
    with pytest.raises(InputError, match=r"player-2\.key"):
        load_coordinator_keys(key_directory, 3)
    shutil.copy(key_directory / "player-0/player-0.key", key_directory / "coordinator/player-1.key")
    with pytest.raises(InputError, match="two players share a key"):
        load_coordinator_keys(key_directory, 2)
    (key_directory / "coordinator/coordinator.key_secret").write_text('public-key = "short"')
    with pytest.raises(InputError, match=r"coordinator\.key_secret"):
        load_coordinator_keys(key_directory, 2)
