"""A device that runs the round loop itself, and overrides its learner during calibration.

ftql coordinator prisoners-dilemma --rounds 2000 &
ftql agent --player 1 &
python device_loop.py tcp://127.0.0.1:5555 0
"""

import sys

import ftql

CALIBRATION_ROUNDS = 20

address = sys.argv[1]
player = int(sys.argv[2])
received_count = 0
with ftql.connect(address, player, bits=2) as device:
    for round_index, suggested_action in enumerate(device):
        is_calibrating = round_index < CALIBRATION_ROUNDS
        action = round_index % device.actions if is_calibrating else suggested_action
        payoff = device.play(action)  # a radio would tune to this channel and transmit
        if payoff is not None:
            received_count += 1
    print(f"Received {received_count} of {device.rounds} payoffs.")
    print(f"Final action: {device.strategy.argmax()}")
