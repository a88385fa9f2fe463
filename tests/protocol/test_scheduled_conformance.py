"""Both ends of scheduled play against the specification's vectors and reference."""

import io
import json

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from ftql.config.experiment import resolve_experiment
from ftql_agent.backends.factory import create_backend
from ftql_coordinator.processors.scheduled import ScheduledProcessor
from ftql_coordinator.storage.journal import Journal
from ftql_protocol.config import LearnerConfig
from ftql_protocol.messages import HistoryChunk
from helpers.codec_harness import make_wire_config, parse_wire_config
from protocol import vectors

VECTORS = json.loads(vectors.PATH.read_text())["schedules"]


def check_vector(vector):
    """Check that a coordinator answers its `up` with its `down`, and that an agent accepts both."""
    config = parse_wire_config(vector["terms"] | {"learner": {"name": "ftql", "params": {}}})
    if config.uses_windows:
        learner = LearnerConfig(name="ftql", params={"change_detection": True})
        config = structs.replace(config, learner=learner)
    messages = [
        (round_index, direction, frame and bytes.fromhex(frame))
        for round_index, direction, frame in vector["frames"]
    ]
    sent_messages = play_coordinator(config, vector["action_payoffs"], messages)
    assert sent_messages == messages

    backend = create_backend(config)
    records = msgpack.packb([frame for _, _, frame in messages])
    backend.replay_history(
        HistoryChunk(start_round=0, end_round=config.round_count, records=records, is_live=True)
    )
    assert not backend.frame_round_count


def play_coordinator(config, action_payoffs, messages):
    """Return `messages`, with the coordinator's own downlink frames."""
    environment_config = resolve_experiment(np.array([action_payoffs]), {}).environment_config
    processor = ScheduledProcessor(environment_config, [config], Journal(io.BytesIO()), False)
    uplinks = {index: frame for index, direction, frame in messages if direction == "up"}
    exchanged_messages = []
    while processor.frame_round_count:
        if processor.starting_frames:
            uplink = uplinks[processor.completed_rounds]
            assert processor.load_actions(0, uplink)
            exchanged_messages.append((processor.completed_rounds, "up", uplink))
        for downlink in processor.process_segment().values():
            exchanged_messages.append((processor.completed_rounds - 1, "down", downlink))
    return exchanged_messages


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: str(vector["terms"]["timing"]))
def test_schedule_vectors(vector):
    check_vector(vector)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    options=st.fixed_dictionaries(
        {
            "bits": st.integers(1, 3),
            "actions": st.integers(2, 5),
            "rounds": st.integers(1, 80),
            "replicas": st.sampled_from([1, 3, 17]),
            "seed": st.integers(0, 2**63 - 1),
            "loss": st.sampled_from([0, 0.3]),
        }
    ),
    activity=st.sampled_from([1.0, 0.7, 0.05]),
    absences=st.sampled_from([[[5, 6]], [[0, 9], [20, 30], [70, 10**9]]]),
    batch=st.integers(1, 5),
    budget=st.sampled_from([None, 0.1, 0.9]),
    interval=st.integers(1, 6),
)
def test_both_ends_match_the_reference(options, activity, absences, batch, budget, interval):
    timing = {"activity": activity, "absences": absences}
    quantizer = "adaptive"
    if budget:
        timing |= {"budget": budget, "interval": interval}
        quantizer = "predictive"
        batch = options["rounds"]
    config = make_wire_config(quantizer, player=0, batch=batch, timing=timing, **options)
    check_vector(vectors.build_schedule_vector(config))
