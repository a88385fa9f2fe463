"""Runs kernels, compiled by numba or interpreted, with the same bits. Private to ftql."""
