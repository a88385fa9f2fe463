"""`ftql analyze`."""

import ftql
from ftql.cli.console import announce_compilation, print_json, print_summary
from ftql.cli.options import JsonOption
from ftql.cli.settings_options import add_settings_options, parse_game_settings
from ftql.config.settings import RawSettings
lazy from ftql.reports.text.analysis_summary import build_analysis_summary


@add_settings_options(include=["game", "game_params", "noise"])
def analyze_game(raw_settings: RawSettings, json: JsonOption = False) -> None:
    """Find a game's equilibria, and the bits that keep each strict one stable.

    Example: ftql analyze prisoners-dilemma --noise uniform:0.1
    """
    settings = parse_game_settings(raw_settings)
    with announce_compilation():
        game = ftql.load_game(settings.game, settings.game_params)
        analysis = ftql.analyze(game, noise=settings.noise)
    if json:
        print_json(analysis.to_dict())
    else:
        print_summary(build_analysis_summary(game, analysis))
