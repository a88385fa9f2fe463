"""Options that several commands share, apart from the settings of an experiment."""

from typing import Annotated, Any

import typer

from ftql.config.metadata import SettingGroup
from ftql.config.settings import DEFAULT_TIMEOUT

NETWORK_PANEL = "Network"
OUTPUT_PANEL = SettingGroup.OUTPUT
RUN_PANEL = SettingGroup.RUN


def declare_option(*flags: str, help_text: str, panel: str, metavar: str = "") -> Any:
    """Declare a Typer option.

    Args:
        flags: Its spellings. By default Typer derives one from the parameter's name.
        help_text: Its description in `--help`.
        panel: The heading under which `--help` lists it.
        metavar: The placeholder for its value; empty for a Boolean flag.
    """
    return typer.Option(
        *flags, help=help_text, metavar=metavar, rich_help_panel=panel, show_default=False
    )


JsonOption = Annotated[
    bool, declare_option("--json", help_text="Print one JSON object.", panel=OUTPUT_PANEL)
]
OutOption = Annotated[
    str | None, declare_option(help_text="The output directory.", panel=OUTPUT_PANEL, metavar="DIR")
]
ResumeOption = Annotated[
    bool,
    declare_option("--resume", help_text="Continue from the state in --out.", panel=OUTPUT_PANEL),
]
JobsOption = Annotated[
    int | None,
    declare_option(
        help_text="The number of CPU cores to use. The default is all.",
        panel=RUN_PANEL,
        metavar="N",
    ),
]
KeysOption = Annotated[
    str | None,
    declare_option(
        help_text="A key directory from `ftql keys`.", panel=NETWORK_PANEL, metavar="DIR"
    ),
]
TimeoutOption = Annotated[
    float,
    declare_option(
        help_text=f"The inactivity timeout; {DEFAULT_TIMEOUT:g} by default.",
        panel=NETWORK_PANEL,
        metavar="SECONDS",
    ),
]
DashboardOption = Annotated[
    int | None,
    declare_option(
        help_text="Serve a live page and /metrics on this loopback port; 0 selects a free one.",
        panel=OUTPUT_PANEL,
        metavar="PORT",
    ),
]
ConfigOption = Annotated[
    str | None,
    declare_option(
        help_text="Read options from a TOML file. The command line overrides it.",
        panel=OUTPUT_PANEL,
        metavar="FILE",
    ),
]
ReportOption = Annotated[
    bool,
    declare_option(
        "--report", help_text="Also write the HTML report, in `out`.", panel=OUTPUT_PANEL
    ),
]
