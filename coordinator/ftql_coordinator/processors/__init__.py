"""Processors run a feedback pipeline on packed frames, and journal and replay those frames."""
