"""Sweeps in worker processes and on a Dask cluster, with users' code and with interruptions."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest
lazy from distributed import Client

import ftql
from helpers.cli import invoke_cli_json, start_cli
from helpers.processes import wait_until

requires_two_cpus = pytest.mark.skipif(
    os.process_cpu_count() < 2, reason="a sweep starts workers only if it has two CPUs"
)

# The learner creates a marker file when it starts, and blocks at tag 3 while `block` exists.
LEARNER_SOURCE = """
import os, pathlib, time
lazy from learner_helper import get_magnitude

DIRECTORY = pathlib.Path({directory!r})

class Tagged:
    def __init__(self, actions, rng: OnlyForTypeCheckers, tag=0):
        self.scores = [1.0] * actions
        self.rng = rng
        self.tag = tag
        self.has_started = False

    def strategy(self):
        return [score / sum(self.scores) for score in self.scores]

    def update(self, action, payoff):
        self.scores[action] += get_magnitude(payoff) * self.rng.random() * (1 + self.tag)
        if not self.has_started:
            self.has_started = True
            (DIRECTORY / f"started-{{self.tag}}-{{os.getpid()}}").touch()
            while self.tag == 3 and (DIRECTORY / "block").exists():
                time.sleep(0.02)
"""
LEARNER = "tagged_learner:Tagged"
BLOCKING_SWEEP_OPTIONS = ("--learner", LEARNER, "--vary", "tag=0..5", "--rounds", 50)


@pytest.fixture
def learner_directory(tmp_path, monkeypatch):
    (tmp_path / "tagged_learner.py").write_text(LEARNER_SOURCE.format(directory=str(tmp_path)))
    (tmp_path / "learner_helper.py").write_text("def get_magnitude(payoff): return abs(payoff)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("tagged_learner", None)
    sys.modules.pop("learner_helper", None)


def compute_expected_digests():
    return [
        ftql.simulate("stag-hunt", learner=LEARNER, learner_params={"tag": tag}, rounds=50).digest
        for tag in range(6)
    ]


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def make_learner(choose_command):
    """Return a local class that always plays `choose_command(tag)`, one of two actions."""

    class Learner:
        def __init__(self, actions, tag):
            self.action = choose_command(tag)

        def strategy(self):
            return [1 - self.action, self.action]

        def update(self, action, payoff):
            pass

    return Learner


def run_tag_sweep(choose_command, player_count=2):
    """Run two cells in a game where a player earns its action, and return their mean payoffs."""
    game = ftql.from_function(lambda profile: profile, [2] * player_count)
    learner = make_learner(choose_command)
    sweep = ftql.sweep(game, vary={"tag": [0, 1]}, learner=learner, rounds=5, jobs=2)
    return [cell.mean_payoff for cell in sweep.cells]


@requires_two_cpus
def test_workers_produce_the_same_cells_as_the_calling_process():
    options = {"vary": {"devices": range(2, 8), "loss": [0, 0.2]}, "rounds": 200, "replicas": 3}
    assert ftql.sweep("channels", jobs=2, **options) == ftql.sweep("channels", jobs=1, **options)


@requires_two_cpus
def test_local_classes_and_functions_run_in_workers_that_are_not_forks_of_the_caller():
    caller_pid = os.getpid()

    def is_in_grandchild(tag):
        return int(caller_pid not in (os.getpid(), os.getppid()))

    # With 17 players the payoff function is too large to tabulate, so it is pickled too.
    assert run_tag_sweep(is_in_grandchild, player_count=17) == [1, 1]


@requires_two_cpus
def test_learner_with_a_running_thread_pool_finishes():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # after a fork, this idle thread would be missing
        assert run_tag_sweep(lambda tag: pool.submit(int, tag).result(timeout=60)) == [0, 1]


def test_unpicklable_learner_runs_in_the_calling_process():
    actions = (action for action in [0, 0, 1, 1])
    assert run_tag_sweep(lambda tag: next(actions)) == [0, 1]


def test_learner_error_names_its_cell():
    with pytest.raises(ftql.RunError, match=r"at tag=0: .*ZeroDivisionError"):
        run_tag_sweep(lambda tag: 1 // tag)


@requires_two_cpus
def test_worker_exit_names_its_cell():
    with pytest.raises(ftql.RunError, match="at tag=1: a worker process exited with code 7"):
        run_tag_sweep(lambda tag: os._exit(7) if tag else 0)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_sweep_resumes_without_repeating_cells(learner_directory, signal_number):
    block_file = learner_directory / "block"
    block_file.touch()
    checkpoint = learner_directory / "grid" / "cells.jsonl"
    arguments = ("sweep", "stag-hunt", *BLOCKING_SWEEP_OPTIONS, "--out", "grid")
    with start_cli(*arguments) as process:
        wait_until(lambda: list(learner_directory.glob("started-3-*")))
        wait_until(lambda: checkpoint.read_text().count("\n") >= 2)
        children = psutil.Process(process.pid).children(recursive=True)
        with pytest.raises(ftql.InputError, match="another ftql process is using"):
            ftql.sweep("stag-hunt", {"bits": [1]}, out="grid", resume=True)
        process.send_signal(signal_number)
        assert "Traceback" not in process.communicate()[1]
    wait_until(lambda: all(map(has_exited, children)))
    with pytest.raises(ftql.InputError, match="unfinished"):
        ftql.Sweep.load("grid")

    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])  # a partial write of the last line
    saved_tags = {json.loads(line)[0] for line in checkpoint.read_text().splitlines()[:-1]}
    for path in [block_file, *learner_directory.glob("started-*")]:
        path.unlink()
    printed = invoke_cli_json(*arguments, "--resume", "--jobs", 1)
    started_tags = {int(path.name.split("-")[1]) for path in learner_directory.glob("started-*")}
    assert printed["resumed_cells"] == len(saved_tags) > 0
    assert started_tags == set(range(6)) - saved_tags
    assert [cell["digest"] for cell in printed["cells"]] == compute_expected_digests()
    filenames = {path.name for path in checkpoint.parent.iterdir()}
    assert filenames == {"cells.csv", "curves.csv", "curves.json", "sweep.json"}


@contextmanager
def start_dask(directory, *arguments):
    """Start a Dask process on loopback, with `directory` as its working directory."""
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "dask", *arguments, *loopback]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def check_quantizer_class_on_cluster(address):
    class Threshold:  # local, so that workers cannot import it
        def encode(self, round_index, action, payoff):
            return payoff >= 0.5

        def decode(self, round_index, action, code):
            return code

    settings = {"game": "stag-hunt", "range": (0, 1), "noise": "uniform:1", "rounds": 50}
    sweep = ftql.sweep(**settings, vary={"quantizer": [Threshold, "nearest"]}, scheduler=address)
    expected_digest = ftql.simulate(**settings, quantizer=Threshold).digest
    assert [cell.digest for cell in sweep.cells] == [expected_digest] * 2


def test_cluster_gives_the_same_cells_after_losing_a_worker(learner_directory, tmp_path_factory):
    cluster_directory = tmp_path_factory.mktemp("cluster")  # has neither the game nor the learner
    scheduler_file = cluster_directory / "scheduler.json"
    np.save("game.npy", ftql.load_game("stag-hunt").table)
    (learner_directory / "block").touch()
    with ExitStack() as stack:
        scheduler_arguments = ("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        stack.enter_context(start_dask(cluster_directory, *scheduler_arguments))
        scheduler_info = wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text())
        address = json.loads(scheduler_info)["address"]
        worker_arguments = ("worker", address, "--no-nanny", "--nthreads", "1")
        workers = [
            stack.enter_context(start_dask(cluster_directory, *worker_arguments)) for _ in range(2)
        ]
        with Client(address) as client:
            client.wait_for_workers(2)
        check_quantizer_class_on_cluster(address)
        sweep_process = stack.enter_context(
            start_cli(
                "sweep", "game.npy", *BLOCKING_SWEEP_OPTIONS, "--scheduler", address, "--json"
            )
        )
        (marker,) = wait_until(lambda: list(learner_directory.glob("started-3-*")))
        blocked_pid = int(marker.name.split("-")[2])
        next(worker for worker in workers if worker.pid == blocked_pid).kill()
        wait_until(lambda: len(list(learner_directory.glob("started-3-*"))) == 2)
        (learner_directory / "block").unlink()
        stdout, stderr = sweep_process.communicate()
    assert sweep_process.returncode == 0, stderr
    assert [cell["digest"] for cell in json.loads(stdout)["cells"]] == compute_expected_digests()


@pytest.fixture
def refusing_port():
    """A loopback port that is bound, but on which nothing listens."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


def test_unreachable_scheduler_is_reported(monkeypatch, refusing_port):
    monkeypatch.setattr("ftql.sweeps.cluster.CONNECT_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(ftql.RunError, match="cannot connect to a Dask scheduler"):
        ftql.sweep(vary={"bits": [1]}, scheduler=f"tcp://127.0.0.1:{refusing_port}")


@pytest.mark.parametrize(
    "template",
    [
        "http://127.0.0.1:{port}",
        "tls://127.0.0.1:{port}",
        "tcp://127.0.0.1:port",
        "tcp://127.0.0.1:99999",
    ],
)
def test_invalid_scheduler_address_is_rejected(template, refusing_port):
    with pytest.raises(ftql.InputError, match="`scheduler` must be like"):
        ftql.sweep(vary={"bits": [1]}, scheduler=template.format(port=refusing_port))
