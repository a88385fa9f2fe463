"""Player packing and loop fusion must not change any field of a result."""

import math

import pytest

import ftql
from ftql.config.experiment import resolve_experiment
from ftql.runners import lockstep_simulation
from ftql.runners.lockstep_simulation import LockstepSimulation

THREE_DEVICES = {"game": "channels", "game_params": {"devices": 3, "gains": [1, 2, 0.5]}}
UNEQUAL_PLAYERS = {"game": "random", "game_params": {"actions": "2,5,2,2"}}
POPULATION = {"game": "rock-paper-scissors", "population": 2, "learner": "replicator"}


def get_comparable_fields(result):
    snapshots = [strategies.tolist() for strategies in result.history.strategies]
    return result.to_dict() | {"seconds": None, "snapshots": snapshots}


@pytest.fixture
def assert_fusion_equivalent(monkeypatch):
    """Simulate with and without optimization, and return the steps that were fused."""
    fuse_steps = lockstep_simulation.fuse_steps

    def compare(**settings):
        fused_steps = []

        def record_steps(steps, batch_size):
            fused_steps.extend(steps)
            return fuse_steps(steps, batch_size)

        monkeypatch.setattr(lockstep_simulation, "fuse_steps", record_steps)
        monkeypatch.setattr(lockstep_simulation, "FUSION_WORK_THRESHOLD", math.inf)
        expected = get_comparable_fields(ftql.simulate(**settings))
        monkeypatch.setattr(lockstep_simulation, "FUSION_WORK_THRESHOLD", 0)
        assert get_comparable_fields(ftql.simulate(**settings)) == expected
        return fused_steps

    return compare


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        THREE_DEVICES | {"trace": True, "measures": True, "loss": 0.2, "flip": 0.01},
        UNEQUAL_PLAYERS,
        POPULATION | {"feedback": ["vector", "mixed"] * 2},
    ],
)
def test_similar_players_of_one_replica_are_packed(assert_fusion_equivalent, settings):
    steps = assert_fusion_equivalent(**settings, noise="uniform:0.1", rounds=300)
    assert max(step.state.layout.lane_count for step in steps) > 1


@pytest.mark.slow
def test_many_players_are_not_fused(assert_fusion_equivalent):
    assert not assert_fusion_equivalent(game="channels", game_params={"devices": 128}, rounds=200)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"replicas": 3, "batch": 7},
        {"replicas": 300, "trace": True},  # more than are tracked, and a partial last block
        {"game": "random", "game_params": {"actions": "3000,2"}, "replicas": 20},  # exceeds stack
    ],
)
def test_replicas_are_fused(assert_fusion_equivalent, settings):
    assert assert_fusion_equivalent(**settings, noise="uniform:0.1", rounds=200)


@pytest.mark.slow
def test_seeds_payoffs_and_round_counts_share_one_loop(monkeypatch):
    addresses = []
    fuse_steps = lockstep_simulation.fuse_steps

    def record_address(steps, batch_size):
        step = fuse_steps(steps, batch_size)
        addresses.append(step.address)
        return step

    monkeypatch.setattr(lockstep_simulation, "fuse_steps", record_address)
    monkeypatch.setattr(lockstep_simulation, "FUSION_WORK_THRESHOLD", 0)
    for seed, rounds, bits in [(2, 100, 2), (3, 5000, 5)]:
        ftql.simulate(
            "random",
            game_params={"actions": "3,4", "seed": seed, "scale": seed},
            seed=seed,
            noise=f"uniform:0.{seed}",
            rounds=rounds,
            bits=bits,
        )
    first_address, second_address = addresses
    assert first_address == second_address


@pytest.mark.parametrize(("flag", "is_fused"), [("", True), ("1", False)])
def test_environment_variable_disables_fusion(monkeypatch, flag, is_fused):
    monkeypatch.setenv("FTQL_DISABLE_FUSION", flag)
    experiment = resolve_experiment("stag-hunt", {"rounds": 10**6})
    assert LockstepSimulation(experiment).is_fused == is_fused


def test_python_game_is_neither_fused_nor_threaded():
    game = ftql.from_function(lambda profile: profile, [2] * 20, bounds=(0, 1))
    pipeline = LockstepSimulation(resolve_experiment(game, {"rounds": 10**6}))
    assert not pipeline.is_compiled
    assert not pipeline.is_fused


@pytest.mark.slow
def test_fused_loop_applies_events_and_fading(assert_fusion_equivalent):
    game_params = {"links": 2, "fading": "rayleigh"}
    assert assert_fusion_equivalent(
        game="power-control", game_params=game_params, events=["9:noise=0.001"], rounds=60
    )
