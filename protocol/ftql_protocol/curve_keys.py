"""CURVE keys as ZeroMQ certificates. Each party's directory holds only what that party needs."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

import zmq
import zmq.auth

from ftql_protocol.errors import InputError

_COORDINATOR = "coordinator"
_FORMAT_METADATA = {"ftql-keys-version": "1"}


@dataclass(frozen=True)
class CurveKeys:
    """A party's key pair and the public keys that it trusts, in Z85.

    Attributes:
        trusted_keys: For the coordinator, the players' in order; for a player, the coordinator's.
    """

    public_key: bytes
    secret_key: bytes = field(repr=False)
    trusted_keys: tuple[bytes, ...] = field(repr=False)


def generate_keys(key_directory: Path, player_count: int) -> int:
    """Create the missing key pairs, keep the existing ones, and return the number created."""
    player_names = [_format_player_name(player) for player in range(player_count)]
    missing_names = [
        name for name in (_COORDINATOR, *player_names) if not _has_secret_key(key_directory, name)
    ]
    for name in missing_names:
        (key_directory / name).mkdir(parents=True, exist_ok=True)
        secret_path = key_directory / name / f"{name}.key_secret"
        secret_path.unlink(missing_ok=True)
        secret_path.touch(mode=0o600)  # restrict access before the secret is written
        zmq.auth.create_certificates(key_directory / name, name, metadata=_FORMAT_METADATA)
    for name in player_names:
        shutil.copy(key_directory / name / f"{name}.key", key_directory / _COORDINATOR)
        shutil.copy(key_directory / _COORDINATOR / f"{_COORDINATOR}.key", key_directory / name)
    return len(missing_names)


def load_coordinator_keys(key_directory: Path, player_count: int) -> CurveKeys:
    """Read the coordinator's key pair and the public keys of `player_count` players."""
    player_names = [_format_player_name(player) for player in range(player_count)]
    keys = _load_keys(key_directory, _COORDINATOR, player_names)
    if len(set(keys.trusted_keys)) < player_count:
        raise InputError(
            f"two players share a key in {key_directory}; generate new keys with `ftql keys`"
        )
    return keys


def load_player_keys(key_directory: Path, player: int) -> CurveKeys:
    """Read a player's key pair and the coordinator's public key."""
    return _load_keys(key_directory, _format_player_name(player), [_COORDINATOR])


def _has_secret_key(key_directory: Path, name: str) -> bool:
    secret_path = key_directory / name / f"{name}.key_secret"
    return secret_path.exists() and secret_path.stat().st_size > 0  # a crash can leave it empty


def _format_player_name(player: int) -> str:
    return f"player-{player}"


def _load_keys(key_directory: Path, name: str, trusted_names: list[str]) -> CurveKeys:
    """Read the keys of party `name`. `key_directory` is the party's directory or its parent."""
    party_directory = key_directory / name if (key_directory / name).is_dir() else key_directory
    secret_path = party_directory / f"{name}.key_secret"
    public_key, secret_key = _load_certificate(secret_path)
    if secret_key is None or zmq.curve_public(secret_key) != public_key:
        raise InputError(f"{secret_path} does not hold a matching pair of keys")
    trusted_keys = tuple(
        _load_certificate(party_directory / f"{trusted_name}.key")[0]
        for trusted_name in trusted_names
    )
    return CurveKeys(public_key, secret_key, trusted_keys)


def _load_certificate(path: Path) -> tuple[bytes, bytes | None]:
    try:
        public_key, secret_key = zmq.auth.load_certificate(path)
        for key in (public_key, secret_key or public_key):
            zmq.curve_public(key)  # rejects anything but 40 characters of Z85
    except OSError, ValueError, IndexError, zmq.ZMQError:
        raise InputError(
            f"there is no readable key in {path}; generate keys with `ftql keys`"
        ) from None
    return public_key, secret_key
