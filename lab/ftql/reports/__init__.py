"""Terminal summaries, charts and HTML pages of results. See docs/reports.md."""
