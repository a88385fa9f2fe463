"""Named parameters: declared by annotations, and converted from text or typed values."""

import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, partial
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from msgspec import inspect as schema

from ftql_games.errors import GameError
from ftql_games.game import MAX_ACTIONS, MAX_PAYOFF, MAX_PLAYERS

Real = Annotated[float, Meta(ge=-MAX_PAYOFF, le=MAX_PAYOFF)]
Positive = Annotated[float, Meta(gt=0, le=MAX_PAYOFF)]
NonNegative = Annotated[float, Meta(ge=0, le=MAX_PAYOFF)]
ActionCount = Annotated[int, Meta(ge=1, le=MAX_ACTIONS)]
PlayerCount = Annotated[int, Meta(ge=1, le=MAX_PLAYERS)]
Seed = Annotated[Annotated[int, Meta(ge=0)], "the seed of the random game"]


@dataclass(frozen=True)
class Parameter:
    """An argument or field declared as `name: Annotated[type, "description"] = default`."""

    name: str
    annotation: Any
    default: object
    description: str

    @property
    def is_list(self) -> bool:
        return isinstance(self._value_type, schema.VarTupleType)

    @property
    def accepts(self) -> str:
        """A description of the valid values."""
        return _describe_type(self._value_type)

    @property
    def default_text(self) -> str:
        """The default in command-line syntax, or an empty string if it is None."""
        values = self.default if isinstance(self.default, tuple) else (self.default,)
        return ",".join(
            str(value).lower().removesuffix(".0") for value in values if value is not None
        )

    def convert(self, value: object) -> object:
        """Convert text, a number, a list or an array to the declared type. None is the default.

        Raises:
            GameError: `value` is not one that the parameter `accepts`.
        """
        if value is None:
            return self.default
        try:
            builtin_value = _to_builtins(value, self._value_type)
            return msgspec.convert(builtin_value, self.annotation, strict=False)
        except msgspec.ValidationError:
            raise GameError(
                f"{self.name} must be {self.accepts}, not {reprlib.repr(value)}"
            ) from None

    @property
    def _value_type(self) -> schema.Type:
        return _inspect_value_type(self.annotation)


def get_function_parameters(function: Callable[..., object]) -> dict[str, Parameter]:
    """Return the keyword-only arguments of `function`, by name. A `partial` may bind no keyword."""
    return dict(_inspect_parameters(function.func if isinstance(function, partial) else function))


@cache
def _inspect_parameters(function: Callable[..., object]) -> dict[str, Parameter]:
    return {
        name: _build_parameter(name, argument.annotation, argument.default)
        for name, argument in inspect.signature(function).parameters.items()
        if argument.kind is argument.KEYWORD_ONLY
    }


def get_struct_parameters(struct: type[msgspec.Struct]) -> dict[str, Parameter]:
    """Return the fields of `struct`, by name."""
    return {
        field.name: _build_parameter(field.name, field.type, field.default)
        for field in msgspec.structs.fields(struct)
    }


def convert_parameters(
    owner: str, parameters: Mapping[str, Parameter], values: Mapping[str, object]
) -> dict[str, Any]:
    """Validate and convert `values`. Defaults are not added.

    Args:
        owner: The name of the game or learner, for error messages.
        parameters: Its declared parameters, by name.
        values: The user's values, by name.

    Raises:
        GameError: A name is unknown, or a value is invalid.
    """
    for name in values:
        if name not in parameters:
            suggestion = format_suggestion(name, parameters)
            known_names = ", ".join(parameters) or "none"
            raise GameError(
                f"{owner} has no parameter {name!r}{suggestion}; it takes {known_names}"
            )
    return {name: parameters[name].convert(value) for name, value in values.items()}


def normalize_name(name: str) -> str:
    """Return the canonical spelling of a game's or learner's name: lower case, with hyphens."""
    return name.lower().replace("_", "-")


def format_suggestion(name: str, known_names: Iterable[str]) -> str:
    """Return " (did you mean 'x'?)" for the closest known name, or "" if none is close."""
    candidates = list(known_names)
    matches = get_close_matches(name.lower(), candidates, n=1) or [
        candidate for candidate in candidates if name and name.lower() in candidate
    ]
    return f" (did you mean {matches[0]!r}?)" if matches else ""


@cache
def _inspect_value_type(annotation: Any) -> schema.Type:
    """Return the type that `annotation` declares, without `| None`."""
    value_type = schema.type_info(annotation)
    return value_type.types[0] if isinstance(value_type, schema.UnionType) else value_type


def _build_parameter(name: str, annotation: Any, default: object) -> Parameter:
    return Parameter(name, annotation, default, description=annotation.__metadata__[-1])


def _to_builtins(value: object, value_type: schema.Type) -> object:
    """Split text and unwrap NumPy values, so that msgspec receives nested lists of scalars."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value_type, schema.VarTupleType):
        is_matrix = isinstance(value_type.item_type, schema.VarTupleType)
        if isinstance(value, str):
            value = value.split(";" if is_matrix else ",")
        items = value if isinstance(value, list | tuple | range) else [value]
        if is_matrix and all(isinstance(item, int | float) for item in items):
            items = [items]
        elif is_matrix:
            items = [[] if isinstance(row, str) and not row.strip() else row for row in items]
        return [_to_builtins(item, value_type.item_type) for item in items]
    if not isinstance(value, str):
        return value
    if isinstance(value_type, schema.StrType):
        return value.strip()
    with suppress(ValueError):
        return float(value) if isinstance(value_type, schema.FloatType) else int(value)
    return value.strip().lower()


def _describe_type(value_type: schema.Type) -> str:
    match value_type:
        case schema.VarTupleType(item_type=schema.VarTupleType(item_type=item)):
            return f"rows like 1,2;3,4, each entry {_describe_type(item)}"
        case schema.VarTupleType(item_type=item, max_length=2):
            return f"two comma-separated values, each {_describe_type(item)}"
        case schema.VarTupleType(item_type=item, min_length=1):
            return f"{_describe_type(item)}, or a comma-separated list of them"
        case schema.VarTupleType(item_type=item, min_length=min_length):
            return f"a list of {min_length or 1} or more, like 2,3, each {_describe_type(item)}"
        case schema.IntType(ge=minimum, le=None):
            return f"an integer of at least {minimum}"
        case schema.IntType(ge=minimum, le=maximum):
            return f"an integer from {minimum} to {maximum:,}"
        case schema.FloatType(gt=0, le=maximum):
            return f"a number above 0 and up to {maximum:g}"
        case schema.FloatType(ge=minimum, le=maximum):
            return f"a number from {minimum:g} to {maximum:g}"
        case schema.LiteralType(values=values):
            return "one of " + ", ".join(map(str, values))
        case schema.StrType():
            return "a name"
    return "true or false"
