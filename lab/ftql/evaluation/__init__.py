"""Results of a run: their data, equilibrium measures and verdicts."""
