"""`ftql run`."""

from functools import partial

import ftql
from ftql.cli.console import print_status
from ftql.cli.jobs import execute_job
from ftql.cli.options import (
    DashboardOption,
    JsonOption,
    KeysOption,
    OutOption,
    ReportOption,
    ResumeOption,
    TimeoutOption,
)
from ftql.cli.settings_options import add_settings_options
from ftql.config.settings import DEFAULT_TIMEOUT, RawSettings
lazy from ftql.reports.text.run_summary import build_run_summary


@add_settings_options()
def run_locally(
    raw_settings: RawSettings,
    keys: KeysOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    out: OutOption = None,
    report: ReportOption = False,
    resume: ResumeOption = False,
    dashboard: DashboardOption = None,
    json: JsonOption = False,
) -> None:
    """Play a game over TCP on loopback, with the agents in separate processes.

    Example: ftql run prisoners-dilemma --bits 1,3 --out runs/first
    """
    job = partial(
        ftql.run,
        **raw_settings,
        out=out,
        resume=resume,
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
        writes_report=report,
        can_resume=True,
    )
