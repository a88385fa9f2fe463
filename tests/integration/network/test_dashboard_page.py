"""The dashboard during real runs, and the replay, in headless Chromium."""

import json
import re
import shutil
import signal
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

import ftql
from ftql.api.reports import build_page
from ftql.reports.pages.html_writer import write_page
from helpers.processes import MAX_ROUND_COUNT, wait_until

MARKUP_NAMES = ["<script>", "<img src=x onerror=alert(1)>"]
TIMEOUT_MILLISECONDS = 120_000


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("Chromium is not on PATH; .ci/run installs it")
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """A page that must log no error, open no dialog, and request nothing beyond loopback."""
    errors = []
    urls = []
    with browser.new_page() as page:
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert errors == []
    assert all(url.startswith(("http://127.0.0.1:", "file:")) for url in urls)


@pytest.fixture
def markup_game_path(tmp_path):
    """A coordination game whose title, players and actions are named in HTML."""
    document = {
        "title": "</title><script>alert(1)</script>",
        "players": MARKUP_NAMES,
        "actions": [["<b>bold</b>", "</script>", '"quoted"']] * 2,
        "payoffs": [[[3, 0, 0], [0, 2, 0], [0, 0, 1]]] * 2,
    }
    (tmp_path / "markup.json").write_text(json.dumps(document))
    return tmp_path / "markup.json"


def open_dashboard(page, command):
    page.goto(command.wait_for_line(r"dashboard at (\S+)")[1])


def wait_for_more_rounds(page):
    def read_rounds():
        return int(page.inner_text("#rounds").replace(",", ""))

    initial_rounds = read_rounds()
    wait_until(lambda: read_rounds() > initial_rounds)


def test_page_follows_an_agent_that_stalls_dies_and_returns(
    page, start_coordinator, start_agent, markup_game_path
):
    options = ("--rounds", MAX_ROUND_COUNT, "--period", 20, "--timeout", 200, "--dashboard", 0)
    coordinator = start_coordinator(markup_game_path, *options)
    open_dashboard(page, coordinator)
    statuses = page.locator(".player-status")
    expect(statuses).to_have_text(["waiting", "waiting"])
    agents = [start_agent(coordinator.address, player) for player in range(2)]
    expect(statuses).to_have_text(["connected", "connected"])
    wait_for_more_rounds(page)
    wait_for_more_rounds(page)

    agents[0].send_signal(signal.SIGSTOP)
    expect(statuses).to_have_text(["late", "connected"])
    agents[0].kill()
    expect(statuses).to_have_text(["gone", "connected"])
    start_agent(coordinator.address, 0)
    expect(statuses).to_have_text(["connected", "connected"])
    wait_for_more_rounds(page)

    expect(page.locator(".player-name")).to_have_text(MARKUP_NAMES)
    expect(page.locator("#log")).to_contain_text(re.compile("<script> reconnected.*<script> disc"))
    expect(page.locator("#welfare-chart .legendtext")).to_have_text(["played", "optimum"])
    assert page.locator("body script, body img, #players b").count() == 0

    coordinator.send_signal(signal.SIGINT)
    coordinator.wait_for_exit(130)
    expect(page.locator("#status")).to_have_text("interrupted")


def test_final_state_of_many_players_stays_on_a_phone(page, start_coordinator, start_agent):
    game_params = {"devices": 70, "channels": 5, "collisions": True}
    options = [f"-g{name}={value}" for name, value in game_params.items()]
    coordinator = start_coordinator("channels", *options, "--rounds", 30, "--dashboard", 0)
    page.set_viewport_size({"width": 375, "height": 700})
    open_dashboard(page, coordinator)
    expect(page.locator(".player[data-status=waiting]")).to_have_count(70)
    start_agent(coordinator.address, "0-69")
    digest = coordinator.read_result()["digest"]

    assert digest == ftql.simulate("channels", game_params=game_params, rounds=30).digest
    expect(page.locator("#status")).to_have_text("finished")
    expect(page.locator("#rounds")).to_have_text("30")
    expect(page.locator("#conclusion")).to_contain_text("After 30 rounds")
    expect(page.locator("#key-figures")).to_contain_text("Feedback bits2,100")
    expect(page.locator("#loads-chart .point")).to_have_count(5)
    expect(page.locator("#collisions-chart")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_replay_plays_from_a_file(page, markup_game_path, tmp_path):
    result = ftql.simulate(markup_game_path, rounds=12, learner="fixed", init="1,0,0;0,1,0")
    report_path = write_page(replace(build_page(result), sections=[]), tmp_path)  # no slow charts
    page.goto(report_path.with_name("replay.html").as_uri())
    expect(page.locator("#round")).to_have_text("Round 0")
    page.click("#toggle")
    expect(page.locator("#round")).to_have_text("Round 12")

    expect(page.locator(".player-name")).to_have_text(MARKUP_NAMES)
    expect(page.locator(".action-share")).to_have_text(["100%", "0%", "0%", "0%", "100%", "0%"])
    expect(page.locator("circle").last).to_have_attribute("cx", "100")  # the second vertex
    assert page.locator("main script, main img, main b").count() == 0
