"""The errors that this package raises."""

from ftql_compiler.errors import FtqlError


class GameError(FtqlError, ValueError):
    """A game, its file or its parameters are invalid. The message names the cause and location."""


class PayoffError(FtqlError, RuntimeError):
    """A user's payoff function raised, or returned something other than finite payoffs."""
