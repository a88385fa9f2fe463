"""The shares of replicas at each equilibrium, as text."""

from collections.abc import Sequence

from ftql.config.settings import SETTINGS
from ftql.evaluation.basins import parse_basin_profile, pool_basin_shares
from ftql.evaluation.result import RunData
from ftql.reports.text.formatting import MISSING_VALUE, format_percent, format_truncated_list
from ftql.reports.text.table import Column
from ftql.sweeps.cell import Cell
from ftql.sweeps.data import SweepData

_MAX_LISTED_BASINS = 4
_MAX_LISTED_ACTIONS = 6


def format_basin_shares(run: RunData) -> str:
    """Format the largest basins, as in "67% (hare, hare); 33% (stag, stag)"."""
    basins = list((run.basins or {}).items())
    names_by_role = run.game.action_names[:: run.config["population"]]
    entries = []
    for key, share in basins[:_MAX_LISTED_BASINS]:
        profile = parse_basin_profile(key)
        labels = [names[action] for names, action in zip(names_by_role, profile, strict=True)]
        entries.append(f"{format_percent(share)} {_format_profile(labels)}")
    if len(basins) > len(entries):
        entries.append(f"and {len(basins) - len(entries):,} more")
    return "; ".join(entries)


def build_basin_columns(sweep: SweepData, cells: Sequence[Cell]) -> list[Column]:
    """Build a column for each of the largest basins, if a sweep's initial strategies vary."""
    has_pattern = sweep.settings.get("init") in SETTINGS["init"].metadata.keywords
    if not (has_pattern or "init" in sweep.axes):
        return []
    ranked_keys = list(pool_basin_shares([cell.basins or {} for cell in cells]))
    return [
        (f"At {_format_profile(key.split(','))}", [_format_share(cell, key) for cell in cells])
        for key in sorted(ranked_keys[:_MAX_LISTED_BASINS])
    ]


def _format_profile(labels: Sequence[str]) -> str:
    return f"({format_truncated_list(labels, _MAX_LISTED_ACTIONS)})"


def _format_share(cell: Cell, key: str) -> str:
    return MISSING_VALUE if cell.basins is None else format_percent(cell.basins.get(key, 0.0))
