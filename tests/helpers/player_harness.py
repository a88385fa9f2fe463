"""One player, stepped a frame at a time on exact payoffs that the test chooses."""

import numpy as np

from ftql_agent.player import Player
from ftql_compiler.program import Program
from ftql_protocol.buffers import FrameBuffers
from helpers.codec_harness import make_wire_config, parse_wire_config


class PlayerHarness:
    """`overrides` are those of `make_wire_config`."""

    def __init__(self, learner, params=None, **overrides):
        wire_config = make_wire_config(
            "none", learner={"name": learner, "params": params or {}}, rounds=10**9, **overrides
        )
        self.config = config = parse_wire_config(wire_config)
        self.buffers = FrameBuffers.from_config(config)
        self.player = player = Player(config, self.buffers)
        self.completed_rounds = 0
        self._act = Program([*player.schedule.steps, *player.action_steps], config.batch_size)
        self._update = Program(player.update_steps, config.batch_size)

    def sample_actions(self):
        """Return the next frame's actions, with shape (replicas, batch)."""
        self._act.run(self.completed_rounds, self.config.batch_size)
        return self.buffers.actions.read().astype(int)

    def update(self, actions, payoffs, received=1):
        """Finish a frame as if `actions` had been played. Arrays are (replicas, values)."""
        self.sample_actions()
        self.buffers.actions.write(np.asarray(actions))
        self.buffers.codes.write(np.asarray(payoffs))
        self.buffers.received.write(np.asarray(received))
        self._update.run(self.completed_rounds, self.config.batch_size)
        self.completed_rounds += self.config.batch_size
