"""The device install's version: that of the full install, with the local label `device`."""

import tomllib
from pathlib import Path

_FULL_PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]

__version__ = f"{_FULL_PROJECT['version']}+device"
