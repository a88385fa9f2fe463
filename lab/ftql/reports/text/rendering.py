"""A summary as plain text, and as an HTML fragment for notebooks."""

from collections.abc import Sequence
from html import escape

lazy import rich.table
lazy import rich.text
lazy from rich.console import Console

from ftql.reports.text.formatting import escape_control_characters
from ftql.reports.text.table import Summary, Table

UNWRAPPED_WIDTH = 1000  # columns, so that tables in a file or a pipe do not wrap


def render_text(summary: Summary, console: Console | None = None) -> str:
    """Lay out paragraphs and tables with blank lines between them.

    `console` sets the width and the styles. By default there are no styles, and no line wraps.
    """
    console = console or Console(width=UNWRAPPED_WIDTH, color_system=None, force_jupyter=False)
    return "\n\n".join(
        escape_control_characters(block)
        if isinstance(block, str)
        else _render_text_table(block, console)
        for block in summary
    )


def _render_text_table(table: Table, console: Console) -> str:
    rich_table = rich.table.Table(box=None, show_header=bool(table.header), pad_edge=False)
    if table.header:
        for title in table.header:
            rich_table.add_column(_to_literal_text(title), overflow="fold")
    else:
        rich_table.add_column(style="bold", overflow="fold")
        rich_table.add_column(overflow="fold")
    for row in table.rows:
        rich_table.add_row(*map(_to_literal_text, row))
    with console.capture() as capture:
        console.print(rich_table)
    lines = [line.rstrip() for line in capture.get().splitlines()]
    if table.note:
        lines.append(escape_control_characters(table.note))
    return "\n".join(lines)


def _to_literal_text(text: str) -> rich.text.Text:
    """Wrap `text`, so that rich interprets neither markup nor emoji codes in it."""
    return rich.text.Text(escape_control_characters(text))


def render_html(summary: Summary) -> str:
    """Return one element with the paragraphs and tables. All text is escaped."""
    blocks = [
        _render_element("p", block) if isinstance(block, str) else _render_html_table(block)
        for block in summary
    ]
    # The classes stop MathJax from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _render_html_table(table: Table) -> str:
    header = f"<thead>{_render_row(table.header, 'th')}</thead>" if table.header else ""
    body = "".join(_render_row(row, "td") for row in table.rows)
    note = _render_element("p", table.note) if table.note else ""
    return f"<table>{header}<tbody>{body}</tbody></table>{note}"


def _render_row(texts: Sequence[str], tag: str) -> str:
    """Render a row whose first cell is a header, and whose other cells are `tag`s."""
    label, *values = texts
    cells = [_render_element("th", label), *(_render_element(tag, value) for value in values)]
    return f"<tr>{''.join(cells)}</tr>"


def _render_element(tag: str, text: str) -> str:
    return f'<{tag} style="text-align: left">{escape(escape_control_characters(text))}</{tag}>'
