"""Translate Python functions to LLVM IR with numba.

numba only infers types and lowers. Its own optimization and code generation, which it would repeat
for every helper, are skipped: `linker` does both once for the whole kernel.
"""

import inspect
from collections.abc import Iterator
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from ftql_compiler._numba.access import StateType
from ftql_compiler._numba.fingerprint import compute_fingerprint
from ftql_compiler.errors import KernelError
from ftql_compiler.fields import Field

# C entry points for functions in numba's calling convention, whose first two arguments receive the
# result and the exception. A result of None is stored as 0.
# A frame usually has one round. In a copy for that case, LLVM removes the loops over rounds.
_KERNEL_ENTRY = """
declare i32 @"{body}"(ptr, ptr, ptr, i64, i64)
define i64 @{symbol}(ptr %state, i64 %start_round, i64 %round_count) alwaysinline {{
  %result = alloca i64
  %exception = alloca ptr
  %is_one_round = icmp eq i64 %round_count, 1
  br i1 %is_one_round, label %one_round, label %many_rounds
one_round:
  call i32 @"{body}"(ptr %result, ptr %exception, ptr %state, i64 %start_round, i64 1)
  br label %exit
many_rounds:
  call i32 @"{body}"(ptr %result, ptr %exception, ptr %state, i64 %start_round, i64 %round_count)
  br label %exit
exit:
  %status = load i64, ptr %result
  ret i64 %status
}}"""
_NATIVE_PARAMETERS = "ptr %ints, ptr %floats, ptr %source, ptr %output, ptr %scratch, i64 %lanes"
_NATIVE_ENTRY = """
declare i32 @"{body}"(ptr, ptr, {parameters})
define i64 @{symbol}({parameters}) alwaysinline {{
  %result = alloca i64
  %exception = alloca ptr
  call i32 @"{body}"(ptr %result, ptr %exception, {parameters})
  %status = load i64, ptr %result
  ret i64 %status
}}"""


def translate_kernel(
    kernel: Any, fields: tuple[Field, ...], lane_count: int, symbol: str
) -> list[str]:
    """Return the IR modules that define `symbol` as `kernel`, for a state with `fields`."""
    argument_types = (StateType(fields, lane_count), types.int64, types.int64)
    body, sources = _translate_function(kernel, argument_types)
    return [_KERNEL_ENTRY.format(body=body, symbol=symbol), *sources]


def translate_native_function(function: Any, symbol: str) -> list[str]:
    """Return the IR modules that define `symbol` as the body of a `NativeFunction`."""
    float_pointers = [types.CPointer(types.float64)] * 4
    argument_types = (types.CPointer(types.int64), *float_pointers, types.int64)
    body, sources = _translate_function(function, argument_types)
    return [_NATIVE_ENTRY.format(body=body, symbol=symbol, parameters=_NATIVE_PARAMETERS), *sources]


# numba's default pipeline, without the passes for arrays, inner functions and reference counts.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.DeadBranchPrune,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _KernelCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = PassManager("kernel")
        for compiler_pass in _PASSES:
            manager.add_pass(compiler_pass)
        manager.finalize()
        return [manager]


class _SourceLibrary:
    """Stands in for numba's CodeLibrary, and collects unoptimized IR modules."""

    recorded_timings = None

    def __init__(self) -> None:
        self._reload_init: set[Any] = set()
        self._sources: list[str] = []
        self._dependencies: dict[Any, None] = {}  # an ordered set

    def create_ir_module(self, name: str) -> Any:
        return cpu_target.target_context.create_module(name)

    def add_ir_module(self, module: Any) -> None:
        self._sources.append(str(module))

    def add_linking_library(self, library: Any) -> None:
        self._dependencies[library] = None

    def iter_sources(self) -> Iterator[str]:
        """Yield the modules of this library and of its dependencies, possibly more than once."""
        yield from self._sources
        for library in self._dependencies:
            if isinstance(library, _SourceLibrary):
                yield from library.iter_sources()
            else:  # a builtin that numba implements in Python
                yield library.get_llvm_str()


@cache
def _lower_function(function: Any, argument_types: tuple[Any, ...]) -> Any:
    """Return numba's CompileResult for `function`, with a `_SourceLibrary`."""
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model = "numpy"  # division by zero follows IEEE 754
    flags.nrt = False  # no allocation
    flags.forceinline = vars(function).get("is_inlined", True)
    return compiler.compile_extra(
        cpu_target.typing_context,
        cpu_target.target_context,
        function,
        argument_types,
        return_type=None,
        flags=flags,
        locals={},
        library=_SourceLibrary(),
        pipeline_class=_KernelCompiler,
    )


@cache
def _register_helper(helper: Any) -> None:
    """Let numba compile calls of `helper`, which is lowered once for each tuple of types."""
    python_signature = inspect.signature(helper)

    class HelperTemplate(AbstractTemplate):  # type: ignore[misc]
        key = helper

        def generic(self, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            bound = python_signature.bind(*positional, **keywords)
            bound.apply_defaults()
            argument_types = tuple(
                types.unliteral(
                    value
                    if isinstance(value, types.Type)
                    else self.context.resolve_value_type(value)
                )
                for value in bound.arguments.values()
            )
            return _lower_function(helper, argument_types).signature.replace(pysig=python_signature)

    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = _lower_function(helper, signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    infer_global(helper, types.Function(HelperTemplate))
    lower_builtin(helper, types.VarArg(types.Any))(lower_call)


def _translate_function(function: Any, argument_types: tuple[Any, ...]) -> tuple[str, list[str]]:
    """Return the function's symbol, and the IR modules of the function and its helpers."""
    with global_compiler_lock:
        for helper in compute_fingerprint(function).helpers:
            if "is_inlined" in vars(helper):
                _register_helper(helper)
        try:
            result = _lower_function(function, argument_types)
        except NumbaError as error:
            raise KernelError(f"cannot compile {function.__qualname__}: {error}") from error
        sources = list(dict.fromkeys(result.library.iter_sources()))
    return_type = types.unliteral(result.signature.return_type)
    if return_type not in (types.none, types.int64):
        raise KernelError(f"{function.__qualname__} returns {return_type}, expected None or int")
    return result.fndesc.llvm_func_name, sources
