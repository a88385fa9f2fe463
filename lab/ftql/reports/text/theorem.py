"""The text for the bit width that Theorem 1 guarantees."""

from collections.abc import Iterable

from ftql.reports.text.formatting import format_count

THEOREM_NAME = "Theorem 1"
THRESHOLD_LABEL = f"{THEOREM_NAME} (local, sufficient)"


def format_guaranteed_bits(bit_widths: Iterable[int | None]) -> str:
    """Format the guaranteed bit width, or its range. None and 0 stand for no guarantee."""
    known_widths = sorted({bits for bits in bit_widths if bits})
    if not known_widths:
        return "no guarantee"
    largest = format_count(known_widths[-1], "bit")
    return f"{known_widths[0]} to {largest}" if len(known_widths) > 1 else largest


def describe_guarantee(bit_widths: Iterable[int | None]) -> str:
    """State what the theorem guarantees, as a clause that follows its name."""
    known_widths = [bits for bits in bit_widths if bits]
    if not known_widths:
        return "gives no guarantee: it requires a known strict equilibrium and bounded noise"
    return (
        f"requires {format_guaranteed_bits(known_widths)} for Algorithm 1 on a perfect link,"
        " starting near a strict equilibrium"
    )


def format_guarantee_caption(bit_widths: Iterable[int | None]) -> str:
    """State what the theorem guarantees, in full sentences."""
    known_widths = [bits for bits in bit_widths if bits]
    caption = f"{THEOREM_NAME} {describe_guarantee(known_widths)}."
    if known_widths:
        caption += " Fewer bits may suffice, and play that starts elsewhere may not converge."
    return caption
