"""Loop fusion and player packing on a linear recurrence with a known solution."""

import numpy as np
import pytest

from ftql_compiler.mode import interpret_kernels
from ftql_compiler.optimizer import PipelineStage, PlayerPacker, fuse_steps, is_fusion_enabled
from ftql_compiler.primitives import Lanes
from ftql_compiler.program import Program, bind_kernel, interleave_steps
from ftql_compiler.state import ConstantIntArray, Layout, MutableInt, Rows, State


class RecurrenceState(State):
    value: Lanes
    factor: float
    completed_rounds: MutableInt
    offsets: ConstantIntArray
    inputs: Rows
    outputs: Rows


def advance_recurrence(state, start_round, round_count):
    for _ in range(round_count):
        state.value = state.factor * state.value + state.inputs[state.offsets[0]]
        state.completed_rounds += 1
    state.outputs[0] = state.value
    return 1 if start_round >= 100 else 0


def make_state(inputs, outputs, factor=2.0):
    return RecurrenceState(
        inputs.layout, factor=factor, offsets=np.array([0]), inputs=inputs, outputs=outputs
    )


def test_fused_loop_writes_back_fields_and_rows():
    layout = Layout(3, 1)
    rows = layout.allocate_rows(2)
    rows.write([[1, 0], [2, 0], [3, 0]])
    state = make_state(rows.slice(0, 1), rows.slice(1, 1))
    first_rows = Layout().allocate_rows(2, [5, 0])
    first_block_state = make_state(first_rows.slice(0, 1), first_rows.slice(1, 1), factor=1.0)
    steps = [bind_kernel(advance_recurrence, item) for item in (state, first_block_state)]
    program = Program([fuse_steps(steps, batch_size=3)], batch_size=100)
    program.run(0, 4)
    program.run(4, 6)
    assert rows.read()[:, 1].tolist() == [1023, 2046, 3069]  # input × (2^10 − 1)
    assert state.read("completed_rounds").tolist() == [10] * 3
    assert first_rows.read().tolist() == [[5, 50]]


def test_fused_loop_reports_failure():
    rows = Layout().allocate_rows(1)
    step = bind_kernel(advance_recurrence, make_state(rows, rows), lambda: LookupError("late"))
    with pytest.raises(LookupError, match="late"):
        Program([fuse_steps([step], 1)], 200).run(0, 200)


def test_packer_groups_players_of_equal_shape():
    inputs = Layout().allocate_rows(4, [1, 2, 3, 4])
    outputs = Layout().allocate_rows(4)
    states = [
        make_state(inputs.slice(player, 1), outputs.slice(player, 1), factor)
        for player, factor in enumerate([2.0, 2.0, 3.0, 2.0])
    ]
    players = [
        [PipelineStage([bind_kernel(advance_recurrence, state)], [state.inputs], [state.outputs])]
        for state in states
    ]
    packer = PlayerPacker(players, lane_count=8)
    assert len(packer.stages) == 2
    Program(interleave_steps(stages[0] for stages in packer.stages), 1).run(0, 3)
    packer.restore()
    expected = [1 * 7, 2 * 7, 3 * 13, 4 * 7]  # input × (1 + factor + factor²)
    assert outputs.read()[0].tolist() == expected
    assert [state.read("value")[0] for state in states] == expected
    assert [state.read("completed_rounds")[0] for state in states] == [3] * 4


def test_fusion_switch(monkeypatch):
    monkeypatch.setenv("FTQL_DISABLE_FUSION", "0")
    assert is_fusion_enabled()
    with interpret_kernels():
        assert not is_fusion_enabled()
    monkeypatch.setenv("FTQL_DISABLE_FUSION", "1")
    assert not is_fusion_enabled()
