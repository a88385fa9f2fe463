"""Output directories and the files in them. docs/formats.md describes the formats."""
