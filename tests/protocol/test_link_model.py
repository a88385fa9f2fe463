"""The rates at which the modelled link loses codes and flips bits."""

import numpy as np
import pytest

from helpers.codec_harness import CodecHarness, make_wire_config


def transmit_zeros(**link):
    """Send 100,000 one-bit codes of 0, and return what is decoded, by replica and round."""
    wire_config = make_wire_config("nearest", rounds=5000, batch=500, replicas=20, **link)
    zeros = np.zeros((20, 5000))
    return CodecHarness(wire_config).run_frames(zeros, zeros)["decoded"]


@pytest.mark.parametrize(("burst", "expected_burst_length"), [(None, 1 / 0.8), (5, 5)])
def test_loss_rate_and_mean_burst_length(burst, expected_burst_length):
    decoded = transmit_zeros(loss=0.2, burst=burst)
    is_lost = np.array([[payoff is None for payoff in replica] for replica in decoded])
    burst_count = (np.diff(is_lost.astype(int), prepend=0) == 1).sum()
    assert is_lost.mean() == pytest.approx(0.2, abs=0.015)
    assert is_lost.sum() / burst_count == pytest.approx(expected_burst_length, rel=0.06)


def test_flip_rate():
    assert np.mean(transmit_zeros(flip=0.05)) == pytest.approx(0.05, abs=0.003)
