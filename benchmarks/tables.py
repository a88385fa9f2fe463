"""Markdown tables of measurements, with their targets."""

from collections.abc import Iterable, Sequence


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown heading and table. Each row appears as soon as `rows` yields it."""
    print(f"\n## {title}\n")
    for cells in (header, ["---"] * len(header)):
        print(f"| {' | '.join(cells)} |")
    for cells in rows:
        print(f"| {' | '.join(cells)} |", flush=True)


def format_lower_bound(ratio: float, minimum: float) -> str:
    """Return the target `ratio` ≥ `minimum`, and whether it holds."""
    return f"≥ {minimum:g}: {'met' if ratio >= minimum else 'missed'}"


def format_upper_bound(ratio: float, maximum: float) -> str:
    """Return the target `ratio` ≤ `maximum`, and whether it holds."""
    return f"≤ {maximum:g}: {'met' if ratio <= maximum else 'missed'}"
