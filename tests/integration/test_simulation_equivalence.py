"""Populations and fused loops must play as they do over sockets."""

import numpy as np
import pytest

import ftql
from ftql.runners import lockstep_simulation


def test_fused_simulation_matches_networked_run(monkeypatch):
    monkeypatch.setattr(lockstep_simulation, "FUSION_WORK_THRESHOLD", 0)
    settings = {"replicas": 3, "batch": 7, "noise": "uniform:0.1", "rounds": 200}
    simulated = ftql.simulate(**settings)
    networked = ftql.run(**settings)
    assert simulated.digest == networked.digest
    assert np.array_equal(simulated.recent_frequencies, networked.recent_frequencies)
    assert simulated.wire.messages_down == networked.wire.messages_down == 2 * 29
    assert (simulated.networked, networked.networked) == (False, True)


@pytest.mark.parametrize("matching", ["random", "aggregate", "single"])
def test_population_of_three_roles_matches_networked_run(matching):
    settings = {"learner": "regret-matching", "population": 2, "matching": matching}
    settings |= {"rounds": 60, "replicas": 3, "batch": 4, "measures": True}
    simulated = ftql.simulate("jordan", **settings)
    networked = ftql.run("jordan", **settings)
    assert simulated.digest == networked.digest
    assert np.array_equal(simulated.regrets, networked.regrets)
