"""The Matplotlib style of every figure. The user's rcParams are left unchanged.

Example:
    with use_style():
        figure = create_figure()
        figure.add_subplot().plot(rounds, values, label=escape_label(name))
    save_figure(figure, output_directory, "name")
"""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from ftql.reports.text.formatting import escape_control_characters
from ftql.storage.files import open_output

# Okabe and Ito's palette, without its yellow, which has low contrast on white.
BLUE = "#0072b2"
VERMILION = "#d55e00"
GREEN = "#009e73"
PURPLE = "#cc79a7"
ORANGE = "#e69f00"
SKY_BLUE = "#56b4e9"
COLORS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY_BLUE)
FOREGROUND = "#222222"
GREY = "#777777"
LIGHT_GREY = "#e6e6e6"
# One for each color, so that lines remain distinct in greyscale.
LINE_STYLES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)), (0, (2, 2)))
MARKERS = ("o", "s", "^", "D", "v", "P")
BAND_OPACITY = 0.18
# One column of a two-column paper.
FIGURE_WIDTH_INCHES = 3.5
FIGURE_HEIGHT_INCHES = 2.7

# Timestamps are omitted, so that equal data gives equal files.
_METADATA_BY_FORMAT: dict[str, dict[str, None]] = {
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
    "png": {},
}
FILE_FORMATS = tuple(_METADATA_BY_FORMAT)
_NOTEBOOK_DPI = 130
_CJK_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Droid Sans Fallback")
_RC_PARAMS = {
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": FOREGROUND,
    "axes.edgecolor": FOREGROUND,
    "axes.labelcolor": FOREGROUND,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": LIGHT_GREY,
    "grid.linewidth": 0.5,
    **{f"{axis}tick.color": FOREGROUND for axis in "xy"},
    **{f"{axis}tick.labelsize": 7.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "image.cmap": "cividis",
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # TrueType; publishers reject the default, Type 3
    "svg.fonttype": "none",  # emit text elements, which a browser renders in any script
    "svg.hashsalt": "ftql",
}


@cache
def _get_font_families() -> list[str]:
    """Matplotlib's font has no Chinese, Japanese or Korean glyphs, so add installed fallbacks."""
    installed_fonts = font_manager.get_font_names()
    return ["sans-serif", *(name for name in _CJK_FONTS if name in installed_fonts)]


@contextmanager
def use_style() -> Iterator[None]:
    """Apply the style to the figures that are created and drawn inside the block."""
    with (
        matplotlib.style.context(["default", {**_RC_PARAMS, "font.family": _get_font_families()}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class StyledFigure(Figure):
    """A figure that is saved in the style, and that a notebook displays without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with use_style():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return render_figure(self, "png", dpi=_NOTEBOOK_DPI)


def create_figure(
    width: float = FIGURE_WIDTH_INCHES, height: float = FIGURE_HEIGHT_INCHES
) -> Figure:
    """Create an empty figure of `width` by `height` inches."""
    return StyledFigure(figsize=(width, height), layout="constrained")


def escape_label(text: str, max_length: int = 24) -> str:
    """Escape user-supplied text for Matplotlib, and elide its middle beyond `max_length`.

    Pass a legend its handles and labels explicitly: otherwise it omits labels that start with "_".
    """
    text = escape_control_characters(text)
    if len(text) > max_length:
        suffix_length = max_length // 3
        text = f"{text[: max_length - suffix_length - 1]}…{text[-suffix_length:]}"
    return text.replace("$", r"\$")


def render_figure(figure: Figure, file_format: str, **options: Any) -> bytes:
    """Render `figure` in one of FILE_FORMATS. `options` are passed to `savefig`."""
    buffer = io.BytesIO()
    metadata = _METADATA_BY_FORMAT[file_format]
    figure.savefig(buffer, format=file_format, metadata=metadata, **options)
    return buffer.getvalue()


def save_figure(
    figure: Figure, directory: Path, name: str, file_formats: Sequence[str] = FILE_FORMATS
) -> list[Path]:
    """Write `name`.FORMAT in the existing `directory` for each format, and return the paths.

    The layout of `figure` is computed for the first format, and stays fixed afterwards.
    """
    paths = []
    for file_format in file_formats:
        path = directory / f"{name}.{file_format}"
        with open_output(path) as file:
            file.write(render_figure(figure, file_format))
        paths.append(path)
        with use_style():  # None selects the style's layout engine, and the style has none
            figure.set_layout_engine(None)
    return paths
