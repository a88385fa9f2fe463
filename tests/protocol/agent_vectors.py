"""The vectors of whole agents, from the reference: the default learner, and sessions."""

import random
import struct
from copy import deepcopy
from itertools import batched

import msgpack

from helpers.codec_harness import make_wire_config
from protocol import reference
from protocol.reference_learner import DefaultLearner

FEATURES = ["change-detection", "predictive"]
SESSION_ID = "c0de"
_LEARNER = {
    "name": "ftql",
    "params": {"change_detection": True},
    "init": [],
    "prior_scores": [],
    "prior_weight": 0.0,
}
_MEAN_PAYOFFS = (0.3, 0.95, 0.1)  # as fractions of the range
_CHANGED_MEAN_PAYOFFS = (0.3, 0.0, 0.1)
_LOSS_PROBABILITY = 0.1


def make_agent_config(quantizer, *arguments, init=(), **overrides):
    """Return complete terms for the default learner."""
    learner = _LEARNER | {"init": list(init)}
    fields = {"counted": None, "learner": learner, "snapshots": [0], "tracked": 0}
    return make_wire_config(quantizer, *arguments, **fields | overrides)


LEARNER_CONFIGS = [
    make_agent_config("predictive", rounds=300),
    make_agent_config("predictive", 3, 99.0, 103.0, rounds=40),
    make_agent_config("predictive", 2, rounds=40, batch=4, init=[0.75, 0.25, 0.0]),
    make_agent_config("nearest", rounds=300, batch=2),
    make_agent_config("nearest", 2, rounds=20, init=[0.2, 0.3, 0.5]),
    make_agent_config("predictive", rounds=600, batch=600, timing={"budget": 0.5}),
]


class LearnerRun:
    """The reference learner in a noisy environment, whose best action fails late in the run."""

    def __init__(self, config):
        self._config = config
        self._random = random.Random(config["seed"])
        self._encoder = reference.QUANTIZERS[config["code"]["quantizer"]](config)
        self._decoder = deepcopy(self._encoder)
        self._uses_windows = "timing" in config
        self.learner = DefaultLearner(config)
        self.frames = []
        start_round = 0
        while start_round < config["rounds"]:
            length = 1 + len(self.frames) // 2 if self._uses_windows else config["batch"]
            rounds = range(start_round, min(start_round + length, config["rounds"]))
            self.frames.append(self._play_frame(rounds))
            start_round = rounds.stop

    def _draw_payoff(self, round_index, action):
        code = self._config["code"]
        has_changed = round_index >= 0.7 * self._config["rounds"]
        mean = (_CHANGED_MEAN_PAYOFFS if has_changed else _MEAN_PAYOFFS)[action]
        fraction = mean + 0.2 * (self._random.random() - 0.5)
        return round(code["low"] + fraction * (code["high"] - code["low"]), 2)

    def _play_frame(self, rounds):
        actions = [self.learner.sample_action(round_index) for round_index in rounds]
        payoffs = list(map(self._draw_payoff, rounds, actions, strict=True))
        if self._uses_windows:
            entries = reference.average_payoffs(self._config["actions"], actions, payoffs)
        else:
            entries = [(*entry, 1) for entry in zip(actions, payoffs, strict=True)]
        codes, decoded = zip(*(self._transmit_payoff(*entry) for entry in entries), strict=True)
        self.learner.apply_choice_map()
        frame = {"actions": actions, "codes": list(codes), "decoded": list(decoded)}
        return frame | {"payoffs": payoffs} if self._uses_windows else frame

    def _transmit_payoff(self, action, payoff, count):
        if not count or self._random.random() < _LOSS_PROBABILITY:
            return None, None
        window_arguments = (count,) if self._uses_windows else ()
        code = self._encoder.encode(payoff, action, None, *window_arguments)
        self._encoder.confirm(payoff, action, code, *window_arguments)
        value = self._decoder.decode(code, action, None, *window_arguments)
        self.learner.learn_payoff(action, value, count)
        return code, value

    def to_vector(self):
        strategy = self.learner.get_strategy()
        return {"terms": self._config, "frames": self.frames, "strategy": strategy}


class _Session:
    """Records the frames between a reference agent and a coordinator that sends given codes."""

    CONFIG = make_agent_config("predictive", 3, rounds=10, loss=0.3)
    CODES = (6, 1, 7, 7, 0, 3, 5, 2, 4, 6)

    def __init__(self):
        config = self.CONFIG
        self.events = []
        self._records = []
        self._decoder = reference.Predictive(config)
        self._learner = DefaultLearner(config)
        self._loss_key = reference.derive_stream_key(
            config["seed"], reference.LOSS, config["player"], 0
        )
        self._was_received = False
        self.join_session("start", known_rounds=0)

    def _add_message(self, direction, **fields):
        self.events.append([direction, msgpack.packb(fields).hex()])

    def join_session(self, event, known_rounds):
        self.events.append([event, ""])
        state = {"session": SESSION_ID, "done": known_rounds} if known_rounds else {}
        identity = {"version": 1, "player": self.CONFIG["player"], "token": "5e1f"}
        self._add_message("up", type="join", **identity, features=FEATURES, **state)
        self._add_message(
            "down", type="welcome", terms=self.CONFIG, session=SESSION_ID, done=known_rounds
        )
        self.send_history(known_rounds)

    def send_history(self, start_round, records_per_chunk=3):
        chunks = list(batched(self._records[start_round:], records_per_chunk, strict=False))
        for records in chunks or [()]:
            is_live = start_round + len(records) == len(self._records)
            self._add_message(
                "down", type="history", first=start_round, records=b"".join(records), live=is_live
            )
            start_round += len(records)
            if not is_live:
                self._add_message("up", type="more")

    def _send_action(self):
        action = self._learner.sample_action(len(self._records))
        frame = reference.pack_frame([(self._was_received, 1), (action, 2)])
        self.events.append(["up", frame.hex()])
        return action, frame

    def play_rounds(self, round_count, is_delivered=True):
        for _ in range(round_count):
            round_index = len(self._records)
            action, uplink = self._send_action()
            code = self.CODES[round_index]
            if is_delivered:
                self.events.append(["down", bytes([code]).hex()])
            self._records.append(b"\x01" + uplink + bytes([code]))
            loss_sample = reference.draw_uniform(self._loss_key, round_index)
            self._was_received = loss_sample >= self.CONFIG["link"]["loss"]
            if self._was_received:
                self._learner.learn_payoff(action, self._decoder.decode(code, action, None))
                self._learner.apply_choice_map()

    def miss_rounds(self, round_count):
        start_round = len(self._records)
        self._send_action()
        self._records += [bytes(3)] * round_count
        self.send_history(start_round)

    def finish_run(self, name):
        self.play_rounds(self.CONFIG["rounds"] - len(self._records))
        strategy = struct.pack("<3d", *self._learner.get_strategy())
        self._add_message("up", type="report", strategy=strategy)
        self._add_message("down", type="done")
        return {"name": name, "events": self.events}


def build_session_vectors():
    session = _Session()
    session.play_rounds(4)
    session.play_rounds(1, is_delivered=False)
    session.join_session("reconnect", known_rounds=4)
    yield session.finish_run("rejoin with state")

    session = _Session()
    session.play_rounds(5)
    session.play_rounds(1, is_delivered=False)
    session.join_session("start", known_rounds=0)
    yield session.finish_run("rejoin without state")

    session = _Session()
    session.play_rounds(4)
    session.miss_rounds(2)
    yield session.finish_run("missed frames")
