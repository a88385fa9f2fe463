"""Learning in games on a few feedback bits. docs/python.md is the guide to this API."""

# Lazy, so that the command line starts without NumPy, and an agent without the coordinator.
lazy from ftql.api.agents import agent, connect
lazy from ftql.api.analysis import analyze
lazy from ftql.api.checks import check_learner, check_quantizer
lazy from ftql.api.environment_check import check_environment
lazy from ftql.api.plans import Plan, plan
lazy from ftql.api.reports import report
lazy from ftql.api.results import Result
lazy from ftql.api.runs import coordinate, run, simulate
lazy from ftql.api.sweeps import Sweep, sweep
lazy from ftql.reproduction.runner import reproduce
lazy from ftql.storage.files import SaveError
lazy from ftql_agent.device import Device
lazy from ftql_compiler.errors import FtqlError
lazy from ftql_games.errors import GameError, PayoffError
lazy from ftql_games.function import from_function
lazy from ftql_games.game import Game
lazy from ftql_games.load import load_game
lazy from ftql_games.polymatrix import PolymatrixGame
lazy from ftql_games.table import TableGame
lazy from ftql_protocol.errors import InputError, RunError

__all__ = [
    "Device",
    "FtqlError",
    "Game",
    "GameError",
    "InputError",
    "PayoffError",
    "Plan",
    "PolymatrixGame",
    "Result",
    "RunError",
    "SaveError",
    "Sweep",
    "TableGame",
    "agent",
    "analyze",
    "check_environment",
    "check_learner",
    "check_quantizer",
    "connect",
    "coordinate",
    "from_function",
    "load_game",
    "plan",
    "report",
    "reproduce",
    "run",
    "simulate",
    "sweep",
]
