"""The Compose file's commands, run as processes on loopback without a Docker engine."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest
import yaml

import ftql
from helpers.cli import invoke_cli, read_bound_address
from helpers.device_install import install_device
from helpers.paths import ROOT
from helpers.processes import ANY_PORT, MAX_ROUND_COUNT, count_journal_rounds, wait_until

COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]
AGENTS = [name for name in SERVICES if name.startswith("agent")]
PARTIES = ["coordinator", *AGENTS]


class Project:
    """Each service has a root directory, in which only its own volumes appear."""

    def __init__(self, directory, exit_stack, script_directories):
        self.directory = directory
        self.environment = {}
        self._exit_stack = exit_stack
        self._script_directories = script_directories
        self._address = ANY_PORT
        for volume in COMPOSE["volumes"]:
            (directory / volume).mkdir()
        for name, service in SERVICES.items():
            for mount in service.get("volumes", ()):
                volume, target, *_ = mount.split(":")
                link = directory / name / target.lstrip("/")
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(directory / volume)

    def build_arguments(self, name):
        def localize_argument(argument):
            if argument.startswith("tcp://"):
                return self._address
            if argument.startswith("/"):
                return f"{self.directory / name}{argument}"
            return re.sub(
                r"\$\{(\w+):-(.*?)}", lambda match: self.environment.get(*match.groups()), argument
            )

        return [localize_argument(argument) for argument in SERVICES[name]["command"]]

    def start_service(self, name):
        """Start a service through its entry point, in a new process group."""
        entrypoint = [part.replace("/source", str(ROOT)) for part in SERVICES[name]["entrypoint"]]
        script_directory = self._script_directories[SERVICES[name]["build"]["target"]]
        search_path = f"{script_directory}{os.pathsep}{os.environ['PATH']}"
        process = subprocess.Popen(
            [*entrypoint, *self.build_arguments(name)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PATH": search_path},
            process_group=0,
        )
        self._exit_stack.enter_context(process)
        self._exit_stack.callback(kill_service, process)
        return process

    def start_coordinator(self):
        process = self.start_service("coordinator")
        self._address = read_bound_address(process)
        return process

    def start_all_services(self):
        self._address = ANY_PORT
        invoke_cli(*self.build_arguments("keys"))
        coordinator = self.start_coordinator()
        return {"coordinator": coordinator} | {name: self.start_service(name) for name in AGENTS}

    def wait_for_first_round(self):
        wait_until(lambda: count_journal_rounds(self.directory / "results" / "run-1"))

    def read_result(self, run_name):
        return json.loads((self.directory / "results" / run_name / "result.json").read_text())

    def read_volume_files(self):
        volumes = (self.directory / volume for volume in COMPOSE["volumes"])
        paths = (path for volume in volumes for path in volume.rglob("*"))
        return {path: path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture(scope="module")
def script_directories(tmp_path_factory):
    """The directory of the `ftql` command that stands in for each stage of the Dockerfile."""
    device = install_device(tmp_path_factory.mktemp("device"))
    return {"full": Path(sys.executable).parent, "device": device.command.parent}


@pytest.fixture
def project(tmp_path, script_directories):
    with ExitStack() as exit_stack:
        yield Project(tmp_path, exit_stack, script_directories)


def kill_service(process):
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for_success(processes):
    """Check that every service exits with 0, and return the coordinator's standard output."""
    outputs = {}
    for name, process in processes.items():
        outputs[name], stderr = process.communicate()
        assert process.returncode == 0, stderr
    return outputs["coordinator"]


def get_option(name, option):
    command = SERVICES[name]["command"]
    return command[command.index(option) + 1]


def test_up_reaches_an_equilibrium_and_a_second_up_overwrites_nothing(project):
    assert "settled on a Nash equilibrium" in wait_for_success(project.start_all_services())
    assert project.read_result("run-1")["bits"] == [1, 3]
    first_files = project.read_volume_files()

    project.environment = {"FTQL_GAME": "stag-hunt", "FTQL_BITS_1": "8", "FTQL_ROUNDS": "300"}
    wait_for_success(project.start_all_services())
    expected = ftql.simulate("stag-hunt", bits=[1, 8], rounds=300)
    assert project.read_result("run-2")["digest"] == expected.digest
    assert first_files.items() < project.read_volume_files().items()


