"""From LLVM IR to machine code in this process. This module needs llvmlite but not numba."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding as llvm

# These passes save registers by making each chain of dependent instructions contiguous. A fused
# loop interleaves the players' chains so that the processor overlaps them: up to 13% faster.
_REORDERING_OPTION_DEFAULTS = {"enable-misched": True, "disable-machine-sink": False}


class Target(NamedTuple):
    """The processor that code is compiled for."""

    triple: str
    cpu_name: str
    features: str


@cache
def get_target() -> Target:
    """The host, unless NUMBA_CPU_NAME or NUMBA_CPU_FEATURES overrides it as it does for numba."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu_name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = "" if cpu_name == "generic" else llvm.get_host_cpu_features().flatten()
    return Target(
        llvm.get_process_triple(), cpu_name, os.environ.get("NUMBA_CPU_FEATURES", features)
    )


@cache
def _get_target_machine() -> Any:
    triple, cpu_name, features = get_target()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu_name, features, reloc="pic", codemodel="small")


def optimize_modules(sources: Sequence[str], symbol: str, is_fused_loop: bool) -> Any:
    """Link the IR modules in `sources` into one that exports only `symbol`, and optimize it."""
    machine = _get_target_machine()
    context = llvm.create_context()
    module, *dependencies = [llvm.parse_assembly(source, context) for source in sources]
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    for dependency in dependencies:
        module.link_in(dependency)
    for definition in (*module.functions, *module.global_variables):
        if definition.name != symbol and not definition.is_declaration:
            definition.linkage = "internal"
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = not is_fused_loop  # its kernels are vectorized already
    tuning.slp_vectorization = is_fused_loop
    pass_builder = llvm.create_pass_builder(machine, tuning)
    pass_builder.getModulePassManager().run(module, pass_builder)
    return module


@contextmanager
def _preserve_instruction_order() -> Iterator[None]:
    try:
        for option, default in _REORDERING_OPTION_DEFAULTS.items():
            llvm.set_option("ftql", f"--{option}={not default}")
        yield
    finally:  # LLVM's options are process-wide
        for option, default in _REORDERING_OPTION_DEFAULTS.items():
            llvm.set_option("ftql", f"--{option}={default}")


def emit_object_code(module: Any, is_fused_loop: bool) -> bytes:
    """Generate an object file from an optimized module."""
    with _preserve_instruction_order() if is_fused_loop else nullcontext():
        return bytes(_get_target_machine().emit_object(module))


@cache
def _get_jit() -> Any:
    get_target()
    return llvm.create_lljit_compiler(use_jit_link=True)


@cache  # the machine code lives as long as the library
def load_library(object_code: bytes, symbol: str) -> Any:
    """Load an object file. `library[symbol]` is the address of its function."""
    builder = llvm.JITLibraryBuilder().add_object_img(object_code).add_current_process()
    return builder.export_symbol(symbol).link(_get_jit(), symbol)
