"""Markers for the bit width that Theorem 1 guarantees."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from ftql.reports.style import COLORS, FOREGROUND
from ftql.reports.text.theorem import THRESHOLD_LABEL

_DUPLICATE_OFFSET_BITS = 0.06  # keeps the lines of equal widths from hiding each other


def mark_thresholds(axes: Axes, bit_widths: Sequence[int]) -> None:
    """Draw a vertical line at each curve's guaranteed bit width, where 0 stands for none.

    A line has its curve's color. A width that all curves share is one black line.
    """
    if not any(bit_widths):
        return
    is_shared = len(set(bit_widths)) == 1
    for index, bits in enumerate(bit_widths[:1] if is_shared else bit_widths):
        if bits:
            x = bits + _DUPLICATE_OFFSET_BITS * bit_widths[:index].count(bits)
            color = FOREGROUND if is_shared else COLORS[index]
            axes.axvline(x, color=color, linewidth=0.8, linestyle=(0, (5, 2)))
    axes.annotate(
        THRESHOLD_LABEL,
        xy=(min(filter(None, bit_widths)), 0.04),
        xytext=(-2, 0),
        xycoords=axes.get_xaxis_transform(),
        textcoords="offset points",
        rotation=90,
        horizontalalignment="right",
        fontsize=6.5,
    )
