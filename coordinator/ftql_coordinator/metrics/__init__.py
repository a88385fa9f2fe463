"""Collectors that measure play as frames pass through the feedback pipeline."""
