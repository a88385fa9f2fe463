"""A decoder that computes in float32 stays synchronized with ftql's float64 encoder."""

import numpy as np
import pytest

from helpers.c_example import HeaderDriver
from helpers.codec_harness import CodecHarness, make_wire_config

ROUND_COUNT = 200_000
BATCH_SIZE = 50_000  # without loss, the codes do not depend on it
SPAN = 4.0
MEAN_PAYOFFS = np.array([0.7, 3.1, 1.9])


@pytest.fixture(scope="module")
def float32_driver(tmp_path_factory):
    return HeaderDriver(tmp_path_factory.mktemp("float32"), "-DFTQL_FLOAT32")


def unpack_codes(frames, bits):
    payload = b"".join(frame[-BATCH_SIZE * bits // 8 :] for frame in frames)
    code_bits = np.unpackbits(np.frombuffer(payload, np.uint8), bitorder="little")
    return code_bits.reshape(-1, bits) @ 2 ** np.arange(bits)


@pytest.mark.parametrize(
    ("bits", "offset", "noise", "switch_probability"),
    [
        (1, 0.0, 0.3, 0.3),
        (1, 1000.0, 0.3, 0.3),
        (1, 1000.0, 0.0, 0.3),
        (1, 1000.0, 0.0, 0.001),
        (1, 1000.0, 0.0, 0.0),
        (4, 1000.0, 0.0, 0.001),
        (1, 0.0, 0.0, 0.03),
        (3, 1000.0, 0.001, 0.03),
    ],
)
def test_mean_error_stays_below_one_percent_of_the_range(
    float32_driver, bits, offset, noise, switch_probability
):
    generator = np.random.default_rng(0)
    is_switch = generator.random(ROUND_COUNT) < switch_probability
    actions = is_switch * generator.integers(1, len(MEAN_PAYOFFS), size=ROUND_COUNT)
    payoffs = offset + MEAN_PAYOFFS[actions] + noise * generator.standard_normal(ROUND_COUNT)
    config = make_wire_config(
        "predictive", bits, offset, offset + SPAN, rounds=ROUND_COUNT, batch=BATCH_SIZE
    )
    run = CodecHarness(config).run_frames([actions], [payoffs])
    codes = unpack_codes(run["down"], bits)

    decoded = float32_driver.run_rounds(config, actions.tolist(), codes.tolist()).decoded
    errors = np.abs(decoded - np.ravel(run["decoded"]))
    assert errors.max() > 0, "the decoder did not compute in float32"
    # Drift accumulates, so the limit applies to each tenth of the run.
    assert errors.reshape(10, -1).mean(axis=1).max() < 0.01 * SPAN
