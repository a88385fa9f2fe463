"""Validation of the API's keywords that are not settings, such as `out` and `timeout`."""

import reprlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from ftql.config.values import check_encodable, convert_value
from ftql.storage.files import parse_directory_path
from ftql_protocol.errors import InputError

type PathLike = str | Path

MAX_TIMEOUT_SECONDS = 1e7
_MAX_PORT = 65_535
_KEYWORD_TYPES = {
    "jobs": Annotated[int, Meta(ge=1)],
    "timeout": Annotated[float, Meta(gt=0, le=MAX_TIMEOUT_SECONDS)],
    "resume": bool,
    "dashboard": Annotated[int, Meta(ge=0, le=_MAX_PORT)],
}
_DIRECTORY_KEYWORDS = ("out", "keys", "archive")
_ADDRESS_KEYWORDS = ("bind", "scheduler")
_CALLBACK_KEYWORDS = ("progress", "notify")


def validate_keywords[**Parameters, Returned](
    function: Callable[Parameters, Returned],
) -> Callable[Parameters, Returned]:
    """Convert and validate a function's keyword-only arguments. None selects the default."""
    defaults = function.__kwdefaults__ or {}

    @wraps(function)
    def call_validated(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        for name in defaults.keys() & keywords.keys():
            value = keywords[name]
            keywords[name] = defaults[name] if value is None else _convert_keyword(name, value)
        return function(*arguments, **keywords)

    return call_validated


def convert_address(name: str, value: object) -> str:
    """Convert an address to text. The code that opens the socket checks its syntax."""
    check_encodable(name, value)
    return str(value)


def _convert_keyword(name: str, value: object) -> object:
    if name in _DIRECTORY_KEYWORDS:
        return parse_directory_path(value, f"`{name}`")
    if name in _ADDRESS_KEYWORDS:
        return convert_address(name, value)
    if name == "progress" and isinstance(value, bool):
        return value
    if name in _CALLBACK_KEYWORDS and not callable(value):
        expected = "a function or a Boolean" if name == "progress" else "a function"
        raise InputError(f"`{name}` must be {expected}, not {reprlib.repr(value)}", parameter=name)
    if name in _KEYWORD_TYPES:
        return convert_value(name, _KEYWORD_TYPES[name], value)
    return value
