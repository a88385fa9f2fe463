"""The reference against arithmetic by hand, so that the vectors rest on more than one program."""

import pytest

from helpers.codec_harness import make_wire_config
from protocol import agent_vectors, reference, vectors
from protocol.reference_learner import DefaultLearner


def encode_payoffs(config, payoffs):
    """Return the codes and decoded payoffs of one action."""
    config = config | {"rounds": len(payoffs)}
    codes, decoded = reference.run_replica(
        config, 0, [0] * len(payoffs), [[payoff] for payoff in payoffs]
    )
    return [code for [code] in codes], [value for [value] in decoded]


def test_published_vectors_match_the_reference():
    assert vectors.PATH.read_text() == vectors.format_vectors()


def test_mix_gives_the_known_first_outputs_of_splitmix64():
    outputs = [reference.mix_splitmix64(n * reference.GOLDEN_GAMMA) for n in (1, 2, 3)]
    assert outputs == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert reference.draw_uniform(0, 1) == 0xE220A8397B1DC / 2**52


def test_frame_encoding():
    assert reference.pack_frame([(5, 3)]).hex() == "05"
    assert reference.pack_frame([(5, 8)]).hex() == "c40105"
    assert reference.pack_frame([(5, 3), (0, 3), (7, 3)]).hex() == "c402c501"  # 5 + 7 × 64 = 0x1c5
    assert reference.pack_frame([(0, 8)] * 256).hex().startswith("c50100")
    assert reference.pack_payload([(reference.to_bits(1.0), 64)]).hex() == "000000000000f03f"


def test_nearest_and_tables_round_ties_away_from_zero():
    lattice = make_wire_config("nearest", 3, -4.0, 4.0, top=4)
    assert encode_payoffs(lattice, [-9, -1, -0.9, 1, 2.9]) == ([0, 1, 2, 3, 3], [-4, -2, 0, 2, 2])
    table = make_wire_config("nearest", 2, -2.0, 5.0, top=2, levels=[-2, 1, 5])
    assert encode_payoffs(table, [-0.5, -0.4, 2.9, 3]) == ([0, 1, 1, 2], [-2, 1, 1, 5])


def test_error_feedback_cancels_residual():
    # The residual after each round is 0.25, −0.5, −0.25 and 0.
    assert encode_payoffs(make_wire_config("error-feedback"), [0.25] * 8)[0] == [0, 1, 0, 0] * 2


def test_dither_subtracts_its_offset():
    dither = reference.Dither(make_wire_config("dither", 2, 0.0, 3.0))
    assert [dither.encode(1.25, 0, uniform) for uniform in (0.7, 0.8)] == [1, 2]
    assert dither.decode(2, 0, 0.8) == pytest.approx(1.7)


def test_three_adaptive_codes_by_hand():
    # From a prediction of 2 and a step of 1, the predictions are 2.15 and 1.946, the steps 1.36
    # and 1.088, and the residuals 0.5 and 0.71.
    codes, decoded = encode_payoffs(make_wire_config("adaptive", 1, 0.0, 4.0), [3.5, 1, 1])
    assert codes == [1, 0, 0]
    assert decoded == pytest.approx([2 + 1, 2.15 - 1.36, 1.946 - 1.088])


def test_default_learner_by_hand():
    learner = DefaultLearner(agent_vectors.make_agent_config("predictive", init=[0.6, 0.3, 0.1]))
    assert learner.get_strategy() == pytest.approx([0.6, 0.3, 0.1])
    # The first payoff becomes the baseline, so its advantage is 0.
    scores = learner.score.copy()
    learner.learn_payoff(1, 0.5)
    assert (learner.baseline, learner.variance, learner.score) == (0.5, 0, scores)
    # The second is the only sample of the variance, and has half the weight in the baseline.
    learner.learn_payoff(1, 0.9)
    assert (learner.baseline, learner.variance) == pytest.approx((0.7, 0.4**2))
    assert learner.score[1] > scores[1]
