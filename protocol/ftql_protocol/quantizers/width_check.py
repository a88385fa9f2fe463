"""Verifies, before codes are sent, that a user's decoder will expect their widths.

Widths are not on the wire, so an agent that expects others would misread the codes or stall.
"""

from collections.abc import Mapping
from dataclasses import replace

from ftql_compiler.program import Step
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import PlayerConfig
from ftql_protocol.link_model import build_link_steps
from ftql_protocol.quantizers.codec import Decoder


def build_width_check_steps(
    config: PlayerConfig, buffers: FrameBuffers, custom_quantizers: Mapping[str, type]
) -> list[Step]:
    """Return steps that run a copy of the agent's link model and decoder on the encoder's output.

    They raise QuantizerError if a width differs, and change nothing in `buffers`. There are none
    unless the quantizer is a class with `get_bits`.
    """
    if not hasattr(custom_quantizers.get(config.quantizer.name), "get_bits"):
        return []
    received = buffers.received.layout.allocate_rows(len(buffers.received), 1.0)
    link_steps, delivered_buffers = build_link_steps(config, replace(buffers, received=received))
    return [*link_steps, *Decoder(config, delivered_buffers, custom_quantizers).steps]
