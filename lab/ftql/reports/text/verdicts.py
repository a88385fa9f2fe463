"""The display text of each verdict. docs/results.md defines the verdicts."""

VERDICT_LABELS: dict[str, str] = {
    "equilibrium": "settled on a Nash equilibrium",
    "frequencies": "settled in frequencies only",
    "cycling": "cycling",
    "frozen": "frozen by rounding, off equilibrium",
    "resting": "at rest, off equilibrium",
    "unsettled": "not settled",
}
