"""Users' quantizers in simulations: their play, their bits, their errors and `check_quantizer`."""

import numpy as np
import pytest

import ftql
from helpers.user_classes import CyclicDither, Threshold, VectorizedHedge

NOISY_GAME = {"game": "stag-hunt", "noise": "uniform:0.5", "rounds": 60}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"replicas": 37, "batch": 7, "loss": 0.2},
        {"replicas": 20, "learner": VectorizedHedge},
        {"replicas": 5, "learner": "fictitious-play"},
        {"replicas": 20, "activity": [0.5, 1], "learner": VectorizedHedge},
        {"replicas": 20, "events": ["20:leave=1", "40:join=1"]},
    ],
)
def test_threshold_plays_as_the_nearest_quantizer_at_one_bit(settings):
    expected = ftql.simulate(**NOISY_GAME, **settings, quantizer="nearest", bits=1)
    actual = ftql.simulate(**NOISY_GAME, **settings, quantizer=Threshold)
    assert actual.digest == expected.digest
    np.testing.assert_array_equal(actual.strategies, expected.strategies)
    assert actual.wire.payload_bits_down == expected.wire.payload_bits_down


def test_bits_are_counted_as_sent_and_an_unsent_round_is_not_received():
    received_by_round = []

    class Recorder(VectorizedHedge):
        def update(self, action, payoff, received):
            received_by_round.append(received.tolist())

    learners = [Recorder, "exp3"]
    result = ftql.simulate(**NOISY_GAME, quantizer=CyclicDither, learner=learners, replicas=20)
    cycle_count = 10
    assert result.wire.payload_bits_down == 2 * 20 * cycle_count * (3 + 1 + 9)
    assert result.wire.messages_down == 2 * cycle_count * 3
    assert result.bits == [9, 9]
    assert received_by_round == [[width > 0] * 20 for width in CyclicDither.WIDTHS] * cycle_count


def test_quantizer_that_sends_nothing_leaves_the_strategies_unchanged():
    class Silent(Threshold):
        def get_bits(self, round_index):
            return 0

    sweep = ftql.sweep(**NOISY_GAME, vary={"quantizer": [Silent]}, learner="exp3", jobs=1)
    assert sweep.cells[0].payload_bits_down == 0
    result = ftql.simulate(**NOISY_GAME, quantizer=Silent, learner="exp3")
    np.testing.assert_allclose(result.strategies, 0.5)


def test_lost_codes_are_hidden_and_flipped_codes_keep_their_width():
    calls = []

    class Constant:
        def encode(self, round_index, action, payoff):
            return np.full(len(payoff), 5)

        def decode(self, round_index, action, code, received):
            calls.append((code, received))
            return code

    ftql.simulate(**NOISY_GAME, quantizer=Constant, bits=3, replicas=10, loss=0.5, flip=0.3)
    codes, received = map(np.array, zip(*calls, strict=True))
    assert set(codes[received]) == set(range(8))
    assert set(codes[~received]) == {0}


@pytest.mark.parametrize(
    ("method", "result", "message"),
    [
        ("get_bits", 33, "from 0 to 32.* not 33"),
        ("get_bits", 1.5, "not 1.5"),
        ("get_bits", None, "not None"),
        ("get_bits", np.ones(5, int), r"shape \(\), not shape \(5,\)"),
        ("encode", np.zeros((5, 1)), r"shape \(5,\), not shape \(5, 1\)"),
        ("encode", 0, r"shape \(5,\), not shape \(\)"),
        ("encode", [0, 1, 2, 0, 0], "from 0 to 1 for a 1-bit code, not 2"),
        ("encode", [0, 1, -1, 0, 0], "not -1"),
        ("encode", [0, 1, 0.5, 0, 0], "not 0.5"),
        ("decode", None, r"shape \(5,\), not None"),
        ("decode", [0, 1, np.nan, 0, 0], "not nan"),
    ],
)
def test_invalid_result_is_reported_with_its_method(method, result, message):
    invalid = type("Invalid", (Threshold,), {method: lambda *arguments: result})
    with pytest.raises(ftql.RunError, match=rf"Invalid raised in round 1: .*{method}.*{message}"):
        ftql.simulate(**NOISY_GAME, quantizer=invalid, replicas=5)


def test_exception_is_reported_with_its_round_and_line():
    class Failing(Threshold):
        def get_bits(self, round_index):
            return 1 // (5 - round_index)

    with pytest.raises(ftql.RunError, match=r"round 6: ZeroDivision.*user_quantizers.py, line"):
        ftql.simulate(**NOISY_GAME, quantizer=Failing, batch=4)


class RequiredParameter(Threshold):
    def __init__(self, scale):
        pass


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"quantizer": Threshold(0, 1)}, "not as a Threshold object"),
        ({"quantizer": "math:pi"}, "must be a class with the methods encode"),
        ({"quantizer": "no_such_module:Sign"}, "no_such_module"),
        ({"quantizer": "nearst"}, "nearest.*module:Class"),
        ({"quantizer": RequiredParameter}, "cannot construct.*scale"),
        ({"quantizer": Threshold, "step": 0.1}, "sets its own step"),
        ({"quantizer": Threshold, "levels": [0, 1]}, "requires `quantizer=nearest`"),
        ({"quantizer": Threshold, "bits": 0.5}, "window of rounds"),
    ],
)
def test_invalid_setting_is_rejected(settings, message):
    with pytest.raises(ftql.InputError, match=message):
        ftql.simulate(**NOISY_GAME, **settings)


class EncoderOnlyWidth(Threshold):
    width = 1

    def get_bits(self, round_index):
        return self.width

    def encode(self, round_index, action, payoff):
        self.width = 2
        return super().encode(round_index, action, payoff)


class PooledThreshold(Threshold):
    def encode(self, round_index, action, payoff):
        return payoff > payoff.mean()


class UnseededThreshold(Threshold):
    def encode(self, round_index, action, payoff):
        return payoff > np.random.default_rng().uniform(self.low, self.high, len(payoff))


@pytest.mark.parametrize("quantizer", [CyclicDither, "helpers.user_classes:Threshold"])
def test_check_quantizer_accepts_a_correct_class(quantizer):
    assert ftql.check_quantizer(quantizer) is None


@pytest.mark.parametrize(
    ("quantizer", "message"),
    [
        (EncoderOnlyWidth, "returned 1 at the decoder, but the code has 2 bits"),
        (PooledThreshold, "differently alone"),
        (UnseededThreshold, "with one seed differ"),
    ],
)
def test_check_quantizer_names_the_violated_rule(quantizer, message):
    with pytest.raises(ftql.RunError, match=message):
        ftql.check_quantizer(quantizer)


def test_summary_states_the_widest_and_the_mean_width():
    result = ftql.simulate(**NOISY_GAME, quantizer=CyclicDither)
    assert "up to 9 bits per payoff, 2.17 on average" in str(result)


def test_plan_searches_only_a_class_that_uses_the_bits_setting():
    class Adjustable(Threshold):
        def __init__(self, low, high, bits):
            super().__init__(low, high)
            self.bits = bits

        def get_bits(self, round_index):
            return self.bits

    settings = {**NOISY_GAME, "rounds": 6, "replicas": 4, "max_bits": 3}
    adjustable_plan = ftql.plan(**settings, quantizer=Adjustable)
    assert [width.bits_per_round for width in adjustable_plan.widths] == [1, 2, 3]
    assert [width.bits for width in ftql.plan(**settings, quantizer=CyclicDither).widths] == [9]
