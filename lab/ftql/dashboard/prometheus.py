"""The latest snapshot as Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ftql.dashboard.feed import SnapshotFeed
from ftql.dashboard.snapshot import Snapshot


def build_registry(feed: SnapshotFeed) -> CollectorRegistry:
    """Return a registry whose metrics are read from `feed` at each scrape."""
    registry = CollectorRegistry()
    registry.register(_SnapshotCollector(feed))
    return registry


class _SnapshotCollector(Collector):
    def __init__(self, feed: SnapshotFeed) -> None:
        self._feed = feed

    def collect(self) -> Iterator[Metric]:
        snapshot = self._feed.snapshot
        yield from _iter_counters(snapshot, self._feed.served_bytes)
        yield from _iter_gauges(snapshot)


def _iter_counters(snapshot: Snapshot, served_bytes: int) -> Iterator[Metric]:
    totals = snapshot.totals
    counters = [
        ("ftql_rounds", "Completed rounds.", totals.rounds),
        ("ftql_actions", "Actions played by all players and replicas.", totals.actions),
        ("ftql_collisions", "Transmissions that collided.", totals.collisions),
        ("ftql_feedback_bits", "Payload bits sent to the agents.", totals.bits_down),
        ("ftql_feedback_messages", "Frames that carried feedback.", totals.messages_down),
        ("ftql_uplink_bits", "Payload bits sent by the agents.", totals.bits_up),
        ("ftql_overhead_bytes", "Handshakes and control messages.", snapshot.overhead_bytes),
        ("ftql_dashboard_bytes", "Snapshots served to browsers.", served_bytes),
    ]
    for name, documentation, value in counters:
        if value is not None:
            yield CounterMetricFamily(name, documentation, value)


def _iter_gauges(snapshot: Snapshot) -> Iterator[Metric]:
    gauges: list[tuple[str, str, float | None]] = [
        ("ftql_planned_rounds", "The length of the run.", snapshot.run.round_count),
        ("ftql_players", "The number of players.", snapshot.run.player_list.player_count),
    ]
    if recent := snapshot.recent:
        gauges += [
            ("ftql_welfare", "The players' recent total payoff per round.", recent.welfare),
            ("ftql_optimal_welfare", "The optimum of ftql_welfare.", recent.optimal_welfare),
        ]
    for name, documentation, value in gauges:
        if value is not None:
            yield GaugeMetricFamily(name, documentation, value)

    agents = GaugeMetricFamily("ftql_agents", "Agents by status.", labels=["status"])
    for status, agent_count in snapshot.agent_counts.items():
        agents.add_metric([status], agent_count)
    if agents.samples:
        yield agents
    if snapshot.run.has_channels:
        documentation = "The recent mean number of devices on a channel, in replica 0."
        loads = GaugeMetricFamily("ftql_channel_load", documentation, labels=["channel"])
        for channel, load in enumerate(snapshot.loads):
            loads.add_metric([str(channel)], load)
        yield loads
