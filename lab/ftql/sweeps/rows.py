"""Formatting of setting values and tidy rows, shared by sweeps and plans."""

from collections.abc import Mapping
from typing import Any

# The column prefix of each field that holds a (low, high) confidence interval.
_INTERVAL_PREFIXES = {"interval": "converged", "value_interval": "value"}
_LABEL_SIGNIFICANT_DIGITS = 14


def format_cli_value(value: object) -> str:
    """Format a setting's value in command-line syntax, such as `0.8,0.2;0.2,0.8`."""
    if isinstance(value, list | tuple):
        is_nested = any(isinstance(item, list | tuple) for item in value)
        separator = ";" if is_nested else ","
        return separator.join(map(format_cli_value, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)


def format_label(value: object) -> str:
    """Format a setting's value for display, with 0.09999999999999999 rounded to 0.1."""
    if isinstance(value, float):
        value = float(f"{value:.{_LABEL_SIGNIFICANT_DIGITS}g}")
    return format_cli_value(value)


def flatten_row(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return one scalar per column. An interval becomes two columns, and other lists text."""
    row: dict[str, Any] = {}
    for name, value in values.items():
        if prefix := _INTERVAL_PREFIXES.get(name):
            row[f"{prefix}_low"], row[f"{prefix}_high"] = value or (None, None)
        elif name == "basins" and value is not None:
            row[name] = ";".join(f"{key}={share}" for key, share in value.items())
        elif isinstance(value, list):
            row[name] = format_cli_value(value)
        else:
            row[name] = value
    return row
