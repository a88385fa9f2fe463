"""Inspect report pages and charts, and construct sweeps with given results."""

import shlex
from base64 import b64decode
from contextlib import chdir
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np

from ftql.api.reports import build_page
from ftql.api.sweeps import Sweep
from ftql.reports.charts.base import build_figure
from ftql.sweeps.cell import Cell
from ftql.sweeps.intervals import compute_wilson_interval
from helpers.cli import invoke_cli_json


class ParsedReport(HTMLParser):
    """The tags, URLs and text of an HTML file."""

    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.urls = []
        self.tagged_texts = []
        self.source = path.read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        if data.strip():
            self.tagged_texts.append((self.tags[-1], data.strip()))

    def get_texts(self, tag):
        return [text for parent_tag, text in self.tagged_texts if parent_tag == tag]

    def get_figure_texts(self):
        svg_urls = [url for url in self.urls if url.startswith("data:image/svg")]
        documents = [ElementTree.fromstring(b64decode(url.split(",")[1])) for url in svg_urls]
        return {text for document in documents for text in document.itertext()}


def rerun_from_report(report, working_directory):
    """Follow the report's instructions for repeating it, and return the JSON result."""
    *_, command_line, config_text = report.get_texts("pre")
    working_directory.mkdir()
    (working_directory / "config.toml").write_text(config_text, encoding="utf-8")
    with chdir(working_directory):
        return invoke_cli_json(*shlex.split(command_line)[1:])


def get_charts(source):
    """Return the charts of a result's page, by name."""
    sections = build_page(source).sections
    return {chart.name: chart for section in sections for chart in section.charts}


def draw_chart(chart):
    """Draw one chart, and return its axes."""
    return build_figure([chart]).axes[0]


def get_legend_labels(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def get_vertical_lines(axes):
    """Return the x coordinate of each vertical line."""
    coordinates = (line.get_xdata() for line in axes.lines)
    return [x[0] for x in coordinates if len(x) == 2 and x[0] == x[1]]


def make_sweep(axes, stable_fractions, replica_count=10, bits_guaranteed=3):
    """Construct a sweep whose cells have `stable_fractions`, in row-major order.

    A cell's final NashConv is its unstable fraction, and its played NashConv is 0.5 more.
    """
    cell_indices = np.ndindex(*map(len, axes.values()))
    cells = [
        Cell(
            varied={name: axes[name][index] for name, index in zip(axes, indices, strict=True)},
            converged=float(fraction),
            interval=compute_wilson_interval(round(fraction * replica_count), replica_count),
            replicas=replica_count,
            nash_conv=1 - float(fraction),
            played_nash_conv=1.5 - float(fraction),
            frequency_nash_conv=0.0,
            payoff_range=1.0,
            mean_payoff=1.0,
            verdict="unsettled",
            code_bits=1,
            bits_guaranteed=bits_guaranteed,
            payload_bits_down=1,
            payload_bits_up=1,
            digest="",
        )
        for indices, fraction in zip(cell_indices, stable_fractions, strict=True)
    ]
    return Sweep(title="synthetic", settings={}, axes=axes, fingerprint="", cells=cells)
