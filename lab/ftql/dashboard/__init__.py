"""The live page and the Prometheus metrics of a run in progress. See docs/dashboard.md."""
