"""The coordinator: it computes payoffs, encodes and journals them, and serves the agents."""
