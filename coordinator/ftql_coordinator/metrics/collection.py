"""The collectors of one run."""

from ftql_coordinator.environments.base import EnvironmentConfig
from ftql_coordinator.metrics.base import Collector, MetricInputs
from ftql_coordinator.metrics.checkpoint_plan import plan_checkpoints
from ftql_coordinator.metrics.checkpoints import CheckpointRecorder, CumulativeRows
from ftql_coordinator.metrics.digest import DigestCollector
from ftql_coordinator.metrics.frequency_path import FrequencyPathCollector, has_frequency_path
from ftql_coordinator.metrics.play import CollisionCollector, PlayCollector, TraceCollector
from ftql_coordinator.metrics.regret import RegretCollector


class Metrics:
    """The `collectors` that the settings call for. An optional one that is not used is None."""

    def __init__(
        self, config: EnvironmentConfig, inputs: MetricInputs, digest: DigestCollector
    ) -> None:
        self.play = PlayCollector(inputs)
        self.digest = digest
        has_jammed_channels = config.timeline.has_jammed_channels
        self.collisions = None
        # The loads of a population's separate matches cannot be derived from the actions.
        if config.timeline.has_collisions and not (has_jammed_channels and config.population > 1):
            self.collisions = CollisionCollector(inputs, has_jammed_channels)
        self.trace = TraceCollector(inputs) if config.trace else None
        self.regret = RegretCollector(inputs) if config.measures else None
        candidates = (self.play, self.digest, self.collisions, self.trace, self.regret)
        self.collectors: list[Collector] = [
            collector for collector in candidates if collector is not None
        ]
        self.frequency_path = None
        if has_frequency_path(inputs.action_counts):
            self.frequency_path = FrequencyPathCollector(inputs, self.play.action_count_rows)
            self.collectors.append(self.frequency_path)
        self.checkpoints = self._build_recorder(config, inputs)

    def _build_recorder(
        self, config: EnvironmentConfig, inputs: MetricInputs
    ) -> CheckpointRecorder:
        plan = plan_checkpoints(
            config.game,
            inputs.event_rounds,
            round_count=inputs.round_count,
            batch_size=inputs.batch_size,
            replica_count=inputs.layout.replica_count,
            action_count=int(inputs.action_offsets[-1]),
        )
        sums = CumulativeRows(
            action_counts=self.play.action_count_rows,
            payoff_sums=self.play.payoff_sum_rows,
            collision_counts=self.collisions.collision_count_rows if self.collisions else None,
            sent_bits=inputs.sent_bits,
            swap_gains=self.regret.swap_gain_rows if self.regret else None,
        )
        return CheckpointRecorder(inputs, plan, sums)
