"""Samples a run into snapshots, and serves them while it lasts."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import structs

from ftql.config.experiment import Experiment
from ftql.dashboard.agent_statuses import AgentTracker
from ftql.dashboard.application import DashboardApplication
from ftql.dashboard.feed import SnapshotFeed
from ftql.dashboard.history import TotalsHistory
from ftql.dashboard.recent_play import RecentPlay
from ftql.dashboard.scheduled_events import ScheduledEvents
from ftql.dashboard.server import serve_on_loopback
from ftql.dashboard.snapshot import (
    AgentStatus,
    LogEntry,
    RunDescription,
    RunStatus,
    Snapshot,
    Totals,
)
from ftql.evaluation.result import GameInfo, RunData
from ftql.evaluation.result_builder import build_game_info
from ftql.evaluation.traffic import sum_traffic
from ftql.evaluation.welfare_reference import compute_welfare_reference
from ftql.reports.player_panel import MAX_DISPLAYED_PLAYERS, build_player_list
from ftql.reports.text.conclusion import format_conclusion
from ftql.reports.text.conditions import format_subtitle
from ftql.reports.text.flags import format_flags
from ftql.reports.text.formatting import format_count, format_truncated_list
from ftql.runners.monitoring import Monitor
from ftql_coordinator.network.session import CoordinatorSession
from ftql_coordinator.network.states import SessionState
from ftql_coordinator.pipelines.base import FeedbackPipeline
from ftql_protocol.config import PlayerConfig

MAX_LOG_LENGTH = 100
_MAX_LISTED_BIT_WIDTHS = 4
_MIN_INTERVAL_SECONDS = 0.5
_MAX_SAMPLING_SHARE = 0.02  # of the run's time; a costlier sample is taken less often


class DashboardMonitor:
    """The `Monitor` that publishes snapshots to `feed`."""

    def __init__(self, experiment: Experiment) -> None:
        game = build_game_info(experiment.environment_config)
        self._experiment = experiment
        reference = compute_welfare_reference(experiment)
        self._history = TotalsHistory(reference, experiment.settings.replicas)
        self._recent_play = RecentPlay(game)
        self._agents = AgentTracker(game.player_names)
        self._events = ScheduledEvents(experiment)
        self._log: deque[LogEntry] = deque(maxlen=MAX_LOG_LENGTH)
        self._next_sample_time = 0.0
        self.interval_seconds = _MIN_INTERVAL_SECONDS
        is_bound = bool(reference and reference.is_bound)
        self.feed = SnapshotFeed(
            Snapshot(run=_describe_run(experiment, game), is_optimum_bound=is_bound)
        )

    def sample_simulation(self, completed_rounds: int, pipeline: FeedbackPipeline) -> None:
        with self._measure_sampling():
            configs = self._experiment.player_configs
            snapshot = self._sample_play(completed_rounds, pipeline, configs)
            statuses: list[AgentStatus | None] = [None] * len(configs)
            for player in self._events.find_absent_players(completed_rounds):
                statuses[player] = AgentStatus.ABSENT
            self._publish(snapshot, agent_statuses=statuses[:MAX_DISPLAYED_PLAYERS])

    def sample_session(self, session: CoordinatorSession) -> None:
        if time.monotonic() < self._next_sample_time and not session.is_finished:
            return
        with self._measure_sampling():
            snapshot = self.feed.snapshot
            if session.state is not SessionState.JOINING:
                processor = session.processor
                snapshot = self._sample_play(
                    session.completed_rounds, processor.pipeline, processor.player_configs
                )
            for text in self._agents.update(session):
                self._log.append(LogEntry(session.completed_rounds, text))
            statuses = self._agents.statuses.copy()
            for player in self._events.find_absent_players(session.completed_rounds):
                if statuses[player] in (AgentStatus.CONNECTED, AgentStatus.WAITING):
                    statuses[player] = AgentStatus.ABSENT
            agent_counts = Counter(statuses)
            self._publish(
                snapshot,
                agent_statuses=statuses[:MAX_DISPLAYED_PLAYERS],
                agent_counts={status: agent_counts[status] for status in AgentStatus},
                overhead_bytes=session.outbox.overhead_bytes,
            )

    def log_event(self, completed_rounds: int, text: str) -> None:
        self._log.append(LogEntry(completed_rounds, text))

    def finish(self, status: RunStatus, conclusion: str = "") -> None:
        """Publish the final snapshot, and give the open pages time to read it."""
        self._publish(self.feed.snapshot, status=status, conclusion=conclusion, is_final=True)
        self.feed.wait_for_viewers()

    @contextmanager
    def _measure_sampling(self) -> Iterator[None]:
        start_cpu_seconds = time.thread_time()
        yield
        cpu_seconds = time.thread_time() - start_cpu_seconds
        self.interval_seconds = max(cpu_seconds / _MAX_SAMPLING_SHARE, _MIN_INTERVAL_SECONDS)
        self._next_sample_time = time.monotonic() + self.interval_seconds

    def _publish(self, snapshot: Snapshot, **changes: Any) -> None:
        self.feed.publish(structs.replace(snapshot, log=list(self._log), **changes))

    def _sample_play(
        self,
        completed_rounds: int,
        pipeline: FeedbackPipeline,
        configs: Sequence[PlayerConfig],
    ) -> Snapshot:
        metrics = pipeline.metrics
        action_counts = metrics.play.get_action_counts()
        traffic = sum_traffic(configs, pipeline, is_encrypted=False, overhead_bytes=0)
        collisions = metrics.collisions
        totals = Totals(
            rounds=completed_rounds,
            actions=int(action_counts.sum()),
            payoff=float(metrics.play.get_payoff_sums().sum()),
            collisions=int(collisions.get_collision_counts().sum()) if collisions else None,
            bits_down=traffic.payload_bits_down,
            bits_up=traffic.payload_bits_up,
            messages_down=traffic.messages_down or 0,
        )
        self._log.extend(self._events.pop_entries(completed_rounds, MAX_LOG_LENGTH))
        self._history.append(totals)
        self._recent_play.update(completed_rounds, action_counts[0].copy())
        return structs.replace(
            self.feed.snapshot,
            status=RunStatus.RUNNING,
            totals=totals,
            play=self._recent_play.compute_action_shares(),
            loads=self._recent_play.compute_loads(),
            recent=self._history.compute_recent_rates(),
            history=self._history.compute_rate_history(),
        )


def play_with_dashboard(
    experiment: Experiment,
    play: Callable[[Monitor], RunData],
    port: int,
    notify: Callable[[str], None],
) -> RunData:
    """Serve the page while `play` runs `experiment`, and publish how it ended.

    Args:
        port: The port on loopback. 0 selects a free one.
        notify: Called with a message that holds the page's URL.
    """
    monitor = DashboardMonitor(experiment)
    with serve_on_loopback(DashboardApplication(monitor.feed), port) as url:
        notify(f"dashboard at {url}")
        try:
            run = play(monitor)
        except KeyboardInterrupt:
            monitor.finish(RunStatus.INTERRUPTED)
            raise
        except Exception as error:
            monitor.finish(RunStatus.FAILED, format_flags(str(error)))
            raise
        monitor.finish(RunStatus.FINISHED, format_conclusion(run))
        return run


def _describe_run(experiment: Experiment, game: GameInfo) -> RunDescription:
    settings = experiment.settings
    size = format_count(experiment.player_count, "player")
    if settings.replicas > 1:
        size += f", {settings.replicas:,} replicas"
    bit_widths = sorted({config.nominal_bits for config in experiment.player_configs})
    size += f" · bits per payoff: {format_truncated_list(bit_widths, _MAX_LISTED_BIT_WIDTHS)}"
    return RunDescription(
        title=game.title,
        subtitle=format_subtitle(size, experiment.export_config()),
        round_count=settings.rounds,
        replica_count=settings.replicas,
        has_channels=game.capacities is not None,
        player_list=build_player_list(game),
    )
