"""Translation of the Python keywords in messages to command-line flags.

Errors, notices and help text name a setting as its keyword in backticks. Only this module knows
how the command line spells it.
"""

import re

from ftql.config.settings import SETTINGS

# The keywords that are command-line options, apart from the settings of an experiment.
COMMAND_OPTIONS = (
    "archive",
    "bind",
    "config",
    "connect",
    "dashboard",
    "force",
    "jobs",
    "json",
    "keys",
    "max_bits",
    "metric",
    "min_bits",
    "out",
    "player",
    "report",
    "resume",
    "scheduler",
    "target",
    "timeout",
    "vary",
)
_FLAGS = (
    {name: f"--{name.replace('_', '-')}" for name in COMMAND_OPTIONS}
    | {name: setting.metadata.short_flag or setting.long_flag for name, setting in SETTINGS.items()}
    | {"game": "GAME", "address": "--connect", "players": "--player"}
)
_KEYWORD_PATTERN = re.compile(r"`(?P<name>\w+)(?:(?:=|(?<=_params)\.)(?P<value>[^`]*))?`")


def format_flags(message: str) -> str:
    """Replace each backticked keyword in `message` by its flag. Other text is unchanged.

    "`max_bits`" becomes "--max-bits", "`feedback=vector`" becomes "--feedback vector",
    "`resume=True`" becomes "--resume", and "`game_params.payoffs=common`" becomes
    "-g payoffs=common".
    """
    return _KEYWORD_PATTERN.sub(_format_flag, message)


def _format_flag(match: re.Match[str]) -> str:
    flag = _FLAGS.get(match["name"])
    if flag is None:
        return match[0]
    if match["value"] in (None, "True"):
        return flag
    return f"{flag} {match['value']}"
