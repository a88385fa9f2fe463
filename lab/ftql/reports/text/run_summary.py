"""A run's result as text."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ftql.config.classes import is_import_path
from ftql.evaluation.result import RunData
from ftql.reports.text.basins import format_basin_shares
from ftql.reports.text.conditions import format_condition, get_distinct_values
from ftql.reports.text.flags import format_flags
from ftql.reports.text.formatting import format_count, format_top_actions, format_truncated_list
from ftql.reports.text.table import Summary, Table, format_omitted_rows
from ftql.reports.text.theorem import THEOREM_NAME
from ftql.reports.text.traffic import iter_activity_rows, iter_feedback_rows
from ftql.reports.text.verdicts import VERDICT_LABELS
from ftql.reports.text.welfare import iter_welfare_rows
from ftql.sweeps.rows import format_cli_value
from ftql_games.measures import CONVERGED_PROBABILITY

_MAX_LISTED_PLAYERS = 8
_MAX_LISTED_PROFILES = 14
_MAX_LISTED_CHANNELS = 16
_MAX_LISTED_PARAMETERS = 6
_HIGH_COLLISION_RATE = 0.9

type Row = tuple[str, str]  # a label and its value


def build_run_summary(run: RunData) -> Summary:
    """Build the terminal summary of a run."""
    return [
        f"{run.game.title}: {format_run_size(run)}, {run.seconds:.2f} s",
        build_player_table(run),
        Table([*iter_outcome_rows(run), *iter_traffic_rows(run)]),
    ]


def format_run_size(run: RunData) -> str:
    """Format the numbers of players, rounds and replicas."""
    players = format_count(len(run.strategies), "player")
    text = f"{players}, {format_count(run.config['rounds'], 'round')}"
    replica_count = run.config["replicas"]
    return f"{text} in each of {replica_count:,} replicas" if replica_count > 1 else text


def format_bit_widths(run: RunData) -> str:
    """Format the players' distinct bit widths, as in "1 bit" and "1, 4 bits"."""
    if _has_custom_quantizer(run):
        return f"up to {format_count(max(run.bits), 'bit')}"
    *other_widths, last_width = get_distinct_values(run.bits)
    if not other_widths:
        return format_count(last_width, "bit")
    return f"{', '.join(map(str, other_widths))}, {last_width} bits"


def _has_custom_quantizer(run: RunData) -> bool:
    return any(map(is_import_path, get_distinct_values(run.config["quantizer"])))


def build_player_table(run: RunData) -> Table:
    """Build a table with a row for each of the first players."""
    players = range(min(len(run.strategies), _MAX_LISTED_PLAYERS))
    suffix = " in replica 0" if run.config["replicas"] > 1 else ""
    columns = [
        ("Player", [run.game.player_names[player] for player in players]),
        (f"Final strategy{suffix}", [_format_final_strategy(run, player) for player in players]),
        ("Mean payoff", [f"{run.mean_payoffs[player].mean():.5g}" for player in players]),
        ("Switches", [f"{run.switching[player].mean():.1%}" for player in players]),
    ]
    if run.verdict != "equilibrium":
        frequencies = [
            format_top_actions(run.frequencies[player][0], run.game.action_names[player])
            for player in players
        ]
        columns.append((f"Frequencies{suffix}", frequencies))
    if run.regrets is not None:
        columns.append(("Regret", [f"{run.regrets[player].mean():.3g}" for player in players]))
    return Table.from_columns(columns, format_omitted_rows(len(run.strategies), len(players)))


def _format_final_strategy(run: RunData, player: int) -> str:
    if player in run.unreported_players:
        return "not reported"
    if player in run.absent_players:
        return "absent"
    return format_top_actions(run.strategies[player][0], run.game.action_names[player])


def iter_warnings(run: RunData) -> Iterator[str]:
    """Yield a clause for each fact without which the verdict would mislead."""
    if run.collision_rate is not None and run.collision_rate >= _HIGH_COLLISION_RATE:
        yield "nearly every transmission collides"
    if run.unreported_players:
        players = [
            f"player {player} ({run.game.player_names[player]})"
            for player in run.unreported_players
        ]
        yield (
            f"{format_truncated_list(players, _MAX_LISTED_PLAYERS)} never reported a final"
            " strategy, so no replica counts as stable"
        )


def iter_outcome_rows(run: RunData) -> Iterator[Row]:
    """Yield the rows on convergence and on the learners. A field that is None has no row."""
    if run.played_nash_conv is not None:
        played = _format_nash_conv(run, run.played_nash_conv)
        yield "Played NashConv", f"{played} for the actions played in the last tenth of the rounds"
    if run.verdicts is not None:
        yield "Verdict", _format_verdicts(run.verdicts, run.config["replicas"])
    if run.verdict_reason:
        yield "Reason" if run.verdict else "No verdict", format_flags(run.verdict_reason)
    if run.stable is not None and len(run.stable) > 1:
        stable_replicas = f"{run.stable.sum():,} of {len(run.stable):,} replicas"
        yield "Stable", f"{stable_replicas} are at a pure equilibrium"
    if run.basins and run.initial_strategies is not None:
        yield "Basins", format_basin_shares(run)
    for warning in iter_warnings(run):
        yield "Warning", warning
    yield from iter_activity_rows(run)
    if run.actions is not None:
        yield "Trace", _format_trace(run.actions, run.game.action_names)
    if run.game.capacities:
        yield "Loads", _format_loads(run)
    yield from iter_welfare_rows(run)
    if run.collision_rate is not None:
        yield "Collisions", f"{run.collision_rate:.1%} of transmissions"
    if run.nash_conv is not None and run.frequency_nash_conv is not None:
        yield (
            "NashConv",
            f"{_format_nash_conv(run, run.nash_conv)} for the final strategies,"
            f" {_format_nash_conv(run, run.frequency_nash_conv)} for the frequencies",
        )
    if run.correlated_gap is not None:
        yield (
            "Joint play",
            f"{run.correlated_gap:.3g} from a correlated equilibrium,"
            f" {run.coarse_correlated_gap:.3g} from a coarse one",
        )
    yield "Learner", _format_learners(run.config)
    if run.theorem is not None:
        verb = "covers" if run.theorem.covered else "does not cover"
        yield THEOREM_NAME, f"{verb} this run: {format_flags(run.theorem.reason)}"


