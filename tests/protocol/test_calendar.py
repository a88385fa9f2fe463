"""Active rounds and frames, against a plain transcription of their definition."""

from contextlib import nullcontext

import msgspec
import numpy as np
import pytest

from ftql_compiler.mode import interpret_kernels
from ftql_compiler.program import Program, bind_callback
from ftql_compiler.state import Layout
from ftql_compiler.step_groups import bind_step_groups, read_requests
from ftql_protocol.config import TimingConfig
from ftql_protocol.scheduled.activity import count_active_rounds, select_layout
from ftql_protocol.scheduled.calendar import Calendar
from ftql_protocol.scheduled.variable_packing import VariableSection, build_variable_step
from helpers.codec_harness import make_wire_config, parse_wire_config

WORD_MASK = 2**64 - 1
GOLDEN_GAMMA = 0x9E3779B97F4A7C15
ACTIVITY_PURPOSE = 8


@pytest.fixture(params=[nullcontext, interpret_kernels], ids=["compiled", "interpreted"])
def backend(request):
    with request.param():
        yield


def make_config(timing, **overrides):
    return parse_wire_config(make_wire_config("nearest", **overrides) | {"timing": timing})


def mix_word(value):
    value &= WORD_MASK
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & WORD_MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & WORD_MASK
    return value ^ value >> 31


def list_active_rounds(config, replica):
    key = 0
    for component in (config.seed, ACTIVITY_PURPOSE, config.player, replica):
        key = mix_word(key + component + GOLDEN_GAMMA)
    powers = [1 - config.activity]
    for _ in range(30):
        powers.append(powers[-1] * powers[-1])
    active_rounds = []
    candidate = position = 0
    while True:
        threshold = 1 - (mix_word(key + position * GOLDEN_GAMMA) >> 12) / 2**52
        position += 1
        survival = 1.0
        for bit in reversed(range(31)):
            if survival * powers[bit] >= threshold:
                survival *= powers[bit]
                candidate += 2**bit
        if candidate >= config.round_count:
            return active_rounds
        absence_ends = [end for start, end in config.absences if start <= candidate < end]
        if not absence_ends:
            active_rounds.append(candidate)
        candidate = absence_ends[0] if absence_ends else candidate + 1


def test_frames_partition_the_active_rounds(backend):
    timings = [
        {"activity": 0.3},
        {"activity": 0.05, "absences": [[0, 20], [90, 150]]},
        {"absences": [[10, 30], [195, 10**9]]},
        {"activity": 0.0},
        {},
    ]
    configs = [
        make_config(timing, player=player, rounds=200, replicas=3, batch=4)
        for player, timing in enumerate(timings)
    ]
    calendar = Calendar(configs, select_layout(configs))
    starts = {(player, replica): [] for player in range(5) for replica in range(3)}
    ends = {key: [] for key in starts}

    def bind_recorder(frames, player):
        def record_frame(block, start_round, round_count):
            frames[player, block].append((current_round, start_round, round_count))

        return [bind_callback(record_frame, calendar.layout)]

    steps = [
        bind_step_groups([bind_recorder(frames, player) for player in range(5)], requests)
        for frames, requests in [(starts, calendar.starting_frames), (ends, calendar.ending_frames)]
    ]
    program = Program([calendar.step, *steps], 1)
    while (current_round := calendar.get_next_round()) < 200:
        program.run(current_round, 1)

    counts = count_active_rounds(configs)
    for player, replica in starts:
        rounds = list_active_rounds(configs[player], replica)
        frames = [(start, rounds[start : start + 4]) for start in range(0, len(rounds), 4)]
        assert counts[player, replica] == len(rounds)
        assert starts[player, replica] == [(part[0], start, len(part)) for start, part in frames]
        assert ends[player, replica] == [(part[-1], start, len(part)) for start, part in frames]


@pytest.mark.parametrize("activity", [0.001, 0.1, 0.9])
def test_active_round_counts_are_binomial(activity):
    counts = count_active_rounds([make_config({"activity": activity}, rounds=5000, replicas=400)])
    variance = 5000 * activity * (1 - activity)
    assert counts.mean() == pytest.approx(5000 * activity, abs=4 * (variance / 400) ** 0.5)
    assert counts.var() == pytest.approx(variance, rel=0.3)


def test_an_absent_player_is_not_listed():
    configs = [make_config({"absences": [[1, 3]]}, rounds=4, replicas=20)]
    calendar = Calendar(configs, select_layout(configs))
    program = Program([calendar.step], 1)
    entries = []
    for round_index in range(4):
        program.run(round_index, 1)
        entries.append(read_requests(calendar.active_players, 1).tolist())
    assert entries == [[[0, 0, 0]], [], [], [[0, 1, 0]]]


def test_timing_is_on_the_wire_only_if_it_is_used():
    config = parse_wire_config(make_wire_config("nearest"))
    assert "timing" not in msgspec.to_builtins(config)
    assert not config.is_scheduled
    config = msgspec.structs.replace(config, timing=TimingConfig(activity=0.5))
    assert msgspec.to_builtins(config)["timing"] == {"activity": 0.5}
    assert config.is_scheduled


@pytest.mark.parametrize("absences", [[[5, 5]], [[0, 10], [5, 20]], [[10, 20], [0, 5]]])
def test_absences_must_be_ordered(absences):
    with pytest.raises(msgspec.ValidationError, match="absences"):
        make_config({"absences": absences})


def test_variable_packing_writes_only_the_bits_that_are_sent(backend):
    layout = Layout.from_replica_count(4)
    codes = layout.allocate_rows(2)
    codes.write([[5, 1], [3, 3], [7, 200], [1, 1]])
    widths = layout.allocate_rows(2)
    widths.write([[3, 1], [2, 2], [0, 8], [1, 1]])
    section = VariableSection(codes, 0, 1, widths=widths, round_counts=np.array([2, 0, 2, 1]))
    buffer = np.zeros(2, np.uint8)
    cursor = np.zeros(1, np.int64)
    for mode in ("measure", "pack", "unpack"):
        cursor[0] = 0
        if mode == "unpack":
            codes.write(9)
        Program([build_variable_step(mode, section, buffer, cursor)], 1).run(0, 1)
        assert cursor[0] == 13
    assert int.from_bytes(buffer, "little") == 0b1_11001000_1_101
    assert codes.read().tolist() == [[5, 1], [9, 9], [0, 200], [1, 9]]
