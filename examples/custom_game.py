"""A game from a Python function: three phones each choose where to run a task.

Run this file, or from this directory: ftql run custom_game:game
"""

import ftql

LOCATIONS = ["phone", "edge", "cloud"]
LOCAL_DELAYS = [4.0, 9.0, 10.0]  # seconds, for each phone that runs its task itself
EDGE_DELAY_PER_TASK = 3.0  # the edge server is shared
CLOUD_DELAY = 8.0


def compute_payoffs(profile):
    """Return each phone's negated delay. `profile` holds each phone's index into LOCATIONS."""
    edge_delay = EDGE_DELAY_PER_TASK * profile.count(LOCATIONS.index("edge"))
    payoffs = []
    for local_delay, action in zip(LOCAL_DELAYS, profile, strict=True):
        delays = (local_delay, edge_delay, CLOUD_DELAY)
        payoffs.append(-delays[action])
    return payoffs


game = ftql.from_function(
    compute_payoffs, (3, 3, 3), title="Offloading", action_names=[LOCATIONS] * 3
)

if __name__ == "__main__":
    for equilibrium in ftql.analyze(game).pure_equilibria:
        print("Equilibrium:", *(LOCATIONS[action] for action in equilibrium.profile))
    result = ftql.simulate(game, bits=1, noise="uniform:0.5", replicas=100)
    print(f"At 1 bit per round, {result.converged:.0%} of 100 replicas reach one.")
