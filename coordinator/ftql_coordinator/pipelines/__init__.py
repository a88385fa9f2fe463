"""Feedback pipelines: from all actions to all codes, with no I/O and no clock."""
