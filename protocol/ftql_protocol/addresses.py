"""Resolves the host names in TCP addresses.

ZeroMQ can resolve names too, but it tries only one address of one family, and reports no failure.
"""

import ipaddress
import socket

from ftql_protocol.errors import InputError
from ftql_protocol.sockets import parse_host


def has_numeric_host(address: str) -> bool:
    """Return whether the host of `address` is an IPv4 or IPv6 address."""
    return _parse_ip_address(address) is not None


def is_loopback_address(address: str) -> bool:
    """Return whether only this machine can reach a resolved `address`."""
    if ip_address := _parse_ip_address(address):
        return ip_address.is_loopback
    return parse_host(address) == "lo"


def resolve_address(address: str) -> list[str]:
    """Return `address` with each IP address of its host, IPv4 first. Empty if it has none."""
    if has_numeric_host(address):
        return [address]
    try:
        entries = socket.getaddrinfo(parse_host(address), None, type=socket.SOCK_STREAM)
    except socket.gaierror, UnicodeError:
        return []
    port = address.rpartition(":")[2]
    return [
        f"tcp://[{host}]:{port}" if family == socket.AF_INET6 else f"tcp://{host}:{port}"
        for family, _, _, _, (host, *_) in sorted(entries, key=lambda entry: entry[0])
    ]


def resolve_bind_address(address: str) -> str:
    """Return the address to bind. The wildcard and the name of an interface are kept."""
    host = parse_host(address)
    if host == "*" or host in (name for _, name in socket.if_nameindex()):
        return address
    if resolved := resolve_address(address):
        return resolved[0]
    raise InputError(
        f"cannot listen on {address}: the name {host} does not resolve", parameter="bind"
    )


def _parse_ip_address(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    host = parse_host(address)
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None
