"""Writes protocol/vectors.json from the reference: PYTHONPATH=tests python -m protocol.vectors"""

import json
import random
import struct

import msgpack

from helpers.codec_harness import make_wire_config
from helpers.paths import ROOT
from protocol import agent_vectors, reference, scheduled_reference

PATH = ROOT / "protocol" / "vectors.json"
STREAMS = [(0, 0, 0, 0, 0), (0, 2, 0, 0, 1), (7, 3, 1, 2, 99), (2**63 - 1, 4, 9999, 17, 2**45)]
PACKING = [
    (3, [5]),
    (1, [1, 0, 0, 1, 1, 0, 1]),
    (8, [5]),
    (3, [5, 0, 7]),
    (13, [8191, 1, 4660]),
    (32, [2**32 - 1, 1]),
    (32, list(range(64))),
]
RUNS = [
    make_wire_config("nearest", 3, -3.5, 3.5),
    make_wire_config("nearest", 3, top=5, flip=0.2),
    make_wire_config("nearest", 2, -2.0, 5.0, top=2, levels=[-2.0, 1.0, 5.0]),
    make_wire_config("stochastic", 2, replicas=2, actions=5),
    make_wire_config("stochastic", 4, feedback="mixed", reports_strategy=True, actions=2),
    make_wire_config("dither", 5, feedback="vector", batch=5, loss=0.3),
    make_wire_config("error-feedback"),
    make_wire_config("error-feedback", 2, replicas=2, batch=5, loss=0.3, burst=2.0),
    make_wire_config("none"),
    make_wire_config("none", flip=0.02),
    make_wire_config("adaptive", rounds=60),
    make_wire_config("adaptive", 3, 99.0, 101.0, feedback="vector"),
    make_wire_config("adaptive", rounds=30, replicas=2, batch=4, loss=0.25),
    make_wire_config("adaptive", 2, rounds=60, flip=0.05),
    make_wire_config("predictive", rounds=60),
    make_wire_config("predictive", 3, 99.0, 101.0, feedback="vector"),
    make_wire_config("predictive", rounds=30, replicas=2, batch=4, loss=0.25),
    make_wire_config("predictive", 2, rounds=60, flip=0.05),
]
SCHEDULES = [
    make_wire_config("nearest", 3, rounds=400, timing={"activity": 0.02}),
    make_wire_config("nearest", 2, rounds=20, timing={"absences": [[0, 4], [7, 12], [15, 10**9]]}),
    make_wire_config(
        "adaptive",
        2,
        rounds=30,
        replicas=3,
        batch=3,
        loss=0.3,
        timing={"activity": 0.4, "absences": [[10, 16]]},
    ),
    make_wire_config("predictive", rounds=120, batch=78, timing={"budget": 0.2}),
    make_wire_config("predictive", rounds=8, batch=8, timing={"budget": 0.1}),
    make_wire_config(
        "predictive",
        2,
        rounds=60,
        replicas=2,
        batch=60,
        loss=0.3,
        timing={"activity": 0.6, "budget": 1.0, "interval": 6},
    ),
]
LEARNER = {"name": "radio:v2", "params": {}, "init": [], "prior_scores": [], "prior_weight": 0.0}
CONFIG = make_wire_config("nearest", counted=None, learner=LEARNER, snapshots=[1], tracked=1)
UPLINK_MESSAGES = [
    {"type": "join", "version": 1, "player": 0},
    {
        "type": "join",
        "version": 1,
        "player": 1,
        "token": "5e1f",
        "choice": {"bits": 1, "quantizer": "nearest", "learner": "radio:v2"},
        "session": "c0de",
        "done": 300,
    },
    {
        "type": "join",
        "version": 1,
        "player": 2,
        "choice": {"bits": 0.1, "acknowledge": True},
        "features": ["acknowledge", "period", "predictive", "windows"],
        "chunk": 256,
    },
    {"type": "more"},
    {"type": "ping"},
    {"type": "report", "strategy": struct.pack("<2d", 0.25, 0.75)},
    {"type": "failed", "reason": "no radio"},
]
DOWNLINK_MESSAGES = [
    {"type": "welcome", "terms": CONFIG, "session": "c0de", "done": 0},
    {"type": "history", "first": 0, "records": bytes([1, 2, 1]), "live": True},
    {"type": "welcome", "terms": CONFIG, "session": "c0de", "done": 0, "period": 250.0},
    {
        "type": "history",
        "first": 0,
        "end": 9,
        "records": msgpack.packb([bytes([2]), bytes([1]), None, None]),
        "live": False,
    },
    {"type": "waiting", "players": [0, 2]},
    {"type": "probe"},
    {"type": "refused", "reason": "taken"},
    {"type": "stopped", "reason": "no radio"},
    {"type": "done"},
]


