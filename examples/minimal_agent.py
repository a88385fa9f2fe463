"""An agent that implements protocol/SPEC.md with only pyzmq and msgpack.

    ftql coordinator prisoners-dilemma &
    ftql agent --player 1 &
    python minimal_agent.py tcp://127.0.0.1:5555 0

It has no keys, does not reconnect, and plays one round per frame in one replica.
"""

import math
import random
import struct
import sys

import msgpack
import zmq

# Stochastic rounding is decoded without state or random numbers, and 4 bits fit a msgpack fixint.
OVERRIDES = {"quantizer": "stochastic", "bits": 4, "feedback": "bandit", "learner": "minimal:agent"}
RECORD_SIZE = 3  # bytes: the presence flag, the action and the code
MAX_ACTION_COUNT = 128  # so that an action is a fixint too
RECEIVE_TIMEOUT_MS = 120_000
EXPLORATION_EXPONENT = 0.33
STEP_SIZE_EXPONENT = 0.5
BASELINE_WINDOW = 100  # rounds


class Learner:
    """Exponential weights on importance-weighted payoffs, with a moving average as baseline."""

    def __init__(self, config):
        self.scores = [0.0] * config["actions"]
        self.random = random.Random(f"{config['seed']} {config['player']}")
        self.round_number = 1
        self.baseline = 0.0

    def get_strategy(self):
        weights = [math.exp(score - max(self.scores)) for score in self.scores]
        return [weight / sum(weights) for weight in weights]

    def sample_action(self):
        exploration = self.round_number**-EXPLORATION_EXPONENT
        action_count = len(self.scores)
        probabilities = [
            (1 - exploration) * probability + exploration / action_count
            for probability in self.get_strategy()
        ]
        [self.action] = self.random.choices(range(action_count), probabilities)
        self.action_probability = probabilities[self.action]
        return self.action

    def update(self, payoff):
        step_size = self.round_number**-STEP_SIZE_EXPONENT
        advantage = payoff - self.baseline
        self.scores[self.action] += step_size * advantage / self.action_probability
        self.baseline += advantage / min(self.round_number, BASELINE_WINDOW)
        self.round_number += 1


def is_supported(config):
    """Whether each round frame is a single integer, and the link has no simulated faults."""
    is_single_round = config["replicas"] == config["batch"] == 1
    has_link_faults = config["link"]["loss"] or config["link"]["flip"]
    return (
        is_single_round
        and config["actions"] <= MAX_ACTION_COUNT
        and not has_link_faults
        and not config["reports_strategy"]
    )


def run_agent(socket, player):
    def send_message(message):
        socket.send(msgpack.packb(message))

    send_message({"type": "join", "version": 1, "player": player, "choice": OVERRIDES})
    while True:
        match msgpack.unpackb(socket.recv()):
            case {"type": "welcome", "terms": config}:
                if not is_supported(config):
                    reason = "the minimal agent does not support this configuration"
                    send_message({"type": "failed", "reason": reason})
                learner = Learner(config)
                continue
            case {"type": "history", "first": start_round, "records": records, "live": is_live}:
                if not is_live:
                    send_message({"type": "more"})
                    continue
                # The replayed rounds are counted, but not learned from.
                completed_rounds = start_round + len(records) // RECORD_SIZE
            case int(code):
                learner.update(code / config["code"]["top"])  # the payoff, normalized to [0, 1]
                completed_rounds += 1
            case {"type": "probe"}:
                send_message({"type": "ping"})
                continue
            case {"type": "refused" | "stopped", "reason": reason}:
                sys.exit(f"error: {reason!r}")
            case {"type": "done"}:
                return
            case _:
                continue
        if completed_rounds < config["rounds"]:
            send_message(learner.sample_action())
        else:
            strategy = struct.pack(f"<{config['actions']}d", *learner.get_strategy())
            send_message({"type": "report", "strategy": strategy})


if __name__ == "__main__":
    if len(sys.argv) != 3 or not sys.argv[2].isdecimal():
        sys.exit("usage: python minimal_agent.py ADDRESS PLAYER")
    with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        dealer.linger = 0
        dealer.rcvtimeo = RECEIVE_TIMEOUT_MS
        dealer.connect(sys.argv[1])
        try:
            run_agent(dealer, int(sys.argv[2]))
        except zmq.Again:
            sys.exit(f"error: no message from the coordinator in {RECEIVE_TIMEOUT_MS // 1000} s")
