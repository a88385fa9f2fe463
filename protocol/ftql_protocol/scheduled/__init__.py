"""Scheduled play: the rounds in which each player is active, and the frames that result."""
