"""`ftql sweep`."""

import logging
from functools import partial
from typing import Annotated

import ftql
from ftql.cli.jobs import execute_job
from ftql.cli.options import JobsOption, JsonOption, OutOption, ResumeOption, declare_option
from ftql.cli.parsing import parse_assignments
from ftql.cli.settings_options import add_settings_options
from ftql.config.settings import RawSettings
from ftql.sweeps.options import SINGLE_RUN_SETTINGS
lazy from ftql.reports.text.sweep_summary import build_sweep_summary

_PANEL = "Sweep"
_DASK_LOGGER_PREFIXES = ("distributed", "tornado")

VaryOption = Annotated[
    list[str] | None,
    declare_option(
        help_text="A setting, or a parameter of the game (g.NAME) or learner (l.NAME), with values"
        " like 1..8 or 0,0.1. Separate values that contain commas by ;. Repeat it for a grid.",
        panel=_PANEL,
        metavar="NAME=VALUES",
    ),
]
SchedulerOption = Annotated[
    str | None,
    declare_option(help_text="Run on a Dask cluster that you trust.", panel=_PANEL, metavar="ADDR"),
]


@add_settings_options(exclude=SINGLE_RUN_SETTINGS)
def run_sweep(
    raw_settings: RawSettings,
    vary: VaryOption = None,
    scheduler: SchedulerOption = None,
    jobs: JobsOption = None,
    out: OutOption = None,
    resume: ResumeOption = False,
    json: JsonOption = False,
) -> None:
    """Simulate every combination of the varied values, on all cores.

    Example: ftql sweep stag-hunt --vary bits=1..4 --vary loss=0,0.2 --replicas 50
    """
    axes = parse_assignments(vary or [], "--vary", "NAME=VALUES, like bits=1..8")
    if scheduler:
        _silence_dask_logs()
    job = partial(
        ftql.sweep,
        **raw_settings,
        vary=axes,
        out=out,
        resume=resume,
        jobs=jobs,
        scheduler=scheduler,
    )
    execute_job(
        job,
        build_sweep_summary,
        progress_unit="cells",
        as_json=json,
        output_directory=out,
        can_resume=True,
    )


def _silence_dask_logs() -> None:
    """Drop Dask's log records, which repeat with a traceback what the sweep reports as an error.

    Importing Dask resets its loggers' levels, but it adds no handler if the root logger has one.
    """
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: not record.name.startswith(_DASK_LOGGER_PREFIXES))
    logging.basicConfig(handlers=[handler])
