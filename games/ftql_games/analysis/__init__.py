"""The equilibria of a game, and the feedback bits that keep each strict one stable."""

from ftql_games.analysis.analyzer import analyze
from ftql_games.analysis.bits import compute_guaranteed_bits
from ftql_games.analysis.pure import equilibria
from ftql_games.analysis.results import Analysis, PureEquilibria, PureEquilibrium

__all__ = [
    "Analysis",
    "PureEquilibria",
    "PureEquilibrium",
    "analyze",
    "compute_guaranteed_bits",
    "equilibria",
]
