"""The compiling backend: every import of numba and llvmlite."""
