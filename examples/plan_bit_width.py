"""Size the feedback link for 20 devices that share 4 radio channels of unequal capacity.

A base station tells every device its throughput, and 10% of those messages are lost. How many bits
does each device need per slot, for all to converge within 5,000 slots?
"""

import ftql

DEVICE_COUNT = 20
SLOTS_PER_SECOND = 1_000
SETTINGS = {
    "game_params": {"devices": DEVICE_COUNT, "capacities": [1, 0.8, 0.6, 0.4]},
    "rounds": 5_000,
    "replicas": 64,
}

plan = ftql.plan("channels", target=0.9, loss=0.1, **SETTINGS)
if plan.bits is None:
    raise SystemExit(f"No bit width reaches the target: {plan.reason}")

width = plan.chosen_width
lower, upper = width.interval
print(f"Bits per device and slot: {plan.bits}")
print(f"Converged replicas: {width.converged:.0%} (95% interval: {lower:.0%} to {upper:.0%})")
print(f"Bits that Theorem 1 requires: {plan.bits_guaranteed}")
print(f"Payload rate: {width.bits_per_round * DEVICE_COUNT * SLOTS_PER_SECOND:,.0f} bit/s")
print(f"Median slots to converge: {width.median_rounds:,}")

print("\nAt higher loss rates:")
sweep = ftql.sweep("channels", vary={"loss": [0.3, 0.6, 0.9]}, bits=plan.bits, **SETTINGS)
for row in sweep.rows():
    print(f"  {row['loss']:.0%} lost: {row['converged']:.0%} converge")

print(f"\nVerify it over sockets:\n  {plan.command}")
