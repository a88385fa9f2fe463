"""Whether Theorem 1 covers a run."""

import pytest

import ftql


@pytest.mark.parametrize(
    ("settings", "covered", "reason"),
    [
        ({"bits": 3}, True, "is below d*/3"),
        ({"quantizer": "none"}, True, "is below d*/3"),
        ({"bits": 2}, False, "not below d*/3"),  # the step equals d*/3
        ({"bits": "3,1"}, False, "not below d*/3"),
        ({"rate": "1,0.75"}, False, "P + Q > 1"),
        ({"quantizer": "dither"}, False, "nearest level"),
        ({"range": "100,101"}, False, "exceeded the quantizer range"),
        ({"loss": 0.1}, False, "no lost"),
        ({"preset": None}, False, "Algorithm 1"),
        ({"preset": None, "learner": "exp3"}, False, "Algorithm 1"),
        ({"game": "matching-pennies"}, False, "no strict equilibrium"),
    ],
)
def test_coverage_requires_every_assumption(settings, covered, reason):
    settings = {"game": "paper-example-1", "preset": "paper", "rounds": 100} | settings
    theorem = ftql.simulate(**settings).theorem
    assert theorem.covered is covered
    assert reason in theorem.reason
