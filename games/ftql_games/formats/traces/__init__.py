"""Readers of measured channel traces: spreadsheets, loggers' CSV, and k7."""
