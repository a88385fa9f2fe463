"""The stored form of a plan: plan.json and widths.csv. See docs/plans.md."""

from pathlib import Path
from typing import Any

import msgspec

from ftql.config.migration import migrate_version_1_settings
from ftql.plans.data import PlanData
from ftql.storage.files import (
    PLAN_FILENAME,
    WIDTHS_FILENAME,
    read_json,
    save_transaction,
    write_csv,
    write_json,
)
from ftql_protocol.errors import InputError
from ftql_protocol.features import CHANGE_DETECTION_PARAMETER

PLAN_VERSION = 2


def write_plan(plan: PlanData, directory: Path) -> None:
    """Write to a reserved directory. The JSON file is last, so it marks completion."""
    with save_transaction(directory, plan):
        write_csv(directory / WIDTHS_FILENAME, plan.rows())
        write_json(directory / PLAN_FILENAME, PLAN_VERSION, plan.to_dict())


def read_plan(directory: Path) -> PlanData:
    """Read a plan, or raise InputError if it is missing or corrupt."""
    path = directory / PLAN_FILENAME
    values = read_json(path, PLAN_VERSION)
    try:
        if values["version"] == 1:
            _migrate_version_1(values)
        return msgspec.convert(values, PlanData)
    except KeyError as error:
        raise InputError(f"{path} is corrupt: {error} is missing") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is corrupt: {error}") from None


def _migrate_version_1(values: dict[str, Any]) -> None:
    """Migrate a plan whose metric was always `converged`, and whose default learner was another."""
    settings = migrate_version_1_settings(msgspec.convert(values["settings"], dict[str, Any]))
    if settings != values["settings"] and values["command"]:
        values["command"] += f" -l {CHANGE_DETECTION_PARAMETER}=false"
    values["settings"] = settings
    for width in filter(None, [*values["widths"], values["floats"]]):
        width["value"] = width["converged"]
        width["value_interval"] = width["interval"]
