"""Vectorized learners: their arguments, their play, their errors, and `check_learner`."""

import numpy as np
import pytest

import ftql
from helpers.user_classes import Hedge, VectorizedHedge


class Cooperator:
    vectorized = True

    def __init__(self, actions, replicas):
        self.probabilities = np.tile(np.eye(actions)[0], (replicas, 1))

    def strategy(self):
        return self.probabilities

    def update(self, action, payoff, received):
        pass


@pytest.mark.parametrize(
    "settings",
    [{"replicas": 1}, {"replicas": 32}, {"replicas": 37, "loss": 0.3, "batch": 4, "bits": 3}],
)
def test_vectorized_class_plays_the_moves_of_the_per_replica_class(settings):
    settings = {"game": "rock-paper-scissors", "rounds": 50, "noise": "uniform:0.1", **settings}
    expected = ftql.simulate(**settings, learner=Hedge)
    actual = ftql.simulate(**settings, learner=VectorizedHedge)
    assert actual.digest == expected.digest
    np.testing.assert_allclose(actual.strategies, expected.strategies)


@pytest.mark.parametrize(("feedback_kind", "expected"), [("bandit", 3), ("vector", [3, 5])])
def test_update_is_called_once_a_round_and_lost_payoffs_are_zero(feedback_kind, expected):
    calls = []

    class Recorder(Cooperator):
        feedback = feedback_kind

        def update(self, action, payoff, received):
            calls.append((action, payoff, received))

    learners = [Recorder, Cooperator]
    settings = {"replicas": 100, "rounds": 7, "batch": 3, "loss": 0.5, "quantizer": "none"}
    ftql.simulate("prisoners-dilemma", learner=learners, **settings)
    actions, payoffs, received = map(np.array, zip(*calls, strict=True))
    assert actions.shape == received.shape == (7, 100)
    assert 0.4 < received.mean() < 0.6
    assert (payoffs[received] == expected).all()
    assert not payoffs[~received].any()


def test_constructor_gets_the_arguments_that_it_names():
    calls = []

    class Recorder(Cooperator):
        def __init__(self, high, init, rng, low, replicas, actions, scale=1):
            super().__init__(actions, replicas)
            calls.append((actions, replicas, low, high, init.tolist(), scale, rng.random()))

    settings = {"replicas": 3, "rounds": 1, "init": [[1, 0]], "learner_params": {"scale": 2}}
    for _ in range(2):
        ftql.simulate("prisoners-dilemma", learner=Recorder, **settings)
    assert calls[0][:-1] == (2, 3, 0, 5, [[1, 0]] * 3, 2)
    assert calls[0] != calls[1]
    assert calls[:2] == calls[2:]


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (np.full((2, 5), 0.5), r"strategy\(\) .* shape \(5, 2\), not shape \(2, 5\)"),
        ([0.5, 0.5], r"shape \(5, 2\), not shape \(2,\)"),
        (None, r"shape \(5, 2\), not None"),
        ([[1, 0]] * 4 + [[1]], r"shape \(5, 2\), not \[\[1, 0\]"),
        ([[1, 0]] * 4 + [[2, -1]], r"replica 4 is \[2.0, -1.0\]"),
        ([[1, 0], [np.nan, 1]] + [[1, 0]] * 3, r"replica 1 is \[nan, 1.0\]"),
        (np.full((5, 2), 0.4), "sum to 1"),
    ],
)
@pytest.mark.parametrize("is_initial", [True, False])
def test_invalid_strategy_is_reported(strategy, message, is_initial):
    class Invalid(Cooperator):
        def __init__(self, actions, replicas):
            super().__init__(actions, replicas)
            if is_initial:
                self.probabilities = strategy

        def update(self, action, payoff, received):
            self.probabilities = strategy

    phase = "during initialization" if is_initial else "in round 1"
    with pytest.raises(ftql.RunError, match=f"Invalid raised {phase}.*{message}"):
        ftql.simulate("chicken", learner=Invalid, replicas=5, rounds=3)


class UnseededHedge(VectorizedHedge):
    def strategy(self):
        self.losses += np.random.default_rng().random(self.losses.shape)
        return super().strategy()


class PooledHedge(VectorizedHedge):
    def strategy(self):
        self.losses[:] = self.losses.mean(axis=0)
        return super().strategy()


class LossIgnoringHedge(VectorizedHedge):
    def update(self, action, payoff, received):
        super().update(action, payoff, True)


@pytest.mark.parametrize("learner", [Hedge, "helpers.user_classes:VectorizedHedge"])
def test_check_learner_accepts_a_correct_class(learner):
    assert ftql.check_learner(learner, {"eta": 0.2}) is None


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (UnseededHedge, "with one seed differ"),
        (PooledHedge, "differently alone"),
        (LossIgnoringHedge, "feedback was lost"),
        (dict, "needs the methods"),
        ("exp3", "must be a class"),
    ],
)
def test_check_learner_names_the_violated_rule(learner, message):
    with pytest.raises(ftql.FtqlError, match=message):
        ftql.check_learner(learner)
