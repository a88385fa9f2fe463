"""The values that one player and the coordinator exchange in a frame, before bit packing."""

from dataclasses import dataclass
from typing import Self

from ftql_compiler.program import Step, bind_kernel
from ftql_compiler.state import Layout, Rows, State
from ftql_protocol.config import PlayerConfig


@dataclass(frozen=True)
class FrameBuffers:
    """One player's buffers. A simulation shares them between both ends; over sockets each has one.

    Attributes:
        actions: Uplink, one row per round.
        strategy: Uplink, one row per action, if `reports_strategy` is set.
        received: Uplink, one row per round of the previous frame: 1 if its feedback arrived.
        codes: Downlink, `codes_per_round` rows per round, or one per action for a window.
        decoded: The payoffs of `codes`, if an encoder in this process has already decoded them.
        code_widths: If widths vary, the bits of each of `codes`, with 0 for one that is not sent.
            Both ends compute them once the frame's actions are known.
    """

    actions: Rows
    strategy: Rows
    received: Rows
    codes: Rows
    decoded: Rows | None = None
    code_widths: Rows | None = None

    @classmethod
    def from_config(cls, config: PlayerConfig, layout: Layout | None = None) -> Self:
        """Allocate the buffers, by default in the layout for `config.replica_count`."""
        layout = layout or Layout.from_replica_count(config.replica_count)
        has_widths = config.has_variable_widths
        return cls(
            actions=layout.allocate_rows(config.batch_size),
            strategy=layout.allocate_rows(config.action_count if config.reports_strategy else 1),
            received=layout.allocate_rows(config.batch_size, 0.0 if config.acknowledges else 1.0),
            codes=layout.allocate_rows(config.code_row_count),
            code_widths=layout.allocate_rows(config.code_row_count) if has_widths else None,
        )


class _CopyState(State):
    source: Rows
    target: Rows
    row_count: int


def _copy_rows(state: _CopyState, start_round: int, round_count: int) -> None:
    for row in range(state.row_count):
        state.target[row] = state.source[row]


def build_copy_step(source: Rows, target: Rows) -> Step:
    """Return a step that copies every row of `source` to `target`."""
    state = _CopyState(source.layout, source=source, target=target, row_count=len(source))
    return bind_kernel(_copy_rows, state)
