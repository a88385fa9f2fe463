"""Encoders and decoders: a quantizer's handlers, bound to one player's buffers."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module

import numpy as np
from msgspec import structs
from numpy.typing import ArrayLike, NDArray

from ftql_compiler.program import Kernel, Program, Step, bind_kernel
from ftql_compiler.state import Rows
from ftql_protocol.buffers import FrameBuffers, build_copy_step
from ftql_protocol.config import LearnerConfig, LinkConfig, PlayerConfig
from ftql_protocol.quantizers.kernels import (
    Handler,
    QuantizerKernels,
    QuantizerState,
    StatefulQuantizerState,
)
from ftql_protocol.quantizers.python_adapter import PythonCodec
from ftql_protocol.quantizers.registry import get_quantizer


class Encoder:
    """The coordinator's end of a quantizer.

    Args:
        config: The player's configuration.
        buffers: The player's buffers, whose `codes` the encoder writes.
        payoffs: The payoffs to encode, with the shape of `buffers.codes`.
        custom_quantizers: The users' classes that `config` may name.

    Attributes:
        width_steps: Fill `buffers.code_widths`, if there are any, before `steps`.
        steps: Encode `payoffs`.
        rollback_steps: Must run in each frame before `payoffs` is overwritten. On a lossy link
            they advance a second state by the acknowledged codes only, as the decoder did, and
            copy its memory to the encoder.
        buffers: `buffers`, with `decoded` set if a decoder in this process can skip its work.
    """

    def __init__(
        self,
        config: PlayerConfig,
        buffers: FrameBuffers,
        payoffs: Rows,
        custom_quantizers: Mapping[str, type] | None = None,
    ) -> None:
        self._bits = config.quantizer.bits
        self.width_steps: list[Step] = []
        self.rollback_steps: list[Step] = []
        self.buffers = buffers
        self._python_codec: PythonCodec | None = None
        if get_quantizer(config.quantizer).is_custom:
            self._python_codec = PythonCodec(config, buffers, payoffs, custom_quantizers or {})
            self.width_steps.append(self._python_codec.build_width_step())
            self.steps = [self._python_codec.build_encode_step()]
        else:
            self._bind_kernels(config, buffers, payoffs)

    def _bind_kernels(self, config: PlayerConfig, buffers: FrameBuffers, payoffs: Rows) -> None:
        kernels = _load_kernels(get_quantizer(config.quantizer).module)
        self._state = state = build_quantizer_state(kernels.state_class, config, buffers, payoffs)
        self.steps = [_bind_handler(kernels.encode, state)]
        if not (config.link.loss or config.link.flip):
            self.buffers = replace(buffers, decoded=state.get_decoded())
        if config.acknowledges and get_quantizer(config.quantizer).is_stateful:
            confirmed = build_quantizer_state(kernels.state_class, config, buffers, payoffs)
            assert kernels.confirm and isinstance(state, StatefulQuantizerState)
            assert isinstance(confirmed, StatefulQuantizerState)
            # Acknowledgements refer to the previous frame, which was always a full one.
            confirmed.set("actions", payoffs.layout.allocate_rows(config.batch_size))
            confirmed.set("fixed_round_count", config.batch_size)
            self.steps.append(build_copy_step(buffers.actions, confirmed.actions))
            self.rollback_steps = [
                _bind_handler(kernels.confirm, confirmed),
                build_copy_step(confirmed.memory, state.memory),
            ]

    @property
    def saturated_count(self) -> int:
        """The number of payoffs, over all replicas, that exceeded the quantizer's range."""
        return 0 if self._python_codec else int(self._state.read("saturated_count").sum())

    @property
    def max_width(self) -> int:
        """The width of a code, or for a user's class, that of the widest code so far."""
        return self._python_codec.get_max_width() if self._python_codec else self._bits


