"""Describe everything that determines a function's machine code, without compiling it.

The description covers the bytecode and constants of the function and of the helpers that it calls.
It has no file path, line number or docstring, so an edit elsewhere does not change it.
"""

import dis
import hashlib
from collections.abc import Iterator
from enum import Enum, EnumType
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ftql_compiler import primitives


class Fingerprint(NamedTuple):
    """What a function consists of, together with the functions that it calls."""

    digest: str
    names: frozenset[str]  # every global and attribute name in the code
    helpers: frozenset[FunctionType]


@cache
def compute_fingerprint(function: Any) -> Fingerprint:
    """Hash `function` and, transitively, the values that it refers to. It must not be recursive."""
    code = function.__code__
    if function.__doc__ is not None and code.co_consts[:1] == (function.__doc__,):
        code = code.replace(co_consts=(None, *code.co_consts[1:]))
    names = set(code.co_names)
    helpers: set[FunctionType] = set()

    def describe_value(value: Any) -> object:
        match value:
            case FunctionType() if value.__module__ != primitives.__name__:
                fingerprint = compute_fingerprint(value)
                names.update(fingerprint.names)
                helpers.update({value}, fingerprint.helpers)
                return fingerprint.digest
            case CodeType():
                names.update(value.co_names)
                references = tuple(_iter_globals(value, function.__globals__))
                parameters = value.co_varnames[: value.co_argcount]
                constants = describe_value((value.co_consts, references))
                return value.co_code, value.co_names, parameters, constants
            case tuple():
                return getattr(value, "_fields", ()), [describe_value(item) for item in value]
            case np.ndarray():
                return value.dtype.str, value.shape, value.tobytes()
            case EnumType():
                members: list[Enum] = list(value)
                return repr(members)
            case _ if callable(value) or isinstance(value, ModuleType):
                origin = getattr(value, "__module__", None), getattr(value, "__name__", None)
                return origin, getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())
            case _:
                return repr(value)

    closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
    is_inlined = vars(function).get("is_inlined")
    description = describe_value((code, closure, function.__defaults__, is_inlined))
    digest = hashlib.sha256(repr(description).encode()).hexdigest()
    return Fingerprint(digest, frozenset(names), frozenset(helpers))


def _iter_globals(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """Yield the global values that `code` loads, and the attributes that it loads from modules."""
    value = None
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            value = namespace.get(instruction.argval)  # None for a builtin
            yield value
        elif instruction.opname == "LOAD_ATTR" and isinstance(value, ModuleType):
            value = getattr(value, instruction.argval, None)
            yield value
        elif instruction.opname != "EXTENDED_ARG":
            value = None
