"""Each quantizer's guarantees, checked on the compiled encoder and decoder."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftql_protocol.quantizers.codec import encode_payoffs
from helpers.codec_harness import CodecHarness, make_wire_config, parse_wire_config

seeded_settings = settings(max_examples=60, deadline=None, derandomize=True)
SEEDS = st.integers(0, 1000)


def round_trip_payoffs(quantizer, payoffs, **options):
    """Return one action's decoded payoffs, and the number that saturated_count."""
    rounds = len(payoffs)
    harness = CodecHarness(make_wire_config(quantizer, rounds=rounds, batch=rounds, **options))
    run = harness.run_frames([[0] * rounds], [payoffs])
    return np.ravel(run["decoded"]), harness.encoder.saturated_count


@seeded_settings
@given(bits=st.integers(1, 32), low=st.floats(-100, 100), span=st.floats(0.1, 100), seed=SEEDS)
def test_nearest_error_is_at_most_half_the_spacing(bits, low, span, seed):
    payoffs = [low, low + span, *np.random.default_rng(seed).uniform(low, low + span, 100)]
    decoded, saturated_count = round_trip_payoffs(
        "nearest", payoffs, bits=bits, low=low, high=low + span
    )
    assert abs(decoded - payoffs).max() <= span / (2**bits - 1) / 2 + 1e-13
    assert saturated_count == 0


def test_nearest_rounds_ties_away_from_zero():
    decoded, _ = round_trip_payoffs("nearest", [-5, -3, -1, 1, 3, 5], bits=3, top=6, low=-6, high=6)
    assert decoded.tolist() == [-6, -4, -2, 2, 4, 6]


@seeded_settings
@given(st.lists(st.integers(-40, 40), min_size=2, max_size=20, unique=True).map(sorted))
def test_level_table_rounds_to_nearest_with_ties_away_from_zero(levels):
    payoffs = np.arange(-45, 45, 0.5)
    max_code = len(levels) - 1
    code = {"bits": max_code.bit_length(), "top": max_code, "low": levels[0], "high": levels[-1]}
    decoded, _ = round_trip_payoffs("nearest", payoffs, levels=levels, **code)
    nearest = [
        min(levels, key=lambda level: (abs(level - payoff), level if payoff < 0 else -level))
        for payoff in payoffs
    ]
    assert decoded.tolist() == nearest


@pytest.mark.parametrize("quantizer", ["stochastic", "dither"])
@pytest.mark.parametrize("bits", [1, 3])
@pytest.mark.parametrize("payoff", [0, 0.03, 0.5, 0.77, 1])
def test_random_codes_are_unbiased(quantizer, bits, payoff):
    decoded, _ = round_trip_payoffs(quantizer, [payoff] * 20_000, bits=bits)
    largest_deviation = 0.5 / (2**bits - 1)
    assert abs(decoded.mean() - payoff) < 4 * largest_deviation / 20_000**0.5


@pytest.mark.parametrize("payoff", [0, 0.4, 1])
def test_dither_error_is_uniform_for_any_payoff(payoff):
    errors = round_trip_payoffs("dither", [payoff] * 20_000)[0] - payoff
    assert abs(errors).max() <= 0.5
    assert errors.var() == pytest.approx(1 / 12, rel=0.03)


@seeded_settings
@given(bits=st.integers(1, 8), loss=st.sampled_from([0, 0.3]), seed=SEEDS)
def test_error_feedback_residual_is_at_most_half_the_spacing(bits, loss, seed):
    rng = np.random.default_rng(seed)
    actions, payoffs = rng.integers(3, size=200), rng.random(200)
    harness = CodecHarness(
        make_wire_config("error-feedback", bits, rounds=200, loss=loss, seed=seed)
    )
    [decoded] = harness.run_frames([actions], [payoffs])["decoded"]
    residuals = np.zeros(3)
    for action, payoff, decoded_payoffs in zip(actions, payoffs, decoded, strict=True):
        residuals[action] += payoff - decoded_payoffs[0] if decoded_payoffs else 0
        assert abs(residuals[action]) <= 0.5 / (2**bits - 1) + 1e-12


@pytest.mark.parametrize("quantizer", ["nearest", "stochastic", "dither", "error-feedback"])
def test_payoffs_out_of_range_are_counted(quantizer):
    assert round_trip_payoffs(quantizer, [-0.1, 0, 0.5, 1, 1.1, 50], bits=2)[1] == 3


def test_saturation_does_not_accumulate_residual():
    decoded, _ = round_trip_payoffs("error-feedback", [50] * 100 + [0] * 3)
    assert decoded[100:].tolist() == [0, 0, 0]


def test_lossless_is_exact_even_out_of_range():
    payoffs = [0.1, -1e100, 5e-324, 7]
    decoded, saturated_count = round_trip_payoffs("none", payoffs)
    assert (decoded.tolist(), saturated_count) == (payoffs, 0)


@pytest.mark.parametrize("bits", [1, 2, 8])
@pytest.mark.parametrize(("centre", "spread"), [(0.5, 0.5), (0.3, 1e-4), (1e3, 1), (-1e6, 100)])
def test_adaptive_recovers_from_a_wrong_range(bits, centre, spread):
    payoffs = centre + np.random.default_rng(0).uniform(-spread, spread, 6000)
    errors = (round_trip_payoffs("adaptive", payoffs, bits=bits)[0] - payoffs)[3000:]
    assert errors.std() < 3 * spread
    assert abs(errors.mean()) < 0.01 * spread  # error feedback makes it fall as 1/n, not 1/√n


def test_adaptive_counts_a_saturated_residual():
    assert round_trip_payoffs("adaptive", [0.5] * 200)[1] == 0
    assert round_trip_payoffs("adaptive", [0.5] * 200 + [1e9])[1] == 1


@seeded_settings
@given(
    bits=st.integers(1, 6),
    replicas=st.sampled_from([1, 20]),
    batch=st.integers(1, 7),
    feedback=st.sampled_from(["bandit", "vector"]),
    loss=st.sampled_from([0, 0.1, 0.6]),
    seed=SEEDS,
)
def test_adaptive_encoder_and_decoder_stay_synchronized(**options):
    harness = CodecHarness(make_wire_config("adaptive", rounds=100, **options))
    rng = np.random.default_rng(options["seed"])
    shape = (options["replicas"], 100)

    def assert_synchronized():
        for name in ("predictions", "signed_steps", "statistics"):
            encoder_rows = getattr(harness.encoder.steps[0].state, name)
            decoder_rows = getattr(harness.decoder.steps[0].state, name)
            assert (encoder_rows.read() == decoder_rows.read()).all()

    payoffs = rng.normal(0.5, 0.5, (*shape, harness.config.codes_per_round))
    harness.run_frames(rng.integers(3, size=shape), payoffs, before_encoding=assert_synchronized)


def test_encode_payoffs_keeps_the_shape_and_rounds_ties_away_from_zero():
    wire_config = make_wire_config("nearest", 3, -6, 6, top=6, feedback="vector", batch=4)
    codes = encode_payoffs(parse_wire_config(wire_config), [[-9, -3, -1], [1, 3, 3.9]])
    assert codes.tolist() == [[0, 1, 2], [4, 5, 5]]
