"""Channel selection on measured channels, whose values change over time."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ftql_compiler.state import FloatArray, IntArray
from ftql_games.errors import GameError
from ftql_games.game import FINGERPRINT_LENGTH, Game
from ftql_games.timeline import ArrayChanges, GameTimeline, KernelGetter
from ftql_games.wireless.channels import MAX_DEVICE_CHANNEL_PAIRS, ChannelGame

MAX_VALUE_CHANGES = 50_000_000  # measurements × the devices that share each of them

_TIME_ROUNDING_ULPS = 4  # a time this close to the start of a round counts as equal to it


@dataclass(frozen=True, kw_only=True)
class Trace:
    """Measurements, sorted by time. Each array has one item per measurement.

    Attributes:
        has_ambiguous_unit: Whether the times have no unit, and are unlikely to be seconds.
        times: Round indices, or seconds if `has_timestamps`.
        devices: Indices into `device_names`, or 0 if that is empty: all devices share the values.
        channels: Indices into `channel_names`.
    """

    title: str
    device_names: list[str]
    channel_names: list[str]
    has_timestamps: bool
    has_ambiguous_unit: bool = False
    times: FloatArray
    devices: IntArray
    channels: IntArray
    values: FloatArray


class TraceGame(ChannelGame):
    """A device earns its channel's latest measured value. Payoff queries see the last values.

    Args:
        trace: The measurements. A device's first value on a channel also holds before it.
        device_count: The number of players. If the trace names devices, the first are used.
        collisions: Whether a shared channel pays 0, instead of an equal share.
        seconds_per_round: By default, timestamps are spread over the run.
    """

    def __init__(
        self, trace: Trace, device_count: int, collisions: bool, seconds_per_round: float | None
    ) -> None:
        _validate_arguments(trace, device_count, seconds_per_round)
        self.trace = trace
        self.seconds_per_round = seconds_per_round
        channel_count = len(trace.channel_names)
        if trace.device_names:
            measurements = np.flatnonzero(trace.devices < device_count)
            devices = trace.devices[measurements]
        else:
            measurements = np.arange(len(trace.times)).repeat(device_count)
            devices = np.tile(np.arange(device_count), len(trace.times))
        self._measurements = measurements
        # For each of those, its index in the flattened `solo_payoffs`.
        self._payoff_indices = devices * channel_count + trace.channels[measurements]
        self._shape = (device_count, channel_count)
        last_values = self._select_first_values(slice(None, None, -1))
        super().__init__(device_count, np.ones(channel_count), last_values, collisions)
        self.title = f"{self.title} of {trace.title}"
        self.action_names = (tuple(trace.channel_names),) * device_count
        self.player_names = tuple(trace.device_names[:device_count]) or self.player_names

    @property
    def is_spread_over_run(self) -> bool:
        """Whether the round of each measurement depends on the length of the run."""
        return self.trace.has_timestamps and self.seconds_per_round is None

    def get_bounds(self) -> FloatArray:
        max_values = np.zeros(self.player_count)
        devices = self._payoff_indices // self._shape[1]
        np.maximum.at(max_values, devices, self.trace.values[self._measurements])
        return np.stack([np.zeros_like(max_values), max_values], axis=1)

    def compute_fingerprint(self) -> str:
        checksum = hashlib.sha256(super().compute_fingerprint().encode())
        for array in (self.trace.times, self.trace.devices, self.trace.channels, self.trace.values):
            checksum.update(array.tobytes())
        return checksum.hexdigest()[:FINGERPRINT_LENGTH]

    def compute_payoff_changes(self, round_count: int) -> ArrayChanges:
        """Return the flattened `solo_payoffs` over a run of `round_count` rounds."""
        rounds = self._compute_start_rounds(round_count)[self._measurements]
        values = self.trace.values[self._measurements]
        start, end = np.searchsorted(rounds, [1, round_count])
        initial_values = self._select_first_values(slice(None)).ravel()
        # Where an index is repeated, NumPy assigns its last value.
        initial_values[self._payoff_indices[:start]] = values[:start]
        return ArrayChanges(
            initial_values, rounds[start:end], self._payoff_indices[start:end], values[start:end]
        )

    def _select_first_values(self, order: slice) -> FloatArray:
        """Return [device, channel]: the first value in `order`, or 0 where none was measured."""
        indices, positions = np.unique(self._payoff_indices[order], return_index=True)
        first_values = np.zeros(self._shape)
        first_values.flat[indices] = self.trace.values[self._measurements[order][positions]]
        return first_values

    def _compute_start_rounds(self, round_count: int) -> IntArray:
        """Return [measurement]: the first round that does not start before it."""
        times = self.trace.times
        if not self.trace.has_timestamps and times[0] > round_count:
            raise GameError(
                f"{self.trace.title} starts at round {times[0]:,.0f}, after the end of the run:"
                ' number its rounds from 0, or name that column "time"'
            )
        if self.trace.has_timestamps:
            sample_count = len(np.unique(times))
            if sample_count == 1:
                return np.zeros(len(times), np.int64)
            # The last sample lasts for the mean interval between samples.
            duration = (times[-1] - times[0]) * sample_count / (sample_count - 1)
            tolerance = _TIME_ROUNDING_ULPS * np.spacing(np.abs(times).max())
            seconds = (times - times[0] - tolerance).clip(0, None)
            with np.errstate(over="ignore"):
                times = np.ceil(seconds / (self.seconds_per_round or duration / round_count))
        return times.clip(0, round_count).astype(np.int64)


class TraceTimeline(GameTimeline):
    """The channel games of a trace in a run of `round_count` rounds. They are built on demand."""

    def __init__(self, game: TraceGame, round_count: int) -> None:
        self._game = game
        self._round_count = round_count
        self._changes = game.compute_payoff_changes(round_count)
        super().__init__(np.unique(np.append(self._changes.rounds, 0)), [game])

    @property
    def event_rounds(self) -> list[int]:
        return []

    @property
    def has_jammed_channels(self) -> bool:
        return not (self._changes.initial_values.all() and self._changes.values.all())

    def get_game(self, segment_index: int) -> Game:
        return self._build_game(next(islice(self.iter_solo_payoffs(), segment_index, None)))

    def iter_games(self) -> Iterator[Game]:
        return map(self._build_game, self.iter_solo_payoffs())

    def iter_solo_payoffs(self) -> Iterator[FloatArray]:
        """Yield each segment's values as [device, channel], in one array that is overwritten."""
        changes = self._changes
        solo_payoffs = changes.initial_values.astype(np.float64)
        start = 0
        for end in np.searchsorted(changes.rounds, self.start_rounds, side="right").tolist():
            solo_payoffs[changes.indices[start:end]] = changes.values[start:end]
            yield solo_payoffs.reshape(self._game.player_count, -1)
            start = end

    def compute_parameter_changes(self, get_kernel: KernelGetter) -> tuple[ArrayChanges, ...]:
        int_changes, float_changes = super().compute_parameter_changes(get_kernel)
        changes = self._changes
        parameters = float_changes.initial_values.copy()  # they begin with the solo payoffs
        parameters[: len(changes.initial_values)] = changes.initial_values
        return int_changes, ArrayChanges(
            parameters, changes.rounds, changes.indices, changes.values
        )

    def compute_fingerprint(self) -> str:
        """Hash the measurements, so that a longer run of the same trace has the same value."""
        game = self._game
        timing = self._round_count if game.is_spread_over_run else game.seconds_per_round
        checksum = hashlib.sha256(f"{game.compute_fingerprint()} {timing}".encode())
        return checksum.hexdigest()[:FINGERPRINT_LENGTH]

    def _build_game(self, solo_payoffs: FloatArray) -> Game:
        game = self._game
        return ChannelGame(game.player_count, game.capacities, solo_payoffs, game.collisions)


def _validate_arguments(trace: Trace, device_count: int, seconds_per_round: float | None) -> None:
    if seconds_per_round and not trace.has_timestamps:
        raise GameError(f"{trace.title} has rounds, not times: remove seconds_per_round")
    if seconds_per_round and trace.has_ambiguous_unit:
        raise GameError(
            f"times such as {trace.times[0]:.15g} in {trace.title} may be days or milliseconds:"
            ' add their unit to the heading, as in "time (days)", "time (s)" or "time (ms)"'
        )
    if trace.device_names and device_count > len(trace.device_names):
        raise GameError(
            f"devices is {device_count}, but {trace.title} has {len(trace.device_names)} devices"
        )
    if device_count * len(trace.channel_names) > MAX_DEVICE_CHANNEL_PAIRS:
        raise GameError(f"devices × channels must be at most {MAX_DEVICE_CHANNEL_PAIRS:,}")
    if not trace.device_names and device_count * len(trace.times) > MAX_VALUE_CHANGES:
        raise GameError(f"devices × measurements must be at most {MAX_VALUE_CHANGES:,}")
