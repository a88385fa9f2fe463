"""Bit packing, envelopes and control messages, on generated input."""

from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftql_compiler.program import Program
from ftql_compiler.state import Layout
from ftql_protocol import messages
from ftql_protocol.bit_packing import Section, build_pack_step, build_unpack_step
from ftql_protocol.errors import InputError, MalformedFrameError, VersionMismatchError
from ftql_protocol.framing import Envelope, Framing
from helpers.codec_harness import make_wire_config, parse_wire_config
from protocol import reference, vectors

seeded_settings = settings(max_examples=150, deadline=None, derandomize=True)
MESSAGES = st.sampled_from(vectors.UPLINK_MESSAGES + vectors.DOWNLINK_MESSAGES)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=5)
    | st.binary(max_size=5)
    | st.just(msgpack.ExtType(1, b"")),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=5) | st.binary(), inner),
    max_leaves=4,
)


@seeded_settings
@given(
    bits=st.integers(1, 32) | st.just(64),
    start_bit=st.integers(0, 17),
    replica_count=st.integers(1, 35),
    round_count=st.integers(1, 5),
)
def test_packing_matches_the_reference_and_unpacks(bits, start_bit, replica_count, round_count):
    rng = np.random.default_rng(bits)
    layout = Layout.from_replica_count(replica_count)
    shape = (replica_count, round_count)
    numbers = rng.normal(size=shape) if bits == 64 else rng.integers(2**bits, size=shape)
    patterns = numbers.view(np.uint64).ravel().tolist()
    expected = reference.pack_payload(
        [(1, 1)] * start_bit + [(pattern, bits) for pattern in patterns]
    )

    section = Section(start_bit, bits, values_per_round=1)
    source, target = layout.allocate_rows(round_count), layout.allocate_rows(round_count)
    source.write(numbers)
    buffer = np.full(len(expected) + 1, 255, np.uint8)
    steps = [build_pack_step(section, source, buffer), build_unpack_step(section, target, buffer)]
    Program(steps, round_count).run(0, round_count)
    assert buffer.tobytes() == expected + b"\xff"  # zero padding, and nothing written past it
    assert (target.read() == numbers).all()


@pytest.mark.parametrize("bits", [*range(1, 18), 2040, 2041, 524_280, 524_281])
def test_envelope_accepts_only_its_exact_form(bits):
    envelope = Envelope.from_bit_count(bits)
    ones = [(1, 1)] * bits
    frame = reference.pack_frame(ones)
    assert envelope.extract_payload(frame) == reference.pack_payload(ones)
    for other in (b"", frame[:-1], frame + b"\0", reference.pack_frame([*ones, (1, 1)]), b"\x80"):
        assert envelope.extract_payload(other) is None


def test_invalid_actions_and_strategies_are_rejected():
    framing = Framing(parse_wire_config(make_wire_config("nearest", reports_strategy=True)))

    def is_valid(strategy, action):
        numbers = [(reference.to_bits(value), 64) for value in strategy] + [(action, 2)]
        payload = np.frombuffer(reference.pack_payload(numbers), np.uint8)
        return framing.are_valid_payloads(payload[None], 1)

    assert is_valid([0.5, 0.5, 0], 2)
    assert not is_valid([0.5, 0.5, 0], 3)
    for strategy in ([0.5, 0.4, 0], [1.5, -0.5, 0], [np.nan, 0, 1], [np.inf, 0, 0]):
        assert not is_valid(strategy, 0)


def check_is_dropped_or_valid(frame):
    for decode in (messages.decode_uplink, messages.decode_downlink):
        with suppress(MalformedFrameError):
            assert messages.is_control_frame(messages.encode_message(decode(frame)))


@seeded_settings
@given(MESSAGES, st.data())
def test_corrupt_bytes_raise_only_malformed_frame_error(message, data):
    frame = bytearray(msgpack.packb(message))
    index = data.draw(st.integers(0, len(frame) - 1))
    frame[index : index + data.draw(st.integers(0, 3))] = data.draw(st.binary(max_size=4))
    check_is_dropped_or_valid(bytes(frame))


@seeded_settings
@given(MESSAGES, st.data())
def test_field_of_any_type_raises_only_malformed_frame_error(message, data):
    def corrupt_field(value):
        if not (isinstance(value, dict) and value):
            return data.draw(VALUES)
        key = data.draw(st.sampled_from(sorted(value)))
        return value | {key: corrupt_field(value[key])}

    check_is_dropped_or_valid(msgpack.packb(corrupt_field(message)))


@pytest.mark.parametrize(
    "change",
    [{"player": -1}, {"player": True}, {"token": "x" * 65}, {"choice": {"bits": 0}}, {"extra": 1}],
)
def test_join_with_invalid_field_is_malformed(change):
    with pytest.raises(MalformedFrameError):
        messages.decode_uplink(msgpack.packb(vectors.UPLINK_MESSAGES[0] | change))


def test_version_mismatch_takes_precedence_over_unknown_fields():
    with pytest.raises(VersionMismatchError, match="version 2"):
        messages.decode_uplink(msgpack.packb({"type": "join", "version": 2, "unknown": "a"}))


@pytest.mark.parametrize("params", [{"x": "\udcff"}, {"\udcff": 1}, {"x": [float("nan")]}])
def test_overrides_reject_parameters_that_cannot_be_stored(params):
    with pytest.raises(InputError, match="UTF-8 text"):
        messages.AgentOverrides(params=params)
