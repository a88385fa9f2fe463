"""protocol/SPEC.md in plain Python, one replica at a time. It imports nothing from ftql.

A configuration is a map, as it is on the wire.
"""

import struct
from copy import deepcopy
from math import floor, isnan, sqrt

GOLDEN_GAMMA = 0x9E3779B97F4A7C15
WORD_MODULUS = 2**64
CODE, LOSS, FLIP = 2, 3, 4
BIN_LENGTH_SIZES = {0xC4: 1, 0xC5: 2, 0xC6: 4}  # by msgpack marker


def mix_splitmix64(value):
    value %= WORD_MODULUS
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % WORD_MODULUS
    value = (value ^ value >> 27) * 0x94D049BB133111EB % WORD_MODULUS
    return value ^ value >> 31


def derive_stream_key(seed, purpose, player, replica):
    key = 0
    for component in (seed, purpose, player, replica):
        key = mix_splitmix64(key + component + GOLDEN_GAMMA)
    return key


def draw_uniform(key, position):
    return (mix_splitmix64(key + position * GOLDEN_GAMMA) >> 12) / 2**52


def clip(value, low, high):
    return low if isnan(value) else min(max(value, low), high)


def to_bits(real):
    return int.from_bytes(struct.pack(">d", real))


def pack_payload(numbers):
    """Return the bytes of (number, bits) pairs."""
    digits = "".join(f"{number:0{bits}b}" for number, bits in reversed(numbers))
    return int(digits, 2).to_bytes((len(digits) + 7) // 8, "little")


def pack_frame(numbers):
    payload = pack_payload(numbers)
    if sum(bits for _, bits in numbers) <= 7:
        return payload
    marker = next(marker for marker, size in BIN_LENGTH_SIZES.items() if len(payload) < 256**size)
    return bytes([marker]) + len(payload).to_bytes(BIN_LENGTH_SIZES[marker]) + payload


class Nearest:
    """One end of a quantizer. An encoder calls `encode`, then `confirm`; a decoder, `decode`."""

    def __init__(self, config):
        code = config["code"]
        self.low, self.high = code["low"], code["high"]
        self.max_code = code["top"]
        self.spacing = (self.high - self.low) / self.max_code
        self.levels = code["levels"]
        self.bits = code["bits"]
        self.flip = config["link"]["flip"]
        self.residual = [0.0] * config["actions"]

    def clip_payoff(self, payoff):
        return clip(payoff, self.low, self.high)

    def get_level(self, code):
        return self.low + min(code, self.max_code) * self.spacing

    def round_to_code(self, value):
        index = (value - self.low) / self.spacing
        return clip(-floor(0.5 - index) if value < 0 else floor(index + 0.5), 0, self.max_code)

    def encode(self, payoff, action, uniform):
        return self.round_to_code(self.clip_payoff(payoff))

    def confirm(self, payoff, action, code):
        pass

    def decode(self, code, action, uniform):
        return self.get_level(code)


class LevelTable(Nearest):
    def encode(self, payoff, action, uniform):
        clipped = self.clip_payoff(payoff)
        levels = self.levels
        thresholds = [0.5 * (levels[index - 1] + levels[index]) for index in range(1, len(levels))]
        return sum(threshold < clipped or threshold == clipped >= 0 for threshold in thresholds)

    def decode(self, code, action, uniform):
        return self.levels[min(code, self.max_code)]


class Stochastic(Nearest):
    def encode(self, payoff, action, uniform):
        index = (self.clip_payoff(payoff) - self.low) / self.spacing
        return min(floor(index + uniform), self.max_code)


class Dither(Stochastic):
    def decode(self, code, action, uniform):
        return self.get_level(code) + (0.5 - uniform) * self.spacing


class ErrorFeedback(Nearest):
    def encode(self, payoff, action, uniform):
        return self.round_to_code(self.clip_payoff(payoff) + self.residual[action])

    def confirm(self, payoff, action, code):
        error = self.clip_payoff(payoff) + self.residual[action] - self.get_level(code)
        self.residual[action] = clip(error, -self.spacing, self.spacing)


class Adaptive(Nearest):
    def __init__(self, config):
        super().__init__(config)
        self.span = span = self.high - self.low
        self.mean = self.low + span / 2
        self.deviation = span / 4
        self.prediction = [0.0 if self.flip else self.mean] * config["actions"]
        self.signed_step = [span / 4 if self.bits == 1 else span / 2] * config["actions"]

    def clamp_step(self, action):
        scale = min(16 * self.deviation / abs(self.signed_step[action]), 1)
        offset = self.prediction[action] if self.flip else self.prediction[action] - self.mean
        return scale, self.mean + scale * offset, scale * self.signed_step[action]

    def encode(self, payoff, action, uniform):
        scale, centre, clamped = self.clamp_step(action)
        normalized = (payoff + scale * self.residual[action] - centre) / abs(clamped)
        return clip(floor((normalized + 1) * (0.5 * self.max_code) + 0.5), 0, self.max_code)

    def confirm(self, payoff, action, code):
        scale, _, clamped = self.clamp_step(action)
        max_residual = max(14 * abs(clamped), self.span)
        error = payoff + scale * self.residual[action] - self.decode(code, action, None)
        self.residual[action] = clip(error, -max_residual, max_residual)

    def decode(self, code, action, uniform):
        _, centre, clamped = self.clamp_step(action)
        step_size = abs(clamped)
        mean, deviation = self.mean, self.deviation
        normalized = code * (2 / self.max_code) - 1
        value = centre + normalized * step_size
        is_slope_overload = normalized * clamped > 0.75 * step_size
        factor = 1.36 if is_slope_overload else 1 - 0.2 / (self.bits * self.bits)
        next_step = clip(step_size * factor, 0.8 * deviation, 1e120)
        self.prediction[action] = centre + 0.15 * normalized * step_size
        next_deviation = deviation + 0.05 * (abs(value - mean) - deviation)
        self.deviation = max(next_deviation, 1e-9 * self.spacing)
        self.mean = mean + 0.05 * (value - mean)
        if self.flip:
            self.prediction[action] = 0.95 * (self.prediction[action] - mean)
            next_step = min(next_step + 0.1 * (0.025 * self.span - next_step), self.span)
            self.mean += (0.0004 + 0.15 * self.flip) * (self.low + 0.5 * self.span - mean)
        self.signed_step[action] = next_step if normalized > 0 else -next_step
        return value


class Predictive(Nearest):
    """`count` is the number of payoffs that a code stands for the mean of."""

    def __init__(self, config):
        super().__init__(config)
        self.span = self.high - self.low
        self.mean = self.low + self.span / 2
        self.deviation = 0.2 * self.span
        self.offset = [0.0] * config["actions"]
        self.signed_step = [self.deviation] * config["actions"]

    def clamp_step(self, action, count):
        scale = min(24 * self.deviation / abs(self.signed_step[action]), 1)
        clamped = scale * self.signed_step[action]
        return scale, clamped, abs(clamped) * self.bits / sqrt(sqrt(count))

    def encode(self, payoff, action, uniform, count=1):
        scale, _, max_error = self.clamp_step(action, count)
        target = payoff + scale * self.residual[action] / count
        normalized = (target - (self.mean + scale * self.offset[action])) / max_error
        return clip(floor((normalized + 1) * (0.5 * self.max_code) + 0.5), 0, self.max_code)

    def confirm(self, payoff, action, code, count=1):
        scale, _, max_error = self.clamp_step(action, count)
        target = payoff + scale * self.residual[action] / count
        error = target - self.decode(code, action, None, count)
        self.residual[action] = clip(error, -10 * max_error, 10 * max_error) * count

    def decode(self, code, action, uniform, count=1):
        scale, clamped, max_error = self.clamp_step(action, count)
        root = sqrt(sqrt(count))
        mean, deviation, span = self.mean, self.deviation, self.span
        normalized = code * (2 / self.max_code) - 1
        error = normalized * max_error
        difference = scale * self.offset[action] + error
        is_slope_overload = normalized * clamped > 0.75 * abs(clamped)
        factor = 1.36 if is_slope_overload else 1 - 0.28 / (self.bits * self.bits)
        next_step = max(abs(clamped) * factor, 0.57 * deviation)
        mean_change = 0.1 * difference
        self.offset[action] = scale * self.offset[action] + min(0.5 * root, 1) * error - mean_change
        self.mean = mean + mean_change
        next_deviation = deviation + 0.03 * (abs(error) * root - deviation)
        self.deviation = clip(next_deviation, 1e-8 * span, 1e12 * span)
        if self.flip:
            self.offset[action] *= 1 - 0.25
            next_step = min(next_step + 0.5 * (0.009 * span - next_step), span)
            self.mean += (0.0004 + 0.15 * self.flip) * (self.low + 0.5 * span - mean)
        self.signed_step[action] = next_step if normalized > 0 else -next_step
        return mean + difference


def average_payoffs(action_count, actions, payoffs):
    """Return a window's (action, mean payoff, round count) for every action."""
    sums = [0.0] * action_count
    for action, payoff in zip(actions, payoffs, strict=True):
        sums[action] += payoff
    counts = [actions.count(action) for action in range(action_count)]
    return [(action, sums[action] / max(count, 1), count) for action, count in enumerate(counts)]


class Lossless(Nearest):
    def encode(self, payoff, action, uniform):
        return to_bits(payoff)

    def decode(self, code, action, uniform):
        [payoff] = struct.unpack(">d", code.to_bytes(8))
        return self.clip_payoff(payoff) if self.flip else clip(payoff, -1e120, 1e120)


QUANTIZERS = {
    "predictive": Predictive,
    "adaptive": Adaptive,
    "error-feedback": ErrorFeedback,
    "dither": Dither,
    "stochastic": Stochastic,
    "nearest": Nearest,
    "none": Lossless,
}
STATEFUL_QUANTIZERS = ("predictive", "adaptive", "error-feedback")


def draw_losses(link, key, round_count):
    loss, burst = link["loss"], link["burst"]
    probability = loss
    for round_index in range(round_count):
        is_lost = draw_uniform(key, round_index) < probability
        yield is_lost
        if burst:
            probability = 1 - 1 / burst if is_lost else loss / (1 - loss) / burst


def run_replica(config, replica, actions, payoffs):
    """Return, by round, the codes that are sent, and the decoded payoffs or None."""
    code_key, loss_key, flip_key = (
        derive_stream_key(config["seed"], purpose, config["player"], replica)
        for purpose in (CODE, LOSS, FLIP)
    )
    link, bits = config["link"], config["code"]["bits"]
    quantizer = LevelTable if config["code"]["levels"] else QUANTIZERS[config["code"]["quantizer"]]
    confirmed_encoder, decoder = quantizer(config), quantizer(config)
    codes, decoded = [], []
    for round_index, is_lost in enumerate(draw_losses(link, loss_key, config["rounds"])):
        if round_index % config["batch"] == 0:
            encoder = deepcopy(confirmed_encoder)
        codes.append([])
        decoded.append(None if is_lost else [])
        for entry, payoff in enumerate(payoffs[round_index]):
            position = round_index * len(payoffs[round_index]) + entry
            action = actions[round_index] if config["feedback"] == "bandit" else entry
            uniform = draw_uniform(code_key, position)
            code = encoder.encode(payoff, action, uniform)
            codes[-1].append(code)
            encoder.confirm(payoff, action, code)
            if not is_lost:
                confirmed_encoder.confirm(payoff, action, code)
                for bit in range(bits):
                    if draw_uniform(flip_key, position * bits + bit) < link["flip"]:
                        code ^= 1 << bit
                decoded[-1].append(decoder.decode(code, action, uniform))
    return codes, decoded


def run_frames(config, actions, payoffs):
    """Return a run's uplink and downlink frames, and the payoffs that the agent decodes."""
    replicas = range(config["replicas"])
    batch_size = config["batch"]
    runs = [
        run_replica(config, replica, actions[replica], payoffs[replica]) for replica in replicas
    ]
    codes, decoded = zip(*runs, strict=True)
    is_stateful = config["code"]["quantizer"] in STATEFUL_QUANTIZERS
    action_bits = max(1, (config["actions"] - 1).bit_length())
    uplink, downlink = [], []
    for start_round in range(0, config["rounds"], batch_size):
        rounds = slice(start_round, start_round + batch_size)
        numbers = []
        if config["reports_strategy"]:
            numbers += [(to_bits(1 / config["actions"]), 64)] * config["actions"] * len(replicas)
        if config["link"]["loss"] > 0 and is_stateful:
            numbers += [
                (round_index >= 0 and decoded[replica][round_index] is not None, 1)
                for replica in replicas
                for round_index in range(start_round - batch_size, start_round)
            ]
        numbers += [
            (action, action_bits) for replica in replicas for action in actions[replica][rounds]
        ]
        uplink.append(pack_frame(numbers))
        frame_codes = [
            (code, config["code"]["bits"])
            for replica in replicas
            for round_codes in codes[replica][rounds]
            for code in round_codes
        ]
        downlink.append(pack_frame(frame_codes))
    return {"up": uplink, "down": downlink, "decoded": list(decoded)}
