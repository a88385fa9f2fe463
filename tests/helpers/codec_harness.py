"""The compiled encoder and decoder, connected only by the bytes of their frames."""

import msgspec
import numpy as np

from ftql_compiler.program import Program
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.config import PlayerConfig
from ftql_protocol.framing import Framing
from ftql_protocol.link_model import build_link_steps
from ftql_protocol.quantizers.codec import Decoder, Encoder


def make_wire_config(quantizer, bits=1, low=0.0, high=1.0, top=None, levels=(), **overrides):
    """Return a player's configuration as SPEC.md's map, without the learner and snapshots."""
    if quantizer == "none":
        bits, top = 64, 1
    code = {"quantizer": quantizer, "bits": bits, "top": top or 2**bits - 1}
    link = {"loss": 0.0, "burst": None, "flip": 0.0}
    link |= {name: overrides.pop(name) for name in link if name in overrides}
    return {
        "player": 1,
        "actions": 3,
        "rounds": 1,
        "replicas": 1,
        "batch": 1,
        "seed": 7,
        "feedback": "bandit",
        "reports_strategy": False,
        "code": code | {"low": low, "high": high, "levels": list(levels)},
        "link": link,
    } | overrides


def parse_wire_config(wire_config):
    """Convert the result of `make_wire_config` to a PlayerConfig."""
    return msgspec.convert({"learner": {"name": "a:b", "params": {}}} | wire_config, PlayerConfig)


class CodecHarness:
    """Both ends of one player's quantizer, framing and link model."""

    def __init__(self, wire_config):
        self.config = config = parse_wire_config(wire_config)
        self._framing = framing = Framing(config)
        self._agent_buffers = agent_buffers = FrameBuffers.from_config(config)
        coordinator_buffers = FrameBuffers.from_config(config)
        agent_buffers.strategy.write(1 / config.action_count)
        self._payoffs = agent_buffers.codes.layout.allocate_rows(len(agent_buffers.codes))
        self.encoder = Encoder(config, coordinator_buffers, self._payoffs)
        link_steps, decoder_buffers = build_link_steps(config, agent_buffers)
        self.decoder = Decoder(config, decoder_buffers)
        self._record = record = np.zeros(framing.record_size, np.uint8)
        uplink_steps = [
            *framing.build_uplink_steps(agent_buffers, record, pack=True),
            *framing.build_uplink_steps(coordinator_buffers, record, pack=False),
            *self.encoder.rollback_steps,
        ]
        downlink_steps = [
            *self.encoder.steps,
            framing.build_downlink_step(coordinator_buffers, record, pack=True),
            framing.build_downlink_step(agent_buffers, record, pack=False),
            *link_steps,
            *self.decoder.steps,
        ]
        self._uplink = Program(uplink_steps, config.batch_size)
        self._downlink = Program(downlink_steps, config.batch_size)

    def run_frames(self, actions, payoffs, before_encoding=lambda: None):
        """Return what `reference.run_frames` returns for the same actions and payoffs."""
        config = self.config
        actions = np.array(actions)
        payoffs = np.array(payoffs)
        run = {"up": [], "down": [], "decoded": [[] for _ in range(config.replica_count)]}
        for start_round in range(0, config.round_count, config.batch_size):
            round_count = min(config.batch_size, config.round_count - start_round)
            rounds = slice(start_round, start_round + round_count)
            self._agent_buffers.actions.slice(0, round_count).write(actions[:, rounds])
            self._uplink.run(start_round, round_count)
            before_encoding()
            frame_payoffs = payoffs[:, rounds].reshape(config.replica_count, -1)
            self._payoffs.slice(0, round_count * config.codes_per_round).write(frame_payoffs)
            self._downlink.run(start_round, round_count)
            self._record_frame(run, round_count)
        return run

    def _record_frame(self, run, round_count):
        framing = self._framing
        for direction, envelope, offset in (
            ("up", framing.get_uplink_envelope(round_count), 1),
            ("down", framing.get_downlink_envelope(round_count), framing.downlink_offset),
        ):
            payload = self._record[offset : offset + envelope.size].tobytes()
            run[direction].append(envelope.header + payload)
        shape = (self.config.replica_count, self.config.batch_size, -1)
        payoffs = self.decoder.payoffs.read().reshape(shape).tolist()
        for replica, received in enumerate(self._agent_buffers.received.read()):
            run["decoded"][replica] += [
                payoffs[replica][offset] if received[offset] else None
                for offset in range(round_count)
            ]
