"""Rendering of a page as one self-contained HTML file, and of its charts as image files."""

import json
from base64 import b64encode
from importlib.metadata import version
from pathlib import Path

import jinja2
import msgspec

from ftql.reports.charts.base import Chart, build_figure
from ftql.reports.pages.page import Page
from ftql.reports.style import save_figure
from ftql.reports.text.formatting import escape_control_characters
from ftql.storage.files import open_output
from ftql_protocol.errors import InputError

REPORT_FILENAME = "report.html"
REPLAY_FILENAME = "replay.html"
FIGURES_DIRECTORY_NAME = "figures"
_GENERATOR_TAG = b'<meta name="generator" content="ftql'


def write_page(page: Page, output_directory: Path) -> Path:
    """Write the page, its replay and its figures, and return the page's path.

    An earlier report is replaced. Any other file with a page's name raises InputError.
    """
    path = output_directory / REPORT_FILENAME
    figures_directory = output_directory / FIGURES_DIRECTORY_NAME
    try:
        _check_replaceable(path)
        if page.replay:
            _check_replaceable(output_directory / REPLAY_FILENAME)
        figures_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write to {figures_directory}: {error.strerror}; choose another `out`"
        ) from None

    image_uris = {
        chart.name: _save_chart(chart, figures_directory)
        for section in page.sections
        for chart in section.charts
    }
    if page.replay:
        replay_json = json.dumps(msgspec.to_builtins(page.replay), separators=(",", ":"))
        _write_html(output_directory / REPLAY_FILENAME, page=page, replay_json=replay_json)
    _write_html(
        path,
        page=page,
        image_uris=image_uris,
        figures_directory=FIGURES_DIRECTORY_NAME,
        replay_filename=REPLAY_FILENAME,
    )
    return path


def _check_replaceable(path: Path) -> None:
    if path.exists() and _GENERATOR_TAG not in path.read_bytes():
        raise InputError(f"{path} was not written by ftql: move it, or choose another `out`")


def _save_chart(chart: Chart, figures_directory: Path) -> str:
    """Write the chart's files, and return its SVG as a data URI.

    In an `img` element, an SVG can neither run scripts nor fetch resources.
    """
    save_figure(build_figure([chart]), figures_directory, chart.name)
    svg = (figures_directory / f"{chart.name}.svg").read_bytes()
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"


def _write_html(path: Path, **variables: object) -> None:
    """Render the template that is named after `path`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ftql.reports", ""),
        autoescape=True,
        finalize=escape_control_characters,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.get_template(f"pages/{path.name}.jinja")
    with open_output(path) as file:
        file.write(template.render(version=version("ftql"), **variables).encode())
