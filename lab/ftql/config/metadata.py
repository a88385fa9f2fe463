"""The annotation that describes a field of `Settings`."""

from dataclasses import KW_ONLY, dataclass
from enum import StrEnum


class SettingGroup(StrEnum):
    """The headings under which `--help` and docs/options.md list the settings."""

    GAME = "Game"
    QUANTIZER = "Feedback code"
    LEARNING = "Learning"
    RUN = "Run"
    LINK = "Link"
    OUTPUT = "Output"


@dataclass(frozen=True)
class SettingMetadata:
    """What the CLI, the docs and validation know about a setting, apart from type and default.

    Attributes:
        group: The heading under which it is listed.
        metavar: The placeholder for its value in `--help`; empty for a Boolean flag.
        description: Help text, which names other settings in backticks, as error messages do.
        flag: The long flag without dashes, if it differs from the setting's name.
        short_flag: The one-letter flag, with its dash.
        choices: The registered names that replace `{choices}` in `description`.
        keywords: Words that it accepts instead of a list of values.
        expected: Replaces the description of valid values that errors derive from the type.
        separator_pattern: Matches the commas between values, if a value may contain others.
        is_table: It maps parameter names to values, and tables merge key by key.
        is_repeatable: Its flag may be repeated, and each use adds to its list.
        is_per_player: It holds one value for all players, one per role or one per player.
        is_agent_setting: An agent may override it for its own players.
        is_learner_parameter: It is shorthand for the learner parameter of the same name.
        may_change_on_resume: It does not affect the rounds that a journal already holds.
    """

    group: SettingGroup
    metavar: str
    description: str
    _: KW_ONLY
    flag: str = ""
    short_flag: str = ""
    choices: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    expected: str = ""
    separator_pattern: str = ""
    is_table: bool = False
    is_repeatable: bool = False
    is_per_player: bool = False
    is_agent_setting: bool = False
    is_learner_parameter: bool = False
    may_change_on_resume: bool = False

    def format_help(self) -> str:
        """Return the description, with the registered names filled in."""
        return self.description.replace("{choices}", ", ".join(self.choices))
