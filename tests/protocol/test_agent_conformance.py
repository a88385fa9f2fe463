"""ftql's default learner and agent session against the specification's vectors and reference."""

import json

import msgpack
import numpy as np
import pytest

from ftql_agent.backends.factory import create_backend
from ftql_agent.player import Player
from ftql_agent.session import AgentSession
from ftql_compiler.program import Program
from ftql_protocol import messages
from ftql_protocol.buffers import FrameBuffers
from ftql_protocol.quantizers.windows import WindowEncoder
from helpers.codec_harness import parse_wire_config
from protocol import agent_vectors, vectors

VECTORS = json.loads(vectors.PATH.read_text())


def write_rows(rows, values):
    rows.slice(0, len(values)).write(np.array([values], float))


def check_learner_vector(vector):
    config = parse_wire_config(vector["terms"])
    buffers = FrameBuffers.from_config(config)
    player = Player(config, buffers)
    action_program = Program([*player.schedule.steps, *player.action_steps], config.batch_size)
    update_program = Program(player.update_steps, config.batch_size)
    if config.uses_windows:
        payoffs = buffers.actions.layout.allocate_rows(config.batch_size)
        encoder_program = Program(WindowEncoder(config, buffers, payoffs).steps, config.batch_size)
    start_round = 0
    for frame in vector["frames"]:
        round_count = len(frame["actions"])
        action_program.run(start_round, round_count)
        assert buffers.actions.read()[0, :round_count].tolist() == frame["actions"]
        is_received = [code is not None for code in frame["codes"]]
        codes = [code or 0 for code in frame["codes"]]
        if config.uses_windows:
            write_rows(buffers.code_widths, is_received)
            write_rows(payoffs, frame["payoffs"])
            encoder_program.run(start_round, round_count)
            assert buffers.codes.read()[0].tolist() == codes
        else:
            write_rows(buffers.received, is_received)
            write_rows(buffers.codes, codes)
        update_program.run(start_round, round_count)
        decoded = player.decoder.payoffs.read()[0, : len(codes)]
        assert np.where(is_received, decoded, None).tolist() == frame["decoded"]
        start_round += round_count
    assert player.get_strategy()[0].tolist() == vector["strategy"]


@pytest.mark.parametrize("vector", VECTORS["learners"])
def test_learner_vectors(vector):
    check_learner_vector(vector)


@pytest.mark.parametrize("config", agent_vectors.LEARNER_CONFIGS)
def test_learner_matches_the_reference_in_a_longer_run(config):
    run = agent_vectors.LearnerRun(config | {"rounds": 3000, "seed": 11})
    check_learner_vector(run.to_vector())


def test_vectors_cover_restarts_and_switches():
    learners = [
        agent_vectors.LearnerRun(config).learner for config in agent_vectors.LEARNER_CONFIGS
    ]
    assert {learner.uses_hint for learner in learners if learner.restart_count} == {False, True}
    assert any(learner.switches for learner in learners)


def parse_uplink_frame(frame):
    """Return a round frame's bytes, or a message with its defaults and without its features."""
    if not messages.is_control_frame(frame):
        return frame
    fields = msgpack.unpackb(frame)
    fields.pop("features", None)
    return messages.decode_uplink(msgpack.packb(fields))


@pytest.mark.parametrize("vector", VECTORS["sessions"], ids=lambda vector: vector["name"])
def test_session_vectors(vector):
    for event, text in vector["events"]:
        frame = bytes.fromhex(text)
        if event == "start":
            session = AgentSession(1, messages.AgentOverrides(), create_backend, "5e1f")
        if event in ("start", "reconnect"):
            reply = session.start_join()
        elif event == "down":
            reply = session.handle_frame(frame)
        else:
            assert parse_uplink_frame(reply) == parse_uplink_frame(frame)
    assert session.is_finished
    assert session.dropped_frames == 0
