"""Sources of payoffs for the feedback pipeline."""
