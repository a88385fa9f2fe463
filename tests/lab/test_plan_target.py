"""The default NashConv target of a plan."""

import numpy as np
import pytest

import ftql


@pytest.mark.parametrize(
    ("payoffs", "expected_target"),
    [
        ([[1, -1], [-1, 1]], 0.1),
        ([[4, 3.999], [0, 1]], 0.2),
        ([[30, -1], [-1, 1]], 1.55),
        ([[0, -1], [1, -1000]], 0.1),
        ([[4, 0, 4], [6, 1, 6], [-1e4, -1e4, -1e9]], 0.3),
    ],
)
def test_penalties_do_not_loosen_the_default_target(payoffs, expected_target):
    game = [payoffs, np.transpose(payoffs)]
    plan = ftql.plan(game, metric="played_nash_conv", max_bits=1, replicas=2, rounds=10)
    assert plan.target == expected_target
