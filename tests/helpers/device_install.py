"""Build the device wheel, and install it in a virtual environment without a package index."""

import subprocess
import sys
import venv
from dataclasses import dataclass
from importlib.metadata import Distribution, distribution
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from helpers.paths import ROOT


@dataclass(frozen=True)
class DeviceInstall:
    """An environment with only the device wheel and the dependencies that it declares."""

    python: Path
    command: Path
    site_packages: Path


def install_device(directory):
    """Install into `directory`. Dependencies are symbolic links to this environment's copies."""
    [wheel] = WheelBuilder(str(ROOT / "device")).build(
        directory=str(directory), versions=["standard"]
    )
    environment = directory / "venv"
    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", "--no-index", "--no-deps", wheel], check=True)
    [site_packages] = environment.glob("lib/*/site-packages")
    [metadata_directory] = site_packages.glob("ftql-*.dist-info")
    _link_dependencies(Distribution.at(metadata_directory), site_packages)
    return DeviceInstall(python, environment / "bin" / "ftql", site_packages)


def _link_dependencies(dependent, site_packages):
    for requirement in map(Requirement, dependent.requires or []):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        dependency = distribution(requirement.name)
        for name in {path.parts[0] for path in dependency.files} - {"..", "__pycache__"}:
            if not (site_packages / name).exists():
                (site_packages / name).symlink_to(dependency.locate_file(name))
        _link_dependencies(dependency, site_packages)
