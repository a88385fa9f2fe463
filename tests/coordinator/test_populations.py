"""Many agents in each role, under the three matching models."""

from itertools import permutations

import numpy as np
import pytest

import ftql

TABLE = np.random.default_rng(0).random((2, 3, 4))
# Each member's first action.
ROW_ACTIONS = [0, 1, 2]
COLUMN_ACTIONS = [3, 0, 1]
INIT = [*np.eye(3)[ROW_ACTIONS], *np.eye(4)[COLUMN_ACTIONS]]
FIXED_SETTINGS = {
    "learner": "fixed",
    "init": INIT,
    "population": 3,
    "quantizer": "none",
    "rounds": 1,
}


def infer_feedback(matching, **settings):
    """[member, replica, action]: the row members' feedback, inverted from their logit response."""
    settings = FIXED_SETTINGS | {"learner": "fictitious-play", "replicas": 3000} | settings
    result = ftql.simulate(TABLE, matching=matching, learner_params={"temperature": 1}, **settings)
    return subtract_mean(np.log(result.strategies[:3]))


def subtract_mean(vectors):
    return vectors - vectors.mean(axis=-1, keepdims=True)


def infer_opponent_actions(feedback):
    """[member, replica]: the column action that explains each payoff vector."""
    errors = abs(feedback[:, :, None] - subtract_mean(TABLE[0].T)).max(axis=3)
    assert errors.min(axis=2).max() < 1e-9
    return errors.argmin(axis=2)


def test_random_matching_draws_every_pairing_equally_often():
    pairings, counts = np.unique(
        infer_opponent_actions(infer_feedback("random")).T, axis=0, return_counts=True
    )
    assert pairings.tolist() == sorted(map(list, permutations(COLUMN_ACTIONS)))
    assert counts / 3000 == pytest.approx([1 / 6] * 6, abs=0.03)


def test_matched_players_are_paid_for_the_same_profile():
    payoffs = ftql.simulate(TABLE, **FIXED_SETTINGS, replicas=50).mean_payoffs
    for replica_payoffs in payoffs.T:
        opponent_actions = [
            TABLE[0, row].tolist().index(replica_payoffs[member])
            for member, row in enumerate(ROW_ACTIONS)
        ]
        assert [
            replica_payoffs[3 + COLUMN_ACTIONS.index(column)] for column in opponent_actions
        ] == list(TABLE[1, ROW_ACTIONS, opponent_actions])


def test_matches_are_resampled_every_round():
    result = ftql.simulate(TABLE, **FIXED_SETTINGS | {"rounds": 20_000})
    assert result.mean_payoffs[:3, 0] == pytest.approx(
        TABLE[0][:, COLUMN_ACTIONS].mean(axis=1), abs=0.01
    )


def test_single_match_is_observed_by_all_members():
    opponent_actions = infer_opponent_actions(infer_feedback("single"))
    assert (opponent_actions == opponent_actions[0]).all()
    assert np.bincount(opponent_actions[0]) / 3000 == pytest.approx(
        [1 / 3, 1 / 3, 0, 1 / 3], abs=0.03
    )


def test_aggregate_statistics_are_the_other_roles_shares():
    assert np.allclose(
        infer_feedback("aggregate"), subtract_mean(TABLE[0][:, COLUMN_ACTIONS].mean(axis=1))
    )
    payoffs = ftql.simulate(TABLE, **FIXED_SETTINGS, matching="aggregate").mean_payoffs[:, 0]
    matched_payoffs = TABLE[:, ROW_ACTIONS][:, :, COLUMN_ACTIONS]
    assert payoffs == pytest.approx(
        [*matched_payoffs[0].mean(axis=1), *matched_payoffs[1].mean(axis=0)]
    )


def test_mixed_feedback_is_against_the_other_roles_mean_strategy():
    columns = np.random.default_rng(1).dirichlet([1] * 4, 3)
    init = [[1 / 3] * 3] * 3 + list(columns)
    settings = FIXED_SETTINGS | {"learner": "replicator", "init": init, "rate": (1, 0)}
    feedback = np.log(ftql.simulate(TABLE, **settings).strategies[:3]) * np.ptp(TABLE[0])
    assert np.allclose(subtract_mean(feedback), subtract_mean(TABLE[0] @ columns.mean(axis=0)))


@pytest.mark.parametrize("matching", ["random", "aggregate", "single"])
def test_population_learns_dominant_action(matching):
    settings = {"learner": "fictitious-play", "population": 5, "matching": matching}
    result = ftql.simulate("prisoners-dilemma", **settings, rounds=500, replicas=4)
    assert (len(result.strategies), result.converged, result.verdict) == (10, 1, "equilibrium")


def test_converged_requires_members_to_agree():
    settings = {"learner": "fixed", "population": 2, "rounds": 10}
    assert ftql.simulate("coordination", init="1,0;1,0;1,0;0,1", **settings).converged == 0
    assert ftql.simulate("coordination", init="1,0", **settings).converged == 1


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"matching": "single"}, "population"),
        ({"population": 3, "matching": "single"}, "feedback=vector"),
        (
            {"population": 3, "learner": "fictitious-play", "feedback": "mixed"},
            "matching=aggregate",
        ),
    ],
)
def test_invalid_population_settings_are_rejected(settings, reason):
    with pytest.raises(ftql.InputError, match=reason):
        ftql.simulate(**settings)
