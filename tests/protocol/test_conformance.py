"""ftql against the specification: its vectors, its reference and its text."""

import json
import re
from typing import get_args

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftql_compiler.state import Layout
from ftql_protocol import messages
from ftql_protocol.config import (
    GridInit,
    LearnerConfig,
    LinkConfig,
    PlayerConfig,
    QuantizerConfig,
    RandomInit,
    TimingConfig,
)
from ftql_protocol.features import ALL_FEATURES
from ftql_protocol.quantizers.registry import QUANTIZERS
from ftql_protocol.random_streams import derive_stream_keys
from helpers.codec_harness import CodecHarness, make_wire_config
from helpers.paths import ROOT
from protocol import reference, vectors

VECTORS = json.loads(vectors.PATH.read_text())


@pytest.mark.parametrize("vector", VECTORS["streams"])
def test_stream_key_vectors(vector):
    seed, replica = int(vector["seed"], 16), vector["replica"]
    keys = derive_stream_keys(
        seed, vector["purpose"], vector["player"], Layout.from_replica_count(replica + 1)
    )
    assert f"{keys.ravel()[replica]:016x}" == vector["key"]


@pytest.mark.parametrize("vector", VECTORS["packing"])
def test_packing_vectors(vector):
    bits, numbers = vector["bits"], vector["numbers"]
    config = make_wire_config(
        "nearest", bits, 0, 2**bits - 1, rounds=len(numbers), batch=len(numbers)
    )
    run = CodecHarness(config).run_frames([[0] * len(numbers)], [numbers])
    assert run["down"] == [bytes.fromhex(vector["frame"])]


@pytest.mark.parametrize(
    "vector", VECTORS["messages"], ids=lambda vector: vector["message"]["type"]
)
def test_message_vectors(vector):
    frame = bytes.fromhex(vector["frame"])
    fields = msgpack.unpackb(frame)
    if fields in vectors.UPLINK_MESSAGES:  # an agent may omit a field that has a default
        encoded = messages.encode_message(messages.decode_uplink(frame))
        assert fields.items() <= msgpack.unpackb(encoded).items()
    else:
        assert fields == msgpack.unpackb(messages.encode_message(messages.decode_downlink(frame)))


@pytest.mark.parametrize(
    "vector", VECTORS["runs"], ids=lambda vector: vector["terms"]["code"]["quantizer"]
)
def test_run_vectors(vector):
    run = vectors.encode_frames_as_hex(
        CodecHarness(vector["terms"]).run_frames(vector["actions"], vector["payoffs"])
    )
    assert run == {name: vector[name] for name in run}


@pytest.mark.parametrize("quantizer", reference.QUANTIZERS)
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    options=st.fixed_dictionaries(
        {
            "bits": st.integers(1, 32),
            "low": st.floats(-50, 0.5),
            "high": st.floats(1, 50),
            "actions": st.integers(1, 5),
            "rounds": st.integers(1, 40),
            "replicas": st.sampled_from([1, 3, 17]),
            "batch": st.integers(1, 6),
            "seed": st.integers(0, 2**63 - 1),
            "feedback": st.sampled_from(["bandit", "vector"]),
            "reports_strategy": st.booleans(),
            "loss": st.sampled_from([0, 0.3]),
            "burst": st.sampled_from([None, 3]),
            "flip": st.sampled_from([0, 0.05]),
        }
    )
)
def test_compiled_codec_matches_the_reference_exactly(quantizer, options):
    config = make_wire_config(quantizer, **options)
    inputs = vectors.generate_inputs(config, options["seed"])
    assert CodecHarness(config).run_frames(*inputs) == reference.run_frames(config, *inputs)


def test_specification_names_every_message_and_field():
    message_types = get_args(messages.UplinkMessage | messages.DownlinkMessage)
    config_types = (
        messages.AgentOverrides,
        PlayerConfig,
        QuantizerConfig,
        LinkConfig,
        LearnerConfig,
        TimingConfig,
        GridInit,
        RandomInit,
    )
    names = {
        *QUANTIZERS,
        *ALL_FEATURES,
        *(message_type.__struct_config__.tag for message_type in message_types),
    }
    for struct_type in message_types + config_types:
        names.update(struct_type.__struct_encode_fields__)
    text = (ROOT / "protocol" / "SPEC.md").read_text()
    assert names <= set(re.findall(r"`([\w-]+)`", text))
    assert f"version {messages.VERSION}\n" in text
    assert VECTORS["version"] == messages.VERSION
