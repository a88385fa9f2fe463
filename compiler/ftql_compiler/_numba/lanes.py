"""numba's type for lanes, and the machine code of the operators and primitives on them.

Importing this module extends numba's global registries, for `LanesType` operands only.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from ftql_compiler import primitives

type Emitter = Callable[..., Any]  # emit(builder, operand_type, *operands)

FLOAT = "f64"
WORD = "i64"
MASK = "i1"
_GENERIC = "generic"  # in a signature: the element of the lanes operands, by default FLOAT
_BOOLEAN = "boolean"  # in a signature: one truth value for the whole block
_INTEGER = "integer"  # in a signature: one integer for the whole block
_BLOCK_TYPES = {_BOOLEAN: types.boolean, _INTEGER: types.int64}
LLVM_ELEMENTS = {FLOAT: ir.DoubleType(), WORD: ir.IntType(64), MASK: ir.IntType(1)}
_SCALAR_TYPES = {FLOAT: types.float64, WORD: types.uint64, MASK: types.boolean}


class LanesType(types.Type):  # type: ignore[misc]
    """`lane_count` numbers of one element type. A scalar is broadcast where lanes are expected."""

    def __init__(self, element: str, lane_count: int) -> None:
        self.element = element
        self.lane_count = lane_count
        super().__init__(f"{element}x{lane_count}")

    @property
    def llvm_type(self) -> Any:
        element = LLVM_ELEMENTS[self.element]
        return element if self.lane_count == 1 else ir.VectorType(element, self.lane_count)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        if isinstance(other, LanesType):
            is_scalar = other.element == self.element and other.lane_count == 1
        else:
            is_scalar = isinstance(other, types.Number | types.Boolean)
        return Conversion.safe if is_scalar else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, lanes.llvm_type)


def _broadcast_lanes(context: Any, builder: Any, source: Any, target: LanesType, value: Any) -> Any:
    if not isinstance(source, LanesType):
        value = context.cast(builder, value, source, _SCALAR_TYPES[target.element])
    if target.lane_count == 1:
        return value
    index_type = ir.IntType(32)
    vector = builder.insert_element(target.llvm_type(None), value, index_type(0))
    return builder.shuffle_vector(
        vector, vector, ir.VectorType(index_type, target.lane_count)(None)
    )


def _define_operation(
    function: Any, parameters: tuple[str, ...], result: str, emit: Emitter
) -> None:
    """Compile calls of `function` with `emit`. `parameters` and `result` name element types."""
    is_primitive = getattr(function, "__module__", "") == primitives.__name__

    def infer_signature(*operands: Any) -> Any:
        lanes = [operand for operand in operands if isinstance(operand, LanesType)]
        if not lanes and not is_primitive:
            return None
        lane_count = max((operand.lane_count for operand in lanes), default=1)
        generic_elements = (
            operand.element
            for operand, parameter in zip(operands, parameters, strict=True)
            if parameter == _GENERIC and isinstance(operand, LanesType)
        )
        generic_element = next(generic_elements, FLOAT)
        result_type, *parameter_types = [
            LanesType(generic_element if element == _GENERIC else element, lane_count)
            for element in (result, *parameters)
        ]
        return _BLOCK_TYPES.get(result, result_type)(*parameter_types)

    def lower_call(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return emit(builder, signature.args[-1], *operands)

    typers_by_arity = {  # numba reads the arity from the typer's own signature
        1: lambda first: infer_signature(first),
        2: lambda first, second: infer_signature(first, second),
        3: lambda first, second, third: infer_signature(first, second, third),
    }
    type_callable(function)(lambda context: typers_by_arity[len(parameters)])
    lower_builtin(function, *[LanesType] * len(parameters))(lower_call)


def _build_instruction_emitter(
    float_instruction: str | None, word_instruction: str | None
) -> Emitter:
    def emit(builder: Any, lanes: LanesType, left: Any, right: Any) -> Any:
        instruction = float_instruction if lanes.element == FLOAT else word_instruction
        if instruction is None:
            raise TypingError(f"{float_instruction or word_instruction} is not defined for {lanes}")
        return getattr(builder, instruction)(left, right)

    return emit


def _build_comparison_emitter(symbol: str) -> Emitter:
    def emit(builder: Any, lanes: LanesType, left: Any, right: Any) -> Any:
        compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return compare(symbol, left, right)

    return emit


def _build_intrinsic_emitter(name: str) -> Emitter:
    def emit(builder: Any, lanes: LanesType, *operands: Any) -> Any:
        suffix = FLOAT if lanes.lane_count == 1 else f"v{lanes.lane_count}{FLOAT}"
        prototype = ir.FunctionType(lanes.llvm_type, [lanes.llvm_type] * len(operands))
        function = cgutils.get_or_insert_function(
            builder.module, prototype, f"llvm.{name}.{suffix}"
        )
        return builder.call(function, operands)

    return emit


def _build_bitcast_emitter(element: str) -> Emitter:
    def emit(builder: Any, lanes: LanesType, value: Any) -> Any:
        return builder.bitcast(value, LanesType(element, lanes.lane_count).llvm_type)

    return emit


def _emit_any_lane(builder: Any, lanes: LanesType, mask: Any) -> Any:
    bits_type = ir.IntType(lanes.lane_count)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits_type), bits_type(0))


def _emit_to_integer(builder: Any, lanes: LanesType, value: Any) -> Any:
    if lanes.lane_count > 1:
        value = builder.extract_element(value, ir.IntType(32)(0))
    return builder.fptosi(value, LLVM_ELEMENTS[WORD])


def _emit_select(builder: Any, lanes: LanesType, *operands: Any) -> Any:
    return builder.select(*operands)


def _lower_unlikely(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    flag_type = LLVM_ELEMENTS[MASK]
    prototype = ir.FunctionType(flag_type, [flag_type, flag_type])
    expect = cgutils.get_or_insert_function(builder.module, prototype, "llvm.expect.i1")
    return builder.call(expect, [operands[0], flag_type(0)])


# Returns its operand, which the optimizer then cannot combine with other instructions.
emit_arithmetic_fence = _build_intrinsic_emitter("arithmetic.fence")

_INSTRUCTIONS = {  # by operator: LLVM's instruction for floats, and for words and masks
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", None),
    "and": (None, "and_"),
    "or": (None, "or_"),
    "xor": (None, "xor"),
    "lshift": (None, "shl"),
    "rshift": (None, "lshr"),
}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


def _register_operations() -> None:
    for source_type in (types.Number, types.Boolean, LanesType):
        lower_cast(source_type, LanesType)(_broadcast_lanes)
    for name, instructions in _INSTRUCTIONS.items():
        emit = _build_instruction_emitter(*instructions)
        for method in (f"__{name}__", f"__i{name}__"):
            _define_operation(getattr(operator, method), (_GENERIC, _GENERIC), _GENERIC, emit)
    for name, symbol in _COMPARISONS.items():
        emit = _build_comparison_emitter(symbol)
        _define_operation(getattr(operator, name), (FLOAT, FLOAT), MASK, emit)
    _define_operation(operator.neg, (FLOAT,), FLOAT, lambda builder, _, value: builder.fneg(value))
    _define_operation(abs, (FLOAT,), FLOAT, _build_intrinsic_emitter("fabs"))
    _define_operation(primitives.floor, (FLOAT,), FLOAT, _build_intrinsic_emitter("floor"))
    _define_operation(primitives.sqrt, (FLOAT,), FLOAT, _build_intrinsic_emitter("sqrt"))
    _define_operation(primitives.fma, (FLOAT, FLOAT, FLOAT), FLOAT, _build_intrinsic_emitter("fma"))
    _define_operation(primitives.where, (MASK, _GENERIC, _GENERIC), _GENERIC, _emit_select)
    _define_operation(primitives.any_lane, (MASK,), _BOOLEAN, _emit_any_lane)
    _define_operation(primitives.to_integer, (FLOAT,), _INTEGER, _emit_to_integer)
    _define_operation(primitives.as_word, (WORD,), WORD, lambda builder, _, value: value)
    _define_operation(primitives.to_bits, (FLOAT,), WORD, _build_bitcast_emitter(WORD))
    _define_operation(primitives.from_bits, (WORD,), FLOAT, _build_bitcast_emitter(FLOAT))
    unlikely_signature = types.boolean(types.boolean)
    type_callable(primitives.unlikely)(lambda context: lambda condition: unlikely_signature)
    lower_builtin(primitives.unlikely, types.Boolean)(_lower_unlikely)


_register_operations()
