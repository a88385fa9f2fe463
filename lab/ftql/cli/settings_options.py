"""Generation of a command's options from `Settings`, and their merging with a config file."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec
import typer

from ftql.cli.options import ConfigOption, declare_option
from ftql.cli.parsing import check_not_blank, parse_assignments
from ftql.config.settings import SETTINGS, TABLE_SETTINGS, SettingDeclaration, Settings
from ftql_protocol.errors import InputError
lazy from ftql.config.sources import merge_settings, read_config

type Command = Callable[..., None]

_TYPE_DESCRIPTIONS = {
    bool: "true or false",
    int: "an integer",
    float: "a number",
    str: "a quoted string",
    list[str]: 'a list like ["bits=1..8", "loss=0,0.1"]',
}


def add_settings_options(
    *, include: Collection[str] = SETTINGS, exclude: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Add --config to a command, and an option for each setting in `include` but not `exclude`.

    The command's first parameter receives the settings that the user specified, as command-line
    text or TOML values. Its other parameters are its own options, which the config file may also
    set.
    """
    setting_names = [name for name in SETTINGS if name in include and name not in exclude]

    def decorate(command: Command) -> Command:
        _, *command_parameters = inspect.signature(command).parameters.values()
        command_options = {parameter.name: parameter for parameter in command_parameters}

        @wraps(command)
        def invoke(context: typer.Context, config: str | None, **options: Any) -> None:
            values = _parse_specified_options(options)
            if config:
                file_values = _load_config(
                    config, str(context.info_name), setting_names, command_options
                )
                values = merge_settings(file_values, values)
            keywords = {name: values.pop(name) for name in command_options if name in values}
            command(values, **keywords)

        parameters = [
            _build_parameter("context", typer.Context, None),
            *(_build_setting_parameter(SETTINGS[name]) for name in setting_names),
            *map(_clear_default, command_parameters),
            _build_parameter("config", ConfigOption, None),
        ]
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return invoke

    return decorate


def _build_parameter(name: str, annotation: Any, default: object) -> inspect.Parameter:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def _build_setting_parameter(setting: SettingDeclaration) -> inspect.Parameter:
    """Declare a setting to Typer. Its value remains text, which only `Settings` validates."""
    metadata = setting.metadata
    if setting.name == "game":
        argument = typer.Argument(
            metavar=metadata.metavar, help=metadata.description, show_default=False
        )
        return _build_parameter(setting.name, Annotated[str | None, argument], None)
    flags = [setting.long_flag]
    if metadata.short_flag:
        flags.append(metadata.short_flag)
    option = declare_option(
        *flags, help_text=metadata.description, panel=metadata.group, metavar=metadata.metavar
    )
    if setting.default is False:
        return _build_parameter(setting.name, Annotated[bool, option], False)
    if metadata.is_table or metadata.is_repeatable:
        return _build_parameter(setting.name, Annotated[list[str] | None, option], None)
    return _build_parameter(setting.name, Annotated[str | None, option], None)


def _clear_default(parameter: inspect.Parameter) -> inspect.Parameter:
    """Hide the default from Typer, so that it cannot override the config file."""
    return parameter if parameter.default is False else parameter.replace(default=None)


def _parse_specified_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the options that are absent from the command line, and parse KEY=VALUE lists."""
    values = {
        name: value
        for name, value in options.items()
        if value is not None and value is not False and value != []
    }
    for name in values.keys() & TABLE_SETTINGS:
        flag = SETTINGS[name].metadata.short_flag
        values[name] = parse_assignments(values[name], flag, "KEY=VALUE")
    return values


def _load_config(
    path: str,
    command_name: str,
    setting_names: Collection[str],
    command_options: Mapping[str, inspect.Parameter],
) -> dict[str, Any]:
    """Read a config file, and validate it here so that an error can name the file."""
    file_values = read_config(Path(path))
    if "period" not in setting_names:  # it changes no result, so a paced run can be simulated
        file_values.pop("period", None)
    raw_settings = {
        name: value for name, value in file_values.items() if name not in command_options
    }
    try:
        options = {
            name: _convert_command_option(parameter, file_values[name])
            for name, parameter in command_options.items()
            if name in file_values
        }
        Settings.from_mapping(raw_settings)
        for name in raw_settings:
            if name not in setting_names:
                raise InputError(f"ftql {command_name} does not accept {name}")
    except InputError as error:
        # A file's keys are spelled as keywords; without backticks, they do not become flags.
        raise InputError(f"{path}: {str(error).replace('`', '')}") from None
    return raw_settings | options


def _convert_command_option(parameter: inspect.Parameter, value: object) -> object:
    """Convert a config file's `value` to the type of one of the command's own options."""
    annotated_type = get_args(parameter.annotation)[0]
    value_type = (get_args(annotated_type) or [annotated_type])[0]  # without `| None`
    check_not_blank(parameter.name, value)
    if type(value) is int and value_type is str:
        value = str(value)
    if isinstance(value, str) and value_type == list[str]:
        value = [value]
    try:
        return msgspec.convert(value, value_type, strict=False)
    except msgspec.ValidationError:
        expected = _TYPE_DESCRIPTIONS[value_type]
        raise InputError(f"{parameter.name} must be {expected}, not {value!r:.60}") from None


def parse_game_settings(raw_settings: Mapping[str, Any]) -> Settings:
    """Validate the settings of a command that has no default game."""
    if "game" not in raw_settings:
        raise InputError("specify a game: a file, module:name, or one that `ftql games` lists")
    return Settings.from_mapping(raw_settings)
