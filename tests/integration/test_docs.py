"""The manual's examples run as printed, its sample output is current, and its links resolve.

A page's `sh` and `python` blocks run in order in one empty directory, and its Python blocks share
their variables. A block that opens like `csv title=game.csv` is written to that file instead.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

from helpers.cli import run_cli
from helpers.paths import ROOT

README = ROOT / "README.md"
PAGES = [README, ROOT / "protocol" / "SPEC.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(
    r"^```(?P<language>\w*)(?: title=(?P<filename>\S+))?\n(?P<code>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
SKIPPED_COMMAND_PATTERN = re.compile(
    r"^(\w+=\S* +)*(make|docker|pip|git)\s(.*\\\n)*.*", re.MULTILINE
)
FIXED_ADDRESS_PATTERN = re.compile(r"tcp://[\w.*-]+:(?P<port>[1-9]\d*)")
# The elapsed time, and the control traffic, which includes heartbeats.
NONDETERMINISTIC_OUTPUT_PATTERN = re.compile(r"[\d.]+ s$|[\d,]+(?= to join)", re.MULTILINE)


def get_page_name(page):
    return str(page.relative_to(ROOT))


def convert_to_statement(block):
    """Return the Python code that executes a code block, or "" if it is not executable."""
    code = block["code"]
    if block["filename"]:
        return f"__import__('pathlib').Path({block['filename']!r}).write_text({code!r})"
    if block["language"] == "sh" and (script := SKIPPED_COMMAND_PATTERN.sub("", code).strip()):
        command = ["bash", "-e", "-o", "pipefail", "-c", script]
        return f"__import__('subprocess').run({command!r}, check=True)"
    return code if block["language"] == "python" else ""


def build_program(markdown):
    """Join a page's code blocks into one program, in which each keeps its line number."""
    program = ""
    for block in CODE_BLOCK_PATTERN.finditer(markdown):
        line_index = markdown.count("\n", 0, block.start("code"))
        program += "\n" * (line_index - program.count("\n"))
        program += convert_to_statement(block)
    return program


def replace_fixed_addresses(markdown):
    """Map each port in the text to an unused one on loopback."""

    @cache
    def find_unused_address(documented_port):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return f"tcp://127.0.0.1:{probe.getsockname()[1]}"

    return FIXED_ADDRESS_PATTERN.sub(lambda match: find_unused_address(match["port"]), markdown)


def get_anchors(page):
    prose = CODE_BLOCK_PATTERN.sub("", page.read_text())
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if build_program(page.read_text()).strip()], ids=get_page_name
)
def test_code_blocks_run(page, tmp_path):
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        [sys.executable, "-c", build_program(replace_fixed_addresses(page.read_text()))],
        cwd=tmp_path,
        env=os.environ | {"PATH": search_path, "MPLBACKEND": "agg"},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            assert process.wait() == 0, f"line numbers in <string> are those of {page.name}"
        finally:
            with suppress(ProcessLookupError):  # stop the page's background processes
                os.killpg(process.pid, signal.SIGKILL)


def test_readme_shows_the_output_of_the_default_run():
    blocks = CODE_BLOCK_PATTERN.finditer(README.read_text())
    documented = next(block["code"] for block in blocks if block["language"] == "text")
    actual = run_cli("run", "--bits", "0.1").stdout
    expected = NONDETERMINISTIC_OUTPUT_PATTERN.sub("", documented)
    assert NONDETERMINISTIC_OUTPUT_PATTERN.sub("", actual) == expected


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_relative_links_resolve(page):
    prose = re.sub(r"`[^`\n]*`", "", CODE_BLOCK_PATTERN.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and target.suffix == ".md":
            assert anchor in get_anchors(target), f"{path}#{anchor}"
