"""`Result`: the data of a run, with methods to save, load and plot it."""

from typing import Self

from msgspec import structs
lazy from matplotlib.figure import Figure

from ftql.api.arguments import PathLike
from ftql.api.display import SummaryDisplay
from ftql.evaluation.result import RunData
from ftql.storage.files import parse_directory_path, reserve_directory
from ftql.storage.run_directory import read_result, write_result
lazy from ftql.reports.plots import plot_run
lazy from ftql.reports.text.run_summary import build_run_summary
lazy from ftql.reports.text.table import Summary


class Result(SummaryDisplay, RunData, frozen=True, kw_only=True, eq=False):
    """One run. docs/results.md defines each field; payoffs are in the game's own units."""

    __repr__ = RunData.__repr__

    @classmethod
    def from_run_data(cls, run_data: RunData) -> Self:
        """Wrap the data that a runner returned, without copying its arrays."""
        return cls(**structs.asdict(run_data))

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Read a run directory. Raises InputError if it is missing or corrupt."""
        return cls.from_run_data(read_result(parse_directory_path(folder)))

    def save(self, folder: PathLike) -> None:
        """Write a run directory. Raises InputError if the directory already holds output."""
        directory = parse_directory_path(folder)
        with reserve_directory(directory):
            write_result(self, directory)

    def plot(self) -> Figure:
        """Plot the strategies and NashConv over time, as one figure."""
        return plot_run(self)

    def _build_summary(self) -> Summary:
        return build_run_summary(self)
