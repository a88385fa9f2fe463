"""The content of a report. All text is plain; `html_writer` escapes it."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from ftql.reports.charts.base import Chart
from ftql.reports.pages.replay import Replay
from ftql.reports.text.table import Table
from ftql.storage.files import CONFIG_FILENAME


@dataclass(frozen=True)
class Section:
    """A part of a page. Its content is displayed in the order of the attributes."""

    title: str
    _: KW_ONLY
    text: str = ""
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()
    code_blocks: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Page:
    """A report.

    Attributes:
        subtitle: The kind of experiment and its conditions.
        conclusion: The result, in a sentence or two.
        key_figures: The values displayed below the conclusion, by label.
        replay: The data of a run's replay, which is written beside the page.
        is_partial: Whether the experiment is unfinished.
    """

    title: str
    subtitle: str
    conclusion: str
    key_figures: Mapping[str, str]
    sections: Sequence[Section]
    replay: Replay | None = None
    is_partial: bool = False


def build_rerun_section(config_text: str, command: str, options: Sequence[str] = ()) -> Section:
    """Build the instructions for repeating an experiment.

    Args:
        config_text: The content of the config file.
        command: The ftql command that reads it.
        options: Further command-line arguments.
    """
    text = (
        f"Save the settings below as {CONFIG_FILENAME}, and run this command. A custom game or"
        " learner is not included in this page: keep its file with the settings, and name that file"
        " or module there."
    )
    command_line = shlex.join(["ftql", command, "--config", CONFIG_FILENAME, *options])
    return Section("Repeat this experiment", text=text, code_blocks=[command_line, config_text])
