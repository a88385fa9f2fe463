"""A device whose codes are really lost, and a run with a period, over sockets."""

import numpy as np
import pytest

import ftql

PAYOFFS = np.array([[1.0, 4.0], [0.0, 2.5]])


def test_device_that_drops_codes_keeps_its_mean_error_small(
    start_coordinator, start_agent, tmp_path
):
    np.save(tmp_path / "game.npy", np.array([PAYOFFS, PAYOFFS]))
    coordinator = start_coordinator("game.npy", "--rounds", 4000)
    start_agent(coordinator.address, 1, "--learner", "fixed", "-l", "action=1")
    generator = np.random.default_rng(0)
    errors = []
    with ftql.connect(coordinator.address, 0, acknowledge=True) as device:
        for action in device:
            is_received = generator.random() >= 0.2
            payoff = device.play(action, received=is_received)
            assert (payoff is not None) == is_received
            if is_received:
                errors.append(abs(payoff - PAYOFFS[action, 1]))
    assert np.mean(errors) < 0.01 * np.ptp(PAYOFFS)
    assert coordinator.read_result()["dropped_frames"] == 0


def test_dropping_a_code_requires_acknowledgements(start_coordinator, start_agent):
    coordinator = start_coordinator("stag-hunt")
    start_agent(coordinator.address, 1)
    with (
        ftql.connect(coordinator.address, 0) as device,
        pytest.raises(ftql.InputError, match="`acknowledge=True`"),
    ):
        device.play(0, received=False)


def test_period_is_a_lower_bound_on_a_round():
    result = ftql.run("stag-hunt", rounds=11, period=30)
    assert result.seconds >= 0.3  # from the end of the first round
    assert result.digest == ftql.simulate("stag-hunt", rounds=11).digest
