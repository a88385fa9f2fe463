"""`ftql coordinator`."""

from functools import partial
from typing import Annotated

import ftql
from ftql.cli.console import print_status
from ftql.cli.jobs import execute_job
from ftql.cli.options import (
    NETWORK_PANEL,
    OUTPUT_PANEL,
    DashboardOption,
    JsonOption,
    KeysOption,
    OutOption,
    ResumeOption,
    TimeoutOption,
    declare_option,
)
from ftql.cli.settings_options import add_settings_options
from ftql.config.settings import DEFAULT_ADDRESS, DEFAULT_TIMEOUT, RawSettings
lazy from ftql.reports.text.run_summary import build_run_summary

BindOption = Annotated[
    str,
    declare_option(
        help_text=f"The address to listen on; {DEFAULT_ADDRESS} by default.",
        panel=NETWORK_PANEL,
        metavar="ADDR",
    ),
]
ArchiveOption = Annotated[
    str | None,
    declare_option(
        help_text="Store each run in DIR/run-N, and resume the latest if it is unfinished.",
        panel=OUTPUT_PANEL,
        metavar="DIR",
    ),
]


@add_settings_options()
def run_coordinator(
    raw_settings: RawSettings,
    bind: BindOption = DEFAULT_ADDRESS,
    keys: KeysOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    out: OutOption = None,
    resume: ResumeOption = False,
    archive: ArchiveOption = None,
    dashboard: DashboardOption = None,
    json: JsonOption = False,
) -> None:
    """Serve a game to agents that are started separately.

    Example: ftql coordinator stag-hunt --bind tcp://127.0.0.1:5555
    """
    job = partial(
        ftql.coordinate,
        **raw_settings,
        bind=bind,
        out=out,
        resume=resume,
        archive=archive,
        keys=keys,
        timeout=timeout,
        dashboard=dashboard,
        notify=print_status,
    )
    execute_job(
        job,
        build_run_summary,
        progress_unit="rounds",
        as_json=json,
        output_directory=out,
        can_resume=True,
    )
