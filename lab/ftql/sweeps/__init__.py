"""Parameter sweeps: a grid of experiments, run in worker processes or on a Dask cluster."""
