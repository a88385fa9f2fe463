"""A coordinator records the same curves as the simulator, also when it replays its journal."""

import pytest

import ftql


@pytest.mark.parametrize("schedule", [{}, {"activity": 0.3, "bits": 0.5}])
def test_run_and_its_replay_have_the_simulated_curves(schedule, tmp_path):
    settings = {
        "game_params": {"devices": 2, "capacities": [0.9, 0.5, 0.2], "collisions": True},
        "events": ["100:capacities=0.2,0.5,0.9"],
        "rounds": 300,
        "replicas": 2,
        "measures": True,
        **schedule,
    }
    expected = ftql.simulate("channels", **settings)
    played = ftql.run("channels", out=tmp_path, **settings)
    (tmp_path / "result.json").unlink()
    replayed = ftql.run("channels", out=tmp_path, resume=True, **settings)
    for result in (played, replayed):
        assert dict(result.curves) == dict(expected.curves)
        assert (result.efficiency, result.recoveries) == (expected.efficiency, expected.recoveries)
