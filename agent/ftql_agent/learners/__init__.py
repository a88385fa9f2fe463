"""Learners: one module each, listed in `registry`."""
