"""The settings of `make demo-network` show what docs/dashboard.md says."""

import tomllib

import numpy as np

import ftql
from helpers.paths import ROOT


def test_devices_leave_the_jammed_channels_on_a_tenth_of_a_bit():
    settings = tomllib.loads((ROOT / "examples" / "jammed_network.toml").read_text())
    del settings["version"], settings["period"]
    result = ftql.simulate(**settings, trace=True)

    loads = np.eye(10)[result.actions].sum(axis=1)  # [round, channel]
    assert loads[2500:3000, 0].mean() > 0.8
    assert loads[5500:6000, 1].mean() > 0.8
    assert loads[-500:, :2].mean() < 0.1
    assert result.wire.payload_bits_down <= 0.1 * result.active_rounds.sum()
