"""Learners, and the agent that runs one on feedback codes alone."""
