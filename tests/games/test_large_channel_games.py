"""Expected payoffs of channel games with thousands of devices."""

from functools import reduce

import numpy as np
import pytest

from ftql_games.wireless.channels import ChannelGame

DEVICE_COUNT = 1200
CAPACITIES = np.array([1.0, 2.0, 5.0])


@pytest.mark.parametrize("concentrations", [(1, 1, 1), (0.001, 0.03, 1), (0.01, 0.01, 0.01)])
def test_expected_payoffs_match_the_load_distribution(concentrations):
    generator = np.random.default_rng(0)
    gains = generator.uniform(0.5, 2, DEVICE_COUNT)
    strategies = generator.dirichlet(concentrations, (2, DEVICE_COUNT))
    game = ChannelGame(DEVICE_COUNT, CAPACITIES, gains)
    payoffs = game.compute_expected_payoffs(strategies.reshape(2, -1).T).T.reshape(strategies.shape)

    loads = np.arange(DEVICE_COUNT)
    for replica, device, channel in [(0, 0, 0), (0, 7, 1), (1, 500, 2), (1, 1199, 0)]:
        other_probabilities = np.delete(strategies[replica, :, channel], device)
        load_distribution = reduce(
            np.convolve, np.column_stack([1 - other_probabilities, other_probabilities])
        )
        expected = gains[device] * CAPACITIES[channel] * (load_distribution / (1 + loads)).sum()
        assert payoffs[replica, device, channel] == pytest.approx(expected, rel=1e-11)
