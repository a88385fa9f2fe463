"""`ftql plan`."""

from functools import partial
from typing import Annotated

import ftql
from ftql.cli.jobs import execute_job
from ftql.cli.options import JobsOption, JsonOption, OutOption, declare_option
from ftql.cli.settings_options import add_settings_options
from ftql.config.quantizers import SIZE_SETTINGS
from ftql.config.settings import RawSettings
from ftql.sweeps.options import NON_PLAN_SETTINGS
lazy from ftql.reports.text.plan_summary import build_plan_summary

_PANEL = "Plan"

MetricOption = Annotated[
    str | None,
    declare_option(
        help_text="converged (the default), efficiency, welfare, played_nash_conv or"
        " frequency_nash_conv.",
        panel=_PANEL,
        metavar="NAME",
    ),
]
TargetOption = Annotated[
    float | None,
    declare_option(
        help_text="The value that the metric must reach. The default is 0.95 for converged"
        " and efficiency, and 5% of the payoff range for a NashConv.",
        panel=_PANEL,
        metavar="X",
    ),
]
MinBitsOption = Annotated[
    float | None,
    declare_option(
        help_text="The smallest bit width to try; 0.001 by default, or 1 if the settings need"
        " each round's payoff.",
        panel=_PANEL,
        metavar="B",
    ),
]
MaxBitsOption = Annotated[
    int | None,
    declare_option(
        help_text="The largest bit width to try; 16 by default.", panel=_PANEL, metavar="B"
    ),
]


@add_settings_options(exclude=[*SIZE_SETTINGS, *NON_PLAN_SETTINGS])
def run_plan(
    raw_settings: RawSettings,
    metric: MetricOption = None,
    target: TargetOption = None,
    min_bits: MinBitsOption = None,
    max_bits: MaxBitsOption = None,
    jobs: JobsOption = None,
    out: OutOption = None,
    json: JsonOption = False,
) -> None:
    """Find the fewest bits at which a metric reaches its target, from 200 replicas by default.

    Example: ftql plan channels -g devices=12 --loss 0.1
    """
    keywords = {
        **raw_settings,
        "metric": metric,
        "target": target,
        "min_bits": min_bits,
        "max_bits": max_bits,
    }
    specified = {name: value for name, value in keywords.items() if value is not None}
    job = partial(ftql.plan, **specified, out=out, jobs=jobs)
    execute_job(
        job,
        build_plan_summary,
        progress_unit="rounds",
        as_json=json,
        output_directory=out,
        keep_last_line=True,
    )
