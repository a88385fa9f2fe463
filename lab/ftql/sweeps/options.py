"""The settings that sweeps and plans do not accept."""

from collections.abc import Collection, Iterable

from ftql.config.settings import REAL_TIME_SETTINGS
from ftql_protocol.errors import InputError

# Their output would not appear in a cell or in a plan.
SINGLE_RUN_SETTINGS = (*REAL_TIME_SETTINGS, "trace")
NON_PLAN_SETTINGS = (*SINGLE_RUN_SETTINGS, "measures")


def reject_settings(
    study_name: str, rejected_names: Collection[str], setting_names: Iterable[str]
) -> None:
    """Raise InputError if any of `setting_names` is in `rejected_names`."""
    for name in setting_names:
        if name in rejected_names:
            scope = "a single run" if name in SINGLE_RUN_SETTINGS else "runs and sweeps"
            raise InputError(
                f"a {study_name} does not accept `{name}`: it applies only to {scope}",
                parameter=name,
            )
