"""What the lockstep and the scheduled feedback pipeline share."""

from abc import ABC, abstractmethod

from ftql_compiler.program import Step
from ftql_coordinator.environments.base import Environment
from ftql_coordinator.metrics.collection import Metrics
from ftql_coordinator.pipelines.observation import Observation
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.quantizers.codec import Encoder
from ftql_protocol.quantizers.windows import WindowEncoder


class FeedbackPipeline(ABC):
    """The coordinator's steps: they read the actions in `buffers`, and write the codes there.

    Attributes:
        environment: The source of the payoffs.
        metrics: The collectors that measure the play.
        buffers: [player], its actions, strategy, acknowledgements and codes in its current frame.
        observations: [player], the counters of the feedback that it was sent.
    """

    environment: Environment
    metrics: Metrics

    def __init__(self) -> None:
        self.buffers: list[FrameBuffers] = []
        self.observations: list[Observation] = []
        self._encoders: list[Encoder | WindowEncoder] = []

    @property
    @abstractmethod
    def steps(self) -> list[Step]:
        """The steps in order, for agents that act and learn in other processes."""

    @abstractmethod
    def get_missed_rounds(self) -> list[int]:
        """Return [player]: the rounds of a finished run whose deadline it missed."""

    def get_saturated_counts(self) -> list[int]:
        """Return [player]: how many payoffs exceeded the quantizer's range."""
        return [encoder.saturated_count for encoder in self._encoders]

    def get_max_widths(self) -> list[int]:
        """Return [player]: the bits of its widest code."""
        return [encoder.max_width for encoder in self._encoders]

    def _register_player(self, observation: Observation, encoder: Encoder | WindowEncoder) -> None:
        self.buffers.append(encoder.buffers)
        self.observations.append(observation)
        self._encoders.append(encoder)
