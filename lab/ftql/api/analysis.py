"""`analyze`: a game's equilibria, without playing it."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from ftql.api.display import SummaryDisplay
from ftql.config.environment import GameLike, resolve_game
from ftql.config.keywords import PerPlayer
from ftql.config.noise import parse_noise
from ftql.config.settings import Settings
from ftql.reports.text.analysis_summary import build_analysis_summary
from ftql.reports.text.table import Summary
from ftql_games import analysis
from ftql_games.kernel import Query
from ftql_protocol.errors import InputError


class Analysis(SummaryDisplay, analysis.Analysis, frozen=True):
    """The result of `ftql.analyze`. docs/analysis.md defines each field."""

    _summary: Summary  # it needs the game's names, which the other fields lack

    def __repr__(self) -> str:
        return f"Analysis({self.title!r}, actions={self.actions}, pure_count={self.pure_count})"

    def to_dict(self) -> dict[str, Any]:
        """Convert to the built-in types of JSON."""
        return {name: value for name, value in super().to_dict().items() if name != "_summary"}

    def _build_summary(self) -> Summary:
        return self._summary


def analyze(
    game: GameLike, *, game_params: Mapping[str, Any] | None = None, noise: PerPlayer[str] = "none"
) -> Analysis:
    """Find a game's equilibria, and the bit widths that Theorem 1 requires.

    Args:
        game: As for `simulate`.
        game_params: The parameters of a game that is specified by name.
        noise: "none", or bounded noise such as "uniform:0.1".
    """
    settings = Settings.from_mapping({"game_params": game_params, "noise": noise})
    noises = [parse_noise(text) for text in settings.noise]
    if any(noise.kind not in ("none", "uniform") for noise in noises):
        raise InputError(
            "guaranteed bit widths require bounded noise: use `noise=uniform:SIZE`",
            parameter="noise",
        )
    noise_bound = max(noise.scale for noise in noises)
    loaded_game = resolve_game(game, settings.game_params)
    if not loaded_game.has_known_payoffs:
        loaded_game.get_kernel(Query.PAYOFFS)  # raises GameError with the environment's name
    data = analysis.analyze(loaded_game, noise_bound)
    return Analysis(**structs.asdict(data), _summary=build_analysis_summary(loaded_game, data))