def generate_inputs(config, seed):
    """Return actions, and payoffs on a grid that includes ties and exceeds the range."""
    draw = random.Random(seed).random
    low, high = config["code"]["low"], config["code"]["high"]
    replicas, rounds = range(config["replicas"]), range(config["rounds"])
    entries = range(1 if config["feedback"] == "bandit" else config["actions"])

    def draw_payoff():
        return round(low + (high - low) * (int(19 * draw()) - 2) / 14, 3)

    actions = [[int(config["actions"] * draw()) for _ in rounds] for _ in replicas]
    return actions, [[[draw_payoff() for _ in entries] for _ in rounds] for _ in replicas]


def encode_frames_as_hex(run):
    return run | {key: [frame.hex() for frame in run[key]] for key in ("up", "down")}


def _build_stream_vector(seed, purpose, player, replica, position):
    key = reference.derive_stream_key(seed, purpose, player, replica)
    fields = {"seed": f"{seed:016x}", "purpose": purpose, "player": player, "replica": replica}
    number = reference.draw_uniform(key, position)
    return fields | {"key": f"{key:016x}", "position": position, "uniform": number}


def _build_packing_vector(bits, numbers):
    frame = reference.pack_frame([(number, bits) for number in numbers])
    return {"bits": bits, "numbers": numbers, "frame": frame.hex()}


def _build_message_vector(fields):
    message = {
        key: {"bin": value.hex()} if isinstance(value, bytes) else value
        for key, value in fields.items()
    }
    return {"message": message, "frame": msgpack.packb(fields).hex()}


def _build_run_vector(config, actions, payoffs):
    run = encode_frames_as_hex(reference.run_frames(config, actions, payoffs))
    return {"terms": config, "actions": actions, "payoffs": payoffs} | run


def _build_run_vectors():
    for seed, config in enumerate(RUNS):
        config = config | {"rounds": max(config["rounds"], 12)}
        yield _build_run_vector(config, *generate_inputs(config, seed))
    # An action returns with a step far above the deviation, then its residual saturates.
    actions = [1] + [0] * 150 + [1] * 9
    payoffs = [[0.3]] * 155 + [[40.0]] + [[0.3]] * 4
    for quantizer in ("adaptive", "predictive"):
        yield _build_run_vector(make_wire_config(quantizer, 2, rounds=160), [actions], [payoffs])


def build_schedule_vector(config):
    """Return the frames of a one-player game in which each action has a constant payoff."""
    config = config | {"player": 0}
    draw = random.Random(config["seed"]).random
    action_payoffs = [round(draw(), 3) for _ in range(config["actions"])]
    active_rounds = [
        scheduled_reference.list_active_rounds(config, replica)
        for replica in range(config["replicas"])
    ]
    actions = [[int(config["actions"] * draw()) for _ in rounds] for rounds in active_rounds]
    payoffs = [[[action_payoffs[action]] for action in row] for row in actions]
    frames = [
        [round_index, direction, frame and frame.hex()]
        for round_index, direction, frame in scheduled_reference.run_frames(
            config, actions, payoffs
        )
    ]
    inputs = {"terms": config, "action_payoffs": action_payoffs, "actions": actions}
    return inputs | {"active_rounds": active_rounds, "frames": frames}


def format_vectors():
    """Return JSON with one vector per line."""
    groups = {
        "streams": [_build_stream_vector(*arguments) for arguments in STREAMS],
        "packing": [_build_packing_vector(*arguments) for arguments in PACKING],
        "messages": [
            _build_message_vector(fields) for fields in UPLINK_MESSAGES + DOWNLINK_MESSAGES
        ],
        "runs": list(_build_run_vectors()),
        "schedules": [build_schedule_vector(config) for config in SCHEDULES],
        "learners": [
            agent_vectors.LearnerRun(config).to_vector() for config in agent_vectors.LEARNER_CONFIGS
        ],
        "sessions": list(agent_vectors.build_session_vectors()),
    }
    parts = [
        f'"{name}": [\n' + ",\n".join(map(json.dumps, items)) + "\n]"
        for name, items in groups.items()
    ]
    return '{\n"version": 1,\n' + ",\n".join(parts) + "\n}\n"


if __name__ == "__main__":
    PATH.write_text(format_vectors())
