"""Size a network from a channel survey: how many devices fit, and how little feedback they need.

It writes a synthetic survey to survey.csv. Pass the path of your own to use that instead.
"""

import csv
import sys
from pathlib import Path

import numpy as np

import ftql

MIN_DELIVERY_RATIO = 0.75
MIN_EFFICIENCY = 0.85
ACTIVITY = 0.25  # the fraction of slots in which a device transmits
SLOTS_PER_SECOND = 100
SLOT_COUNT = 20_000
CHANNEL_MEANS = {"ch11": 0.95, "ch13": 0.3, "ch15": 0.9, "ch18": 0.35, "ch20": 0.9, "ch26": 0.4}


def write_synthetic_survey(path: Path) -> None:
    """Write each channel's delivery ratio every 10 s. Wi-Fi occupies ch11 from 100 s on."""
    generator = np.random.default_rng(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time (s)", *CHANNEL_MEANS])
        for seconds in range(0, SLOT_COUNT // SLOTS_PER_SECOND, 10):
            means = CHANNEL_MEANS | ({"ch11": 0.2, "ch26": 0.9} if seconds >= 100 else {})
            ratios = generator.normal(list(means.values()), 0.02).clip(0, 1)
            writer.writerow([seconds, *ratios.round(2)])


survey_path = Path(sys.argv[1] if len(sys.argv) > 1 else "survey.csv")
if len(sys.argv) == 1 and not survey_path.exists():
    write_synthetic_survey(survey_path)
trace_params = {"file": str(survey_path), "seconds_per_round": 1 / SLOTS_PER_SECOND}
settings = {"noise": "bernoulli", "activity": ACTIVITY, "rounds": SLOT_COUNT, "replicas": 16}

sweep = ftql.sweep("trace", {"devices": range(2, 7)}, game_params=trace_params, **settings)
for row in sweep.rows():
    print(f"{row['devices']} devices: {row['mean_payoff']:.1%} delivered")
supported_counts = [
    row["devices"] for row in sweep.rows() if row["mean_payoff"] >= MIN_DELIVERY_RATIO
]
if not supported_counts:
    raise SystemExit(f"No device count delivers {MIN_DELIVERY_RATIO:.0%} of its transmissions")
device_count = max(supported_counts)
print(f"Devices supported: {device_count}")

plan = ftql.plan(
    "trace",
    game_params=trace_params | {"devices": device_count},
    metric="efficiency",
    target=MIN_EFFICIENCY,
    **settings,
)
width = plan.chosen_width
if width is None:
    raise SystemExit(f"No bit width reaches the target: {plan.reason}")
transmissions_per_second = device_count * ACTIVITY * SLOTS_PER_SECOND
print(f"Bits per transmission: {plan.bits}")
print(f"Efficiency: {width.value:.1%}")
for learner, baseline in plan.baselines.items():
    print(f"Efficiency of {learner} on acknowledgements: {baseline.value:.1%}")
print(f"Downlink messages per second: {width.messages_per_round * transmissions_per_second:.3g}")
print(f"Acknowledgements per second instead: {transmissions_per_second:.3g}")
print(f"\nVerify it over sockets:\n  {plan.command}")
