"""The shell command that runs an experiment over sockets."""

import shlex

from ftql.config.settings import SETTINGS, Settings
from ftql.sweeps.rows import format_cli_value
from ftql.sweeps.setting_path import get_non_default_settings


def format_run_command(settings: Settings, bits: float) -> str:
    """Return the quoted `ftql run` command for `settings` at the bit width `bits`."""
    values = get_non_default_settings(settings)
    values["bits"] = bits
    values.pop("game", None)
    # A file name that starts with a dash would be parsed as an option.
    game = f"./{settings.game}" if settings.game.startswith("-") else settings.game
    arguments = ["ftql", "run", game]
    for name, value in values.items():
        metadata = SETTINGS[name].metadata
        if metadata.is_table:
            for key, entry in value.items():
                arguments += [metadata.short_flag, f"{key}={format_cli_value(entry)}"]
            continue
        flag = SETTINGS[name].long_flag
        if value is True:
            arguments.append(flag)
        else:
            for item in value if metadata.is_repeatable else [value]:
                arguments += [flag, format_cli_value(item)]
    return shlex.join(arguments)
