"""Validates and decodes the strategies that agents report at the end of a run."""

import numpy as np

from ftql_compiler.state import FloatArray
from ftql_protocol.config import PlayerConfig
from ftql_protocol.framing import are_valid_strategies
from ftql_protocol.messages import FinalReport


def is_valid_report(report: FinalReport, config: PlayerConfig) -> bool:
    """Return whether `report` has a strategy for each replica, and all snapshots or none."""
    if not are_valid_strategies(report.strategy, config.replica_count, config.action_count):
        return False
    snapshot_count = config.tracked_replica_count * len(config.snapshot_rounds)
    return not report.snapshots or are_valid_strategies(
        report.snapshots, snapshot_count, config.action_count
    )


def decode_strategy(report: FinalReport | None, config: PlayerConfig) -> FloatArray | None:
    """Return the strategy as [replica, action], or None without a report."""
    if not report:
        return None
    return np.frombuffer(report.strategy, "<f8").reshape(-1, config.action_count).copy()


def decode_snapshots(report: FinalReport | None, config: PlayerConfig) -> FloatArray | None:
    """Return the snapshots as [tracked replica, snapshot, action], or None if there are none."""
    if not report or not report.snapshots:
        return None
    shape = (config.tracked_replica_count, len(config.snapshot_rounds), config.action_count)
    return np.frombuffer(report.snapshots, "<f8").reshape(shape)