def test_killed_services_restart_into_the_same_run(project):
    project.environment = {"FTQL_ROUNDS": "8000"}
    processes = project.start_all_services()
    project.wait_for_first_round()
    for name in ("agent-1", "coordinator"):
        kill_service(processes[name])
        processes[name].communicate()  # the pipes close when ftql has exited too
    processes["coordinator"] = project.start_coordinator()
    processes["agent-1"] = project.start_service("agent-1")
    wait_for_success(processes)

    result = project.read_result("run-1")
    assert 0 < result["resumed_from"] < 8000
    assert result["digest"] == ftql.simulate(bits=[1, 3], rounds=8000).digest
    assert [path.name for path in (project.directory / "results").iterdir()] == ["run-1"]


def test_requested_stop_is_not_a_failure(project):
    project.environment = {"FTQL_ROUNDS": str(MAX_ROUND_COUNT)}
    processes = project.start_all_services()
    project.wait_for_first_round()
    for process in processes.values():
        process.terminate()
    wait_for_success(processes)
    assert not (project.directory / "results" / "run-1" / "result.json").exists()


def test_invalid_setting_fails_and_restarts_are_limited(project):
    project.environment = {"FTQL_GAME": "stag-hnut"}
    coordinator = project.start_service("coordinator")
    _, stderr = coordinator.communicate()
    assert coordinator.returncode == 2
    assert "stag-hunt" in stderr
    for name in PARTIES:
        assert re.fullmatch(r"on-failure:\d", SERVICES[name]["restart"])


def test_each_party_can_read_only_its_own_secret(project):
    invoke_cli(*project.build_arguments("keys"))
    owners = {"coordinator": "coordinator", "agent-0": "player-0", "agent-1": "player-1"}
    for name, owner in owners.items():
        secret_paths = (project.directory / name).glob("keys/*/*.key_secret")
        assert [path.stem for path in secret_paths] == [owner]


def test_only_the_agents_use_the_device_stage():
    stage_pattern = r"(?ms)^FROM \S+ AS (\w+)$.*?^RUN pip install [^\n]* (\S+)$"
    installed_projects = dict(re.findall(stage_pattern, (ROOT / "Dockerfile").read_text()))
    for name, service in SERVICES.items():
        expected = "/source/device" if name in AGENTS else "/source"
        assert installed_projects[service["build"]["target"]] == expected


def test_agents_connect_over_an_internal_network():
    coordinator_address = get_option("coordinator", "--bind").replace("0.0.0.0", "coordinator")
    for name in AGENTS:
        assert get_option(name, "--connect") == coordinator_address
        assert SERVICES[name]["networks"] == SERVICES["coordinator"]["networks"]
    assert all(network["internal"] for network in COMPOSE["networks"].values())
    assert [name for name in SERVICES if "ports" in SERVICES[name]] == ["demo-network"]


@pytest.mark.skipif(not shutil.which("socat"), reason="socat is not on PATH; .ci/run installs it")
def test_demo_profile_relays_its_published_port_to_the_dashboard():
    service = SERVICES["demo-network"]
    (published_port,) = service["ports"]
    host_address, host_port, container_port = published_port.split(":")
    assert host_address == "127.0.0.1"
    assert service["profiles"]
    assert host_port == get_option("demo-network", "--dashboard")  # so the printed URL is right
    config_path = get_option("demo-network", "--config").removeprefix("/source/")
    assert f"!{config_path}" in (ROOT / ".dockerignore").read_text().split()

    with (
        socket.create_server(("127.0.0.1", 0)) as relay,
        socket.create_server(("127.0.0.1", 0)) as dashboard,
    ):
        relay_port = relay.getsockname()[1]
        replacements = {
            container_port: str(relay_port),
            host_port: str(dashboard.getsockname()[1]),
            "0.0.0.0": "127.0.0.1",
            "/source": str(ROOT),
            "$$": "$",
        }
    pattern = re.compile("|".join(map(re.escape, replacements)))
    arguments = [
        pattern.sub(lambda match: replacements[match[0]], argument)
        for argument in (*service["entrypoint"], *service["command"])
    ]

    def read_metrics():
        assert process.poll() is None
        with suppress(OSError), urlopen(f"http://127.0.0.1:{relay_port}/metrics") as response:
            return response.read().decode()
        return ""

    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.Popen(arguments, env=os.environ | {"PATH": search_path}, process_group=0)
    try:
        assert "ftql_players 8.0" in wait_until(read_metrics)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
