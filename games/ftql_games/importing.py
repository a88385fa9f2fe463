"""Import the Python object that a user names as `module:name`."""

import pkgutil
import sys
from pathlib import Path

from ftql_games.errors import GameError


def import_object(import_path: str) -> object:
    """Import `module:name` from an installed package, or else from the working directory.

    The working directory stays on `sys.path`, so that the module can import its siblings later.
    It comes last, so that a user's random.py or agent.py shadows no installed module.
    """
    working_directory = str(Path.cwd())
    if working_directory not in sys.path:
        sys.path.append(working_directory)
    try:
        return pkgutil.resolve_name(import_path)
    except (Exception, SystemExit) as error:
        message = f"cannot import {import_path}: {type(error).__name__}: {error}"
        module_name = import_path.partition(":")[0]
        if module_name.endswith(".py") or "/" in module_name:
            message += "; name a module, not a file: mine:name for ./mine.py"
        raise GameError(message) from error
