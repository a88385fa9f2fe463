"""`ftql simulate`."""

from functools import partial

import ftql
from ftql.cli.console import print_status
from ftql.cli.jobs import execute_job
from ftql.cli.options import DashboardOption, JobsOption, JsonOption, OutOption, ReportOption
from ftql.cli.settings_options import add_settings_options
from ftql.config.settings import REAL_TIME_SETTINGS, RawSettings
lazy from ftql.reports.text.run_summary import build_run_summary


@add_settings_options(exclude=REAL_TIME_SETTINGS)
def run_simulation(
    raw_settings: RawSettings,
    jobs: JobsOption = None,
    out: OutOption = None,
    report: ReportOption = False,
    dashboard: DashboardOption = None,
    json: JsonOption = False,
) -> None:
    """Play the same experiment as `run` in one process, much faster.

    Example: ftql simulate channels -g devices=12 --bits 2 --replicas 100
    """
    job = partial(
        ftql.simulate, **raw_settings, out=out, jobs=jobs, dashboard=dashboard, notify=print_status
    )
    execute_job(
        job,
        build_run_summary,
        progress_unit="rounds",
        as_json=json,
        output_directory=out,
        writes_report=report,
    )
