"""Matplotlib charts of runs, sweeps and plans."""
