"""Every learner in agent processes: textbook sequences, and equality with the simulator."""

from itertools import groupby

import numpy as np
import pytest

import ftql
from ftql_agent.learners.registry import LEARNERS

VARIANTS = [(name, {}) for name in LEARNERS] + [
    ("ftql", {"baseline": False}),
    ("fictitious-play", {"beliefs": "independent"}),
    ("fictitious-play", {"temperature": 0.5}),
    ("best-response", {"share": 0.2}),
]
VARIANTS_PER_GAME = 5


def run_textbook_game(game, learner, round_count, **settings):
    settings |= {"quantizer": "none", "trace": True}
    result = ftql.run(game, learner=learner, rounds=round_count, **settings)
    return [tuple(profile) for profile in result.actions.tolist()]


def test_fictitious_play_in_matching_pennies():
    profiles = run_textbook_game("matching-pennies", "fictitious-play", 4, prior="1.5,2;2,1.5")
    assert profiles == [(1, 1), (1, 0), (1, 0), (0, 0)]


def test_fictitious_play_follows_shapleys_cycle():
    profiles = run_textbook_game("shapley", "fictitious-play", 1000, init="1,0,0;0,1,0")
    distinct_profiles = [profile for profile, _ in groupby(profiles)]
    assert distinct_profiles[:12] == [(0, 1), (0, 2), (1, 2), (1, 0), (2, 0), (2, 1)] * 2


def test_best_response_follows_jordans_cycle():
    profiles = run_textbook_game("jordan", "best-response", 18, init="1,0;1,0;1,0")
    assert profiles == [(0, 0, 0), (0, 0, 1), (0, 1, 1), (1, 1, 1), (1, 1, 0), (1, 0, 0)] * 3


@pytest.mark.parametrize("first_index", range(0, len(VARIANTS), VARIANTS_PER_GAME))
def test_run_equals_simulation_with_a_different_learner_for_each_player(first_index):
    variants = VARIANTS[first_index : first_index + VARIANTS_PER_GAME]
    action_counts = (2, 4, 3, 5, 3)[: len(variants)]
    table = np.random.default_rng(2).uniform(-2, 3, (len(variants), *action_counts))
    settings = {
        "learner": [name for name, _ in variants],
        "learner_params": {
            f"{player}:{key}": value
            for player, (_, params) in enumerate(variants)
            for key, value in params.items()
        },
        "rounds": 100,
        "replicas": 3,
        "seed": 7,
    }
    simulated = ftql.simulate(table, **settings)
    networked = ftql.run(table, **settings)
    assert simulated.digest == networked.digest
    assert np.array_equal(np.hstack(simulated.strategies), np.hstack(networked.strategies))


def test_stochastic_bandits_report_strategies_for_mixed_feedback():
    table = np.random.default_rng(2).uniform(-2, 3, (3, 2, 4, 3))
    settings = {"learner": "replicator,thompson,kl-ucb", "bits": "3,1,8", "batch": 3, "rounds": 100}
    simulated = ftql.simulate(table, **settings)
    assert simulated.digest == ftql.run(table, **settings).digest
    assert simulated.config["feedback"] == ["mixed", "bandit", "bandit"]
