"""The `ftql` command. Its modules import NumPy and numba only once a command runs."""

lazy from ftql.cli.application import main

__all__ = ["main"]
