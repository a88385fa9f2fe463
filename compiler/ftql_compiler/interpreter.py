"""Run kernels as plain Python, one replica at a time, with the same bits as compiled code.

A kernel receives a view of one block of its state. The view reads and writes the same memory as
the compiled kernel would, and also checks every index.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ftql_compiler.errors import KernelError
from ftql_compiler.fields import (
    Field,
    FieldKind,
    Storage,
    format_constant_store_error,
    get_field_layout,
)
from ftql_compiler.primitives import as_word
from ftql_compiler.state import Rows, State
from ftql_compiler.steps import Step
from ftql_compiler.views import view_memory


class _BlockView:
    """One block of a state. Constant fields are attributes; a subclass adds the mutable ones."""

    _fields: dict[str, Field]

    def __init__(self, state: State, block: int) -> None:
        attributes = vars(self)
        attributes["_slots"] = {}
        for field, value in state.iter_fields():
            if field.kind.is_mutable:
                attributes["_slots"][field.name] = state.get_slots(field.name)[block]
            else:
                attributes[field.name] = _view_constant(state, block, field, value)

    def __setattr__(self, name: str, value: Any) -> None:
        field = self._fields[name]
        if not field.kind.is_mutable:
            raise KernelError(format_constant_store_error(field))
        vars(self)["_slots"][name][0] = as_word(value) if field.kind is FieldKind.WORDS else value


def _view_constant(state: State, block: int, field: Field, value: Any) -> Any:
    kind = field.kind
    if kind.storage is Storage.SCALAR:
        scalar = state.get_slots(field.name)[block, 0]
        return scalar if kind is FieldKind.FLOAT else int(scalar)
    if kind.storage is Storage.FUNCTION:
        return value.interpret if value else None
    if isinstance(value, Rows):
        return view_memory(value.array[block], kind.element)
    is_set = isinstance(value, np.ndarray)
    if is_set and kind is FieldKind.BLOCK_INT_ARRAY:
        value = value[block]
    return view_memory(value if is_set else np.empty(0), kind.element)


def _build_property(field: Field) -> property:
    name = field.name
    if field.kind is FieldKind.MUTABLE_INT:
        return property(lambda view: view._slots[name].item())
    return property(lambda view: view._slots[name][0])


@cache
def _build_view_class(state_class: Any) -> type[_BlockView]:
    fields, _ = get_field_layout(state_class, 1)
    properties = {
        name: _build_property(field) for name, field in fields.items() if field.kind.is_mutable
    }
    return type(state_class.__name__, (_BlockView,), {"_fields": fields, **properties})


def _get_block_view(state: State, block: int) -> _BlockView:
    view: _BlockView | None = state.interpreter_views.get(block)
    if view is None:
        if state.layout.lane_count != 1:
            raise KernelError(
                f"the interpreter needs lane_count=1, but {type(state).__name__} has {state.layout}"
            )
        view = state.interpreter_views[block] = _build_view_class(state.state_class)(state, block)
    return view


def _run_block(step: Step, block: int, start_round: int, round_count: int) -> Any:
    if step.callback is not None:
        return step.callback(block, start_round, round_count)
    with np.errstate(all="ignore"):
        return step.kernel(_get_block_view(step.state, block), start_round, round_count)


def run_block_steps(steps: Sequence[Step], block: int, start_round: int, round_count: int) -> None:
    """Run one block of `steps` for one frame, and raise the error of a step that fails."""
    for step in steps:
        is_enabled = block < len(step.arguments) and _is_enabled(step)
        if is_enabled and _run_block(step, block, start_round, round_count) and step.get_error:
            raise step.get_error()


def _is_enabled(step: Step) -> bool:
    return step.enable_flag is None or bool(step.enable_flag.flat[0])


def run_steps(steps: Sequence[Step], batch_size: int, start_round: int, round_count: int) -> int:
    """Run `steps` as `Program.run` describes. Return 0, or 1 + the index of a step that failed."""
    end_round = int(start_round + round_count)
    frame_starts = range(start_round, end_round, batch_size) if round_count else [end_round]
    for frame_start in frame_starts:
        frame_rounds = min(int(batch_size), end_round - frame_start)
        for step_number, step in enumerate(steps, start=1):
            for block in range(len(step.arguments)):
                if not _is_enabled(step):
                    continue
                if _run_block(step, block, frame_start, frame_rounds) and step.get_error:
                    return step_number
    return 0
