"""Bernoulli and Student-t noise, and noise and loss per player."""

import numpy as np
import pytest
from scipy import stats

import ftql
from ftql.config.experiment import resolve_experiment
from ftql_protocol.errors import InputError

CONSTANT_GAME = np.full((2, 2, 2), 0.3)


def record_rewards(**settings):
    """Return [player, round]: the rewards that learners receive in CONSTANT_GAME."""
    rewards_by_player = []

    class Recorder:
        def __init__(self, actions):
            self.rewards = []
            rewards_by_player.append(self.rewards)

        def strategy(self):
            return [0.5, 0.5]

        def update(self, action, payoff):
            self.rewards.append(payoff)

    ftql.simulate(CONSTANT_GAME, learner=Recorder, rounds=3000, **settings)
    return [np.array(rewards) for rewards in rewards_by_player if rewards]


def test_bernoulli_rewards_are_bits_with_the_payoff_as_their_mean():
    for rewards in record_rewards(noise="bernoulli"):
        assert set(rewards) == {0.0, 1.0}
        assert rewards.mean() == pytest.approx(0.3, abs=0.03)


def test_each_player_has_its_own_noise():
    heavy_tailed, exact = record_rewards(noise="student-t:2,3,none", quantizer="none")
    assert stats.kstest(heavy_tailed, stats.t(3, loc=0.3, scale=2).cdf).pvalue > 0.01
    assert set(exact) == {0.3}


def test_bernoulli_noise_defaults_to_one_exact_bit():
    experiment = resolve_experiment(CONSTANT_GAME, {"noise": "Bernoulli"})
    quantizer = experiment.player_configs[0].quantizer
    assert (quantizer.name, quantizer.bits, quantizer.low, quantizer.high) == ("nearest", 1, 0, 1)


def test_each_player_has_its_own_loss():
    lossy, lossless = record_rewards(loss=[0.5, 0], burst=3)
    assert len(lossy) == pytest.approx(1500, abs=150)
    assert len(lossless) == 3000


def test_exported_config_repeats_per_player_values():
    settings = {"noise": ["bernoulli", "student-t:1,3"], "loss": "0.1,0.2", "rounds": 50}
    experiment = resolve_experiment("channels", settings | {"game_params": {"devices": 2}})
    repeated = resolve_experiment(None, experiment.export_config())
    assert repeated.player_configs == experiment.player_configs
    assert repeated.environment_config.noises == experiment.environment_config.noises


def test_sweep_keeps_the_comma_within_a_student_t_value():
    sweep = ftql.sweep("stag-hunt", vary={"noise": "none,student-t:0.1,3"}, rounds=20)
    assert sweep.to_dict()["axes"] == {"noise": ["none", "student-t:0.1,3"]}


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ("bernoulli", "player 0 range from 0 to 5"),
        ("bernoulli:0.5", "must be like"),
        ("student-t:0.1", "must be like"),
        ("student-t:0.1,0", "must be like"),
        ("gaussian:nan", "must be like"),
        ("", "must be like"),
        ("none,none,none", "3 values for 2 players"),
    ],
)
def test_invalid_noise_is_rejected(noise, message):
    with pytest.raises(InputError, match=message):
        resolve_experiment("prisoners-dilemma", {"noise": noise})
