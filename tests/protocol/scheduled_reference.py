"""SPEC.md's "Scheduled play" and "Windows" in plain Python. It imports nothing from ftql."""

from collections import defaultdict
from copy import deepcopy
from itertools import count, pairwise
from math import floor, sqrt

from protocol import reference

ACTIVITY = 8
DEFAULT_TIMING = {"activity": 1.0, "absences": [], "budget": None, "interval": 1}


def get_timing(config):
    return DEFAULT_TIMING | config.get("timing", {})


def list_active_rounds(config, replica):
    timing = get_timing(config)
    key = reference.derive_stream_key(config["seed"], ACTIVITY, config["player"], replica)
    powers = [1 - timing["activity"]]
    for _ in range(30):
        powers.append(powers[-1] * powers[-1])
    active_rounds = []
    round_index = 0
    for position in count():
        threshold = 1 - reference.draw_uniform(key, position)
        survival = 1.0
        for bit in reversed(range(31)):
            if survival * powers[bit] >= threshold:
                survival *= powers[bit]
                round_index += 2**bit
        if round_index >= config["rounds"]:
            break
        if ends := [end for start, end in timing["absences"] if start <= round_index < end]:
            round_index = ends[0]
        else:
            active_rounds.append(round_index)
            round_index += 1
    return active_rounds


def plan_windows(config, active_count):
    """Return the payload bits and the windows of a replica with `active_count` active rounds."""
    timing = get_timing(config)
    total_bits = floor(timing["budget"] * active_count) if active_count >= timing["interval"] else 0
    affordable_count = floor(0.625 * total_bits / config["code"]["bits"])
    return total_bits, max(min(affordable_count, active_count // timing["interval"]), 1)


def list_frames(config, active_count):
    """Return each frame as a range of own rounds."""
    timing = get_timing(config)
    if not (timing["budget"] and active_count):
        bounds = [*range(0, active_count, config["batch"]), active_count]
    else:
        _, window_count = plan_windows(config, active_count)
        spare_rounds = active_count - window_count * timing["interval"]
        bounds = []
        for number in range(window_count + 1):
            progress = number / window_count
            growth = floor(spare_rounds * (progress * progress * progress))
            bounds.append(number * timing["interval"] + growth)
    return [range(start, end) for start, end in pairwise(bounds)]


def list_coded_actions(config, actions):
    """Return, by window, the actions that have a code, in ascending order."""
    bits = config["code"]["bits"]
    total_bits, window_count = plan_windows(config, len(actions))
    spent_bits = 0
    coded_actions = []
    for number, frame in enumerate(list_frames(config, len(actions)), start=1):
        released_bits = floor((total_bits - window_count * bits) * sqrt(number / window_count))
        allowance = min(number * bits + released_bits, total_bits)
        selected_actions = []
        for index in range(config["actions"]):
            action = (frame.start + index) % config["actions"]
            if action in actions[frame.start : frame.stop] and spent_bits + bits <= allowance:
                selected_actions.append(action)
                spent_bits += bits
        coded_actions.append(sorted(selected_actions))
    return coded_actions


def run_windows(config, replica, actions, payoffs):
    """Return, by window, its codes and its acknowledgement."""
    key = reference.derive_stream_key(config["seed"], reference.LOSS, config["player"], replica)
    frames = list_frames(config, len(actions))
    assert not config["link"]["burst"]
    confirmed_encoder = reference.Predictive(config)
    results = []
    for frame, coded_actions in zip(frames, list_coded_actions(config, actions), strict=True):
        frame_payoffs = [payoffs[own_round][0] for own_round in frame]
        frame_actions = actions[frame.start : frame.stop]
        means = reference.average_payoffs(config["actions"], frame_actions, frame_payoffs)
        encoder = deepcopy(confirmed_encoder)
        codes = []
        for action, mean, round_count in means:
            if action in coded_actions:
                codes.append(encoder.encode(mean, action, None, round_count))
                encoder.confirm(mean, action, codes[-1], round_count)
        is_received = reference.draw_uniform(key, frame.start) >= config["link"]["loss"]
        if is_received:
            confirmed_encoder = encoder
        results.append((codes, [is_received]))
    return results


def run_batches(config, replica, actions, payoffs):
    """Return, by frame, its codes and its acknowledgements."""
    own_config = config | {"rounds": len(actions)}
    codes, decoded = reference.run_replica(own_config, replica, actions, payoffs)
    return [
        (
            [code for own_round in frame for code in codes[own_round]],
            [decoded[own_round] is not None for own_round in frame],
        )
        for frame in list_frames(config, len(actions))
    ]


def run_frames(config, actions, payoffs):
    """Return a run's round frames in order, as (round, direction, frame or None).

    `actions` are [replica][own round], and `payoffs` [replica][own round][entry].
    """
    uses_windows = bool(get_timing(config)["budget"])
    is_stateful = config["code"]["quantizer"] in reference.STATEFUL_QUANTIZERS
    acknowledges = config["link"]["loss"] > 0 and is_stateful
    action_bits = max(1, (config["actions"] - 1).bit_length())
    acknowledgement_parts, action_parts, code_parts = (defaultdict(list) for _ in range(3))
    for replica, replica_actions in enumerate(actions):
        active_rounds = list_active_rounds(config, replica)
        run_replica = run_windows if uses_windows else run_batches
        results = run_replica(config, replica, replica_actions, payoffs[replica])
        last_received = [False] * (1 if uses_windows else config["batch"])
        frames = list_frames(config, len(active_rounds))
        for frame, (codes, received) in zip(frames, results, strict=True):
            first_round = active_rounds[frame[0]]
            if acknowledges:
                acknowledgement_parts[first_round] += [(bit, 1) for bit in last_received]
            action_parts[first_round] += [(replica_actions[index], action_bits) for index in frame]
            code_parts[active_rounds[frame[-1]]] += [
                (code, config["code"]["bits"]) for code in codes
            ]
            last_received = received
    messages = []
    for round_index in range(config["rounds"]):
        if round_index in action_parts:
            numbers = acknowledgement_parts[round_index] + action_parts[round_index]
            messages.append((round_index, "up", reference.pack_frame(numbers)))
        if round_index in code_parts:
            numbers = code_parts[round_index]
            messages.append(
                (round_index, "down", reference.pack_frame(numbers) if numbers else None)
            )
    return messages