def _format_verdicts(fractions: Mapping[str, float], replica_count: int) -> str:
    """Format each verdict with its fraction of the replicas, if there are several replicas."""
    return "; ".join(
        f"{fraction:.0%} {VERDICT_LABELS[verdict]}"
        if replica_count > 1
        else VERDICT_LABELS[verdict]
        for verdict, fraction in fractions.items()
    )


def _format_nash_conv(run: RunData, value: float) -> str:
    return f"{value:.3g} (sampled estimate)" if run.nash_conv_is_estimate else f"{value:.3g}"


def _format_trace(actions: NDArray[np.int64], action_names: list[list[str]]) -> str:
    """Run-length encode the first profiles of `actions`, whose shape is (round, player)."""
    start_rounds = np.flatnonzero(np.diff(actions, axis=0, prepend=actions[:1] + 1).any(axis=1))
    lengths = np.diff(start_rounds, append=len(actions))
    entries = []
    for start_round, length in zip(start_rounds[:_MAX_LISTED_PROFILES], lengths, strict=False):
        labels = [
            names[action] if action >= 0 else "inactive"
            for names, action in zip(action_names, actions[start_round], strict=True)
        ]
        profile = f"({format_truncated_list(labels, _MAX_LISTED_PLAYERS)})"
        entries.append(f"{profile}×{length:,}" if length > 1 else profile)
    if len(start_rounds) > _MAX_LISTED_PROFILES:
        entries.append("...; --json lists all")
    return " ".join(entries)


def _format_loads(run: RunData) -> str:
    """Format the most frequent vector of expected channel loads.

    A device that is concentrated on one channel counts fully towards it.
    One that is absent, or sent no final strategy, is omitted.
    """
    loads = np.zeros_like(run.strategies[0])
    absent_players = {*run.absent_players, *run.unreported_players}
    for player, strategy in enumerate(run.strategies):
        if player not in absent_players:
            is_modal = strategy >= CONVERGED_PROBABILITY
            loads += np.where(is_modal.any(axis=1, keepdims=True), is_modal, strategy)
    common_loads, replica_count = Counter(map(tuple, loads.round(1).tolist())).most_common(1)[0]
    text = format_truncated_list([f"{load:g}" for load in common_loads], _MAX_LISTED_CHANNELS)
    if len(loads) == 1:
        return text
    return f"{text} in {replica_count:,} of {len(loads):,} replicas"


def _format_learners(config: Mapping[str, Any]) -> str:
    text = ", ".join(get_distinct_values(config["learner"]))
    parameters = [
        f"{name}={format_cli_value(value)}" for name, value in config["learner_params"].items()
    ]
    if parameters:
        text += f" ({format_truncated_list(parameters, _MAX_LISTED_PARAMETERS)})"
    text += f" on {' and '.join(get_distinct_values(config['feedback']))} feedback"
    if preset := format_condition("preset", config):
        text += f", from {preset}"
    return text


def iter_traffic_rows(run: RunData) -> Iterator[Row]:
    """Yield the rows on the quantizer, the link and the bits sent."""
    quantizers = ", ".join(get_distinct_values(run.config["quantizer"]))
    widths = f"{format_bit_widths(run)} per payoff"
    if _has_custom_quantizer(run):
        widths += f", {run.wire.payload_bits_down / max(run.wire.payoffs_sent, 1):.3g} on average"
    yield "Quantizer", f"{widths} ({quantizers})"
    link_faults = [format_condition(name, run.config) for name in ("loss", "flip")]
    if any(link_faults):
        yield "Link", ", ".join(filter(None, link_faults))

    wire = run.wire
    yield from iter_feedback_rows(run)
    stream = f"{wire.stream_bytes_down:,} bytes down and {wire.stream_bytes_up:,} up"
    if run.networked:
        yield "TCP stream", f"{stream}, and {wire.overhead_bytes:,} to join and report"
    else:
        yield "TCP stream", f"would be {stream}"

    if saturated_count := sum(run.saturated):
        yield "Saturated", f"{format_count(saturated_count, 'payoff')} exceeded the quantizer range"
    if missed_count := sum(run.missed_rounds):
        missed_rounds = format_count(missed_count, "round")
        yield "Missed", f"{missed_rounds}, summed over players, past the deadline"
    if run.dropped_frames:
        yield "Dropped", format_count(run.dropped_frames, "malformed or stale frame")
    if run.resumed_from:
        yield "Resumed", f"{format_count(run.resumed_from, 'round')} replayed from the journal"
