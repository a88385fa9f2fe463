"""Conversion of users' text and Python values to the types that settings declare."""

import math
import os
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from ftql_protocol.errors import InputError
lazy from ftql_games.errors import GameError
lazy from ftql_games.parameters import Parameter


def convert_value(name: str, annotation: object, value: object, expected: str = "") -> Any:
    """Convert text, a built-in value or a NumPy value to the type `annotation`.

    Args:
        name: The keyword that an error names.
        annotation: A type that msgspec can validate.
        value: The user's value.
        expected: A description of the valid values; by default it is derived from the type.
    """
    parameter = Parameter(name, annotation, None, "")
    try:
        return parameter.convert(value)
    except GameError:
        raise InputError(
            f"`{name}` must be {expected or parameter.accepts}, not {reprlib.repr(value)}",
            parameter=name,
        ) from None


def convert_table(name: str, table: object) -> dict[str, Any]:
    """Convert the setting `name` to a dictionary of built-in values, without entries of None."""
    try:
        entries = msgspec.convert(msgspec.to_builtins(table, enc_hook=_to_builtin), dict[str, Any])
    except TypeError, msgspec.ValidationError:
        raise InputError(
            f"`{name}` must map names to numbers, strings, Booleans or lists", parameter=name
        ) from None
    return {key: value for key, value in entries.items() if value is not None}


def check_encodable(name: str, value: object) -> None:
    """Reject text that is not valid Unicode, which is how Python decodes non-UTF-8 arguments."""
    if isinstance(value, Mapping):
        check_encodable(name, list(value.items()))
    elif isinstance(value, list | tuple):
        for item in value:
            check_encodable(name, item)
    elif isinstance(value, str | os.PathLike):
        try:
            os.fsdecode(value).encode()
        except UnicodeEncodeError:
            raise InputError(
                f"`{name}` is not valid UTF-8: {reprlib.repr(value)}", parameter=name
            ) from None


def parse_literal(value: object) -> object:
    """Parse the text of an untyped parameter as a number, Boolean, list or list of rows."""
    if not isinstance(value, str):
        return value
    if ";" in value:
        return [[parse_literal(item) for item in row.split(",")] for row in value.split(";")]
    if "," in value:
        return [parse_literal(item) for item in value.split(",")]
    for number_type in (int, float):
        with suppress(ValueError):
            number = number_type(value)
            if abs(number) < math.inf:
                return number
    return {"true": True, "false": False}.get(value.strip().lower(), value.strip())


def to_builtins(value: object) -> dict[str, Any]:
    """Convert a mapping or struct to what JSON would hold: tuples and arrays become lists."""
    return msgspec.json.decode(
        msgspec.json.encode(value, enc_hook=_to_builtin), type=dict[str, Any]
    )


def _to_builtin(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)
