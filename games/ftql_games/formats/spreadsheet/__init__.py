"""Spreadsheets: `delimited` or `workbook` builds a `Grid`, which `reader` converts to a game."""
