"""Workers run users' code whatever the parent's threads, and never outlive the parent."""

import errno
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import ftql
from ftql.runners.processes import WorkerExitError, WorkerPool
from helpers.processes import wait_until

# No `__main__` guard. The thread pool and numba's threads are running before `run` starts.
THREADED_LEARNERS = """
from concurrent.futures import ThreadPoolExecutor
import threading
import numba
import numpy as np

POOL = ThreadPoolExecutor(2)
LOCK = threading.Lock()

@numba.njit(parallel=True)
def compute_sum(values):
    total = 0.0
    for index in numba.prange(len(values)):
        total += values[index]
    return total

class PoolLearner:
    def __init__(self, actions):
        self.weights = np.ones(actions)
    def strategy(self):
        with LOCK:
            return self.weights / POOL.submit(self.weights.sum).result()
    def update(self, action, payoff):
        self.weights[action] += payoff > 1

class ParallelLearner(PoolLearner):
    def strategy(self):
        return self.weights / compute_sum(self.weights)
"""
COMPARE_RUNNERS = """
import ftql
print("script started")
settings = {"learner": [PoolLearner, ParallelLearner], "rounds": 20}
simulated = ftql.simulate("chicken", **settings)
assert ftql.run("chicken", **settings).digest == simulated.digest
"""
START_POOL = """
import os, time
from ftql.runners.processes import WorkerPool
with WorkerPool(2) as pool:
    pool.submit(os.getpid).result()
    future = pool.submit(time.sleep, 1000)
    print("ready", flush=True)
    future.result()
"""


def run_script(directory, source):
    (directory / "script.py").write_text(source)
    command = [sys.executable, "script.py"]
    completed = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=240)
    assert (completed.returncode, completed.stderr) == (0, "")
    return completed.stdout


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_run_supports_threaded_learners_in_unguarded_script(tmp_path):
    assert run_script(tmp_path, THREADED_LEARNERS + COMPARE_RUNNERS) == "script started\n"


def test_worker_sees_changes_to_local_module(tmp_path):
    (tmp_path / "custom.py").write_text("RATE = 1\ndef get_rate():\n    return RATE\n")
    source = """
import operator, custom
from ftql.runners.processes import WorkerPool
custom.RATE = 7
with WorkerPool(1, shared_arguments=(custom.get_rate,)) as pool:
    print(pool.submit(operator.call).result())
"""
    assert run_script(tmp_path, source) == "7\n"


def test_worker_imports_local_module_with_unpicklable_globals(tmp_path):
    module_source = "LOG = open('log.txt', 'a')\ndef get_log_name():\n    return LOG.name\n"
    (tmp_path / "custom.py").write_text(module_source)
    source = """
import operator, custom
from ftql.runners.processes import WorkerPool
with WorkerPool(1, shared_arguments=(custom.get_log_name,)) as pool:
    print(pool.submit(operator.call).result())
"""
    assert run_script(tmp_path, source) == "log.txt\n"


def test_unpicklable_learner_is_rejected_before_output_is_created(tmp_path):
    generator = (index for index in range(3))

    class GeneratorLearner:
        def __init__(self, actions):
            self.generator = generator

        def strategy(self): ...

        def update(self, action, payoff): ...

    with pytest.raises(ftql.InputError, match=r"cannot send.*generator"):
        ftql.run(learner=GeneratorLearner, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_pool_returns_values_and_errors():
    with WorkerPool(2, shared_arguments=(17,)) as pool:
        assert pool.submit(divmod, 5).result() == (3, 2)
        with pytest.raises(ZeroDivisionError):
            pool.submit(divmod, 0).result()
        assert [pool.submit(pow, exponent).result() for exponent in (1, 2)] == [17, 289]


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ((os._exit, 3), "exited with code 3"),
        ((sys.exit, 4), "exited with code 4"),
        ((signal.raise_signal, signal.SIGKILL), "was killed by signal 9"),
    ],
)
def test_worker_exit_is_reported(task, reason):
    with WorkerPool(1) as pool, pytest.raises(WorkerExitError, match=reason):
        pool.submit(*task).result()


def test_leaving_pool_kills_busy_workers():
    with WorkerPool(1) as pool:
        worker = psutil.Process(pool.submit(os.getpid).result())
        server = worker.parent()
        wait_until(pool.submit(time.sleep, 1000).running)
    assert server.pid != os.getpid()
    assert not is_running(worker)
    assert not is_running(server)


def test_workers_exit_when_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", START_POOL], stdout=subprocess.PIPE) as parent:
        try:
            assert parent.stdout.readline() == b"ready\n"
            descendants = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    assert descendants
    wait_until(lambda: not any(map(is_running, descendants)))


def test_failed_save_of_networked_run_keeps_result_and_resumes(tmp_path, monkeypatch):
    def fail_with_full_disk(*arguments, **keywords):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    expected = ftql.simulate(rounds=20)
    with monkeypatch.context() as patch, pytest.raises(ftql.SaveError) as caught:
        patch.setattr("numpy.savez", fail_with_full_disk)
        ftql.run(rounds=20, out=tmp_path)
    assert isinstance(caught.value.result, ftql.Result)
    assert caught.value.result.digest == expected.digest
    ftql.run(out=tmp_path, resume=True)
    assert ftql.Result.load(tmp_path).digest == expected.digest
