"""The arguments that a user's learner class receives, and the errors that it causes."""

import numpy as np
import pytest

import ftql

DILEMMA = {"game": "prisoners-dilemma", "quantizer": "none", "rounds": 3}


def make_fixed_learner(probabilities):
    class FixedLearner:
        def __init__(self, actions):
            pass

        def strategy(self):
            return probabilities

        def update(self, action, payoff):
            pass

    return FixedLearner


@pytest.mark.parametrize(
    ("feedback_kind", "expected"), [("bandit", 3), ("vector", [3, 5]), ("mixed", [3, 5])]
)
def test_update_receives_the_declared_feedback(feedback_kind, expected):
    updates = []

    class Cooperator(make_fixed_learner([1, 0])):
        feedback = feedback_kind

        def update(self, action, payoff):
            updates.append((action, np.array(payoff).tolist()))

    ftql.simulate(**DILEMMA, learner=Cooperator)
    assert updates == [(0, expected)] * 6


def test_annotations_may_name_what_only_a_type_checker_imports():
    class AnnotatedLearner(make_fixed_learner([1, 0])):
        def __init__(self, actions: int, rng: Generator, rate: Unimported = 1):  # noqa: F821
            pass

    result = ftql.simulate(**DILEMMA, learner=AnnotatedLearner, learner_params={"rate": 2})
    assert result.mean_payoffs.tolist() == [[3], [3]]


def test_each_replica_has_its_own_seeded_stream_and_parameters():
    constructor_calls = []

    class RecordingLearner(make_fixed_learner([1, 0])):
        def __init__(self, actions, rng, low, high, init, samples):
            samples.append(rng.random())
            constructor_calls.append((actions, low, high, init, *samples))

    for _ in range(2):
        options = {"replicas": 5, "init": [[1, 0]], "learner_params": {"samples": []}}
        ftql.simulate(**DILEMMA, **options, learner=RecordingLearner)
    assert {call[:-1] for call in constructor_calls} == {(2, 0, 5, (1, 0))}
    assert len(set(constructor_calls)) == 10
    assert constructor_calls[:10] == constructor_calls[10:]


@pytest.mark.parametrize(
    "probabilities",
    [None, 1, "ab", [1], [2, -1], [0.5, 0.4], [np.nan, 1], {0: 1, 1: 0}, np.eye(2), [*np.eye(2)]],
)
def test_invalid_strategy_is_rejected(probabilities):
    with pytest.raises(ftql.RunError, match="2 probabilities that sum to 1"):
        ftql.simulate(**DILEMMA, learner=make_fixed_learner(probabilities))


def test_library_error_is_located_in_the_learner_file():
    class LibraryErrorLearner(make_fixed_learner([1, 0])):
        def update(self, action, payoff):
            np.linalg.inv(np.zeros((2, 2)))

    with pytest.raises(ftql.RunError, match=r"round 1: LinAlgError.*test_python_adapter.py, line"):
        ftql.simulate(**DILEMMA, learner=LibraryErrorLearner)


def test_missing_parameter_and_unused_init_are_input_errors():
    class RequiredParameterLearner(make_fixed_learner([1, 0])):
        def __init__(self, actions, window_size):
            pass

    with pytest.raises(ftql.InputError, match="window_size"):
        ftql.simulate(**DILEMMA, learner=RequiredParameterLearner)
    with pytest.raises(ftql.InputError, match="parameter named init"):
        ftql.simulate(**DILEMMA, learner=make_fixed_learner([1, 0]), init=[[0.5, 0.5]])