class Decoder:
    """The agent's end of a quantizer.

    Attributes:
        width_steps: Fill `buffers.code_widths`, if there are any, before the codes are unpacked.
        steps: Decode `buffers.codes`.
        buffers: `buffers`, in which a round whose codes have no bits is not `received`.
        payoffs: The decoded payoffs, with the shape of `buffers.codes`.
    """

    def __init__(
        self,
        config: PlayerConfig,
        buffers: FrameBuffers,
        custom_quantizers: Mapping[str, type] | None = None,
    ) -> None:
        self.width_steps: list[Step] = []
        self.steps: list[Step] = []
        self.buffers = buffers
        if buffers.decoded is not None:
            self.payoffs = buffers.decoded
            return
        layout = buffers.codes.layout
        self.payoffs = layout.allocate_rows(len(buffers.codes))
        if get_quantizer(config.quantizer).is_custom:
            codec = PythonCodec(config, buffers, self.payoffs, custom_quantizers or {})
            self.buffers = replace(buffers, received=layout.allocate_rows(len(buffers.received)))
            self.width_steps.append(codec.build_width_step())
            self.steps.append(codec.build_decode_step(self.buffers.received))
            return
        kernels = _load_kernels(get_quantizer(config.quantizer).module)
        state = build_quantizer_state(kernels.state_class, config, buffers, self.payoffs)
        self.steps.append(_bind_handler(kernels.decode, state))


def encode_payoffs(config: PlayerConfig, payoffs: ArrayLike) -> NDArray[np.float64]:
    """Return the code that each payoff would get as the first of a run, in the same shape.

    For a quantizer with `rounds_to_nearest`, that is the payoff's code in every round.
    """
    values = np.asarray(payoffs, np.float64)
    config = structs.replace(
        config,
        action_count=1,
        replica_count=values.size,
        batch_size=1,
        feedback="bandit",
        link=LinkConfig(),
        learner=LearnerConfig(name=config.learner.name, params={}),
        tracked_replica_count=0,
    )
    buffers = FrameBuffers.from_config(config)
    rows = buffers.codes.layout.allocate_rows(1)
    rows.write(values.reshape(-1, 1))
    Program(Encoder(config, buffers, rows).steps, 1).run(0, 1)
    return buffers.codes.read().reshape(values.shape)


@cache
def _load_kernels(module_name: str) -> QuantizerKernels:
    kernels: QuantizerKernels = import_module(module_name, __package__).KERNELS
    return kernels


def build_quantizer_state[StateT: QuantizerState](
    state_class: type[StateT], config: PlayerConfig, buffers: FrameBuffers, payoffs: Rows
) -> StateT:
    """Return the state of one end at the start of a run, bound to `buffers` and `payoffs`."""
    state = state_class(
        payoffs.layout,
        codes_per_round=config.codes_per_round,
        low=config.quantizer.low,
        high=config.quantizer.high,
        spacing=config.quantizer.spacing,
        max_code=config.quantizer.max_code,
        actions=buffers.actions,
        received=buffers.received,
        payoffs=payoffs,
        codes=buffers.codes,
    )
    state.initialize(config)
    return state


def _bind_handler(handler: Handler, state: QuantizerState) -> Step:
    return bind_kernel(_build_kernel(handler, is_bandit=state.codes_per_round == 1), state)


@cache
def _build_kernel(handler: Handler, is_bandit: bool) -> Kernel:
    """Return a kernel that calls `handler` for each payoff of a frame."""

    def process_bandit_frame(state: QuantizerState, start_round: int, round_count: int) -> None:
        for offset in range(state.fixed_round_count or round_count):
            position = start_round + offset
            handler(state, state.actions[offset], offset, position, state.received[offset])

    def process_vector_frame(state: QuantizerState, start_round: int, round_count: int) -> None:
        codes_per_round = state.codes_per_round
        for offset in range(state.fixed_round_count or round_count):
            for action_index in range(codes_per_round):
                row = offset * codes_per_round + action_index
                position = (start_round + offset) * codes_per_round + action_index
                handler(state, action_index, row, position, state.received[offset])

    return process_bandit_frame if is_bandit else process_vector_frame
