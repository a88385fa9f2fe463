"""Command-line parsing that never ignores an argument."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption

from ftql.config.settings import SETTINGS
from ftql.config.values import check_encodable
from ftql.reports.text.flags import format_flags
from ftql_protocol.errors import InputError

_PLAIN_TYPES = (str, int, float, list[str])


class CommandGroup(TyperGroup):
    """The top-level command."""

    def get_help_option(self, ctx: Any) -> Any:
        return _configure_help_flag(super().get_help_option(ctx))


class StrictCommand(TyperCommand):
    """A command that rejects empty and non-UTF-8 values, and repeated options.

    Typer would keep only the last value of a repeated option.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        for parameter in self.params:
            if not parameter.required and parameter.callback is None:
                parameter.process_value = partial(_convert_argument, parameter)  # type: ignore[method-assign]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter, occurrence_count in Counter(parameters).items():
            if isinstance(parameter, TyperOption):
                label = parameter.opts[0]
                if occurrence_count > 1 and not (parameter.multiple or parameter.is_flag):
                    raise InputError(f"{label} is given twice: specify it once")
            else:
                label = parameter.metavar or parameter.opts[0].upper()
            value = values.get(parameter.name or "")
            for text in value if isinstance(value, list | tuple) else [value]:
                check_not_blank(label, text)
                _check_utf8(label, text)
        return super().parse_args(ctx, args)

    def get_help_option(self, ctx: Any) -> Any:
        return _configure_help_flag(super().get_help_option(ctx))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Fill in the settings' help only now, since it imports the algorithm registries."""
        for parameter in self.params:
            if isinstance(parameter, TyperOption) and parameter.name in SETTINGS:
                parameter.help = format_flags(SETTINGS[parameter.name].metadata.format_help())
        super().format_help(ctx, formatter)


def _convert_argument(parameter: Any, ctx: Any, value: Any) -> Any:
    """Convert a valid value of a plain type, and leave any other value to Typer.

    Typer converts through pydantic, whose import would take a quarter of an agent's start-up time.
    """
    if value is None:
        return None
    value_type = parameter.type_descriptor.annotation
    if value_type in _PLAIN_TYPES:
        with suppress(ValueError):
            return value_type(value)
    return type(parameter).process_value(parameter, ctx, value)


def _configure_help_flag(flag: Any) -> Any:
    """Typer displays `<bool>` beside a flag that has no metavar."""
    flag.metavar = ""
    flag.process_value = partial(_convert_argument, flag)
    return flag


def check_not_blank(label: str, value: object) -> None:
    """Raise InputError, naming `label`, if `value` is a string of only whitespace."""
    if isinstance(value, str) and not value.strip():
        raise InputError(f"{label} is empty: specify a value")


def _check_utf8(label: str, value: object) -> None:
    try:
        check_encodable(label, value)
    except InputError:
        raise InputError(f"{label} is not valid UTF-8: {value!r:.60}") from None


def parse_assignments(arguments: Iterable[str], flag: str, syntax: str) -> dict[str, str]:
    """Parse the NAME=VALUE arguments of a repeated option.

    Args:
        arguments: The option's values.
        flag: The option's flag, for error messages.
        syntax: The expected form of an argument, for error messages.
    """
    assignments: dict[str, str] = {}
    for argument in arguments:
        name, _, value = (part.strip() for part in argument.partition("="))
        if not (name and value):
            raise InputError(f"{flag} takes {syntax}, not {argument!r}")
        if name in assignments:
            raise InputError(f"{flag} {name} is given twice: specify it once")
        assignments[name] = value
    return assignments
