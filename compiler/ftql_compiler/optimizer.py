"""Optimizations for long simulations: player packing and loop fusion. Neither changes a result."""

from collections.abc import Sequence

from ftql_compiler.mode import is_environment_flag_set, is_interpreting
from ftql_compiler.player_packing import PipelineStage, PlayerPacker
from ftql_compiler.steps import Step
lazy from ftql_compiler._numba import fusion, linker

__all__ = ["PipelineStage", "PlayerPacker", "fuse_steps", "has_wide_registers", "is_fusion_enabled"]


def is_fusion_enabled() -> bool:
    """Whether a caller may pack players and fuse steps. FTQL_DISABLE_FUSION=1 turns both off."""
    return not is_environment_flag_set("FTQL_DISABLE_FUSION") and not is_interpreting()


def has_wide_registers() -> bool:
    """Whether kernels are compiled for 512-bit SIMD registers."""
    return not is_interpreting() and "+avx512f" in linker.get_target().features


def fuse_steps(steps: Sequence[Step], batch_size: int) -> Step:
    """One step that runs any number of rounds through `steps`, in frames of `batch_size` rounds.

    Call this only if `is_fusion_enabled()`. The steps must be kernels without enable flags, and
    those that can fail must share one `get_error`.
    """
    return fusion.fuse_steps(steps, batch_size)
