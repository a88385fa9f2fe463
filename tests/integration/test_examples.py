"""Each file in examples/, used as its docstring describes."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager

import pytest

from helpers.cli import invoke_cli_json, read_bound_address, run_cli, run_cli_json, start_cli
from helpers.paths import ROOT
from helpers.processes import ANY_PORT

EXAMPLES = ROOT / "examples"


def run_example(filename, *arguments, expect=0, cwd=None):
    command = [sys.executable, EXAMPLES / filename, *map(str, arguments)]
    completed = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert completed.returncode == expect, completed.stderr
    return completed


@contextmanager
def start_partial_session(*arguments, agent_arguments=()):
    """Start a coordinator and an agent for player 1. Yield the coordinator and its address."""
    with start_cli("coordinator", *arguments, "--bind", ANY_PORT, "--json") as coordinator:
        address = read_bound_address(coordinator)
        agent_command = ("agent", "--connect", address, "--player", 1, *agent_arguments)
        with start_cli(*agent_command, cwd=EXAMPLES):
            yield coordinator, address


def read_result(coordinator):
    stdout, stderr = coordinator.communicate()
    assert coordinator.returncode == 0, stderr
    return json.loads(stdout)


def test_custom_learner_plays_identically_in_simulate_run_and_agent():
    settings = ["prisoners-dilemma", "--rounds", 2000, "--bits", 3, "--noise", "uniform:0.1"]
    learner = ["--learner", "custom_learner:EpsilonGreedy", "-l", "step_size=0.1"]
    simulated = run_cli_json("simulate", *settings, *learner, cwd=EXAMPLES)
    launched = run_cli_json("run", *settings, *learner, cwd=EXAMPLES)
    with start_partial_session(*settings, agent_arguments=learner) as (coordinator, address):
        run_cli("agent", "--connect", address, "--player", 0, *learner, cwd=EXAMPLES)
        joined = read_result(coordinator)
    assert simulated["digest"] == launched["digest"] == joined["digest"]
    assert simulated["strategies"] == launched["strategies"] == joined["strategies"]
    assert simulated["converged"] == 1


def test_variable_rate_quantizer_converges_on_fewer_bits():
    rows = [line.split() for line in run_example("variable_rate_quantizer.py").stdout.splitlines()]
    [front_loaded] = [row for row in rows if row[:1] == ["__main__:FrontLoaded"]]
    [dither] = [row for row in rows if row[:1] == ["dither"]]
    assert f"{2 * (200 * 3 + 1800 // 4 * 2):,}" in front_loaded
    assert f"{2 * 2000:,}" in dither
    assert "equilibrium" in front_loaded


def test_vectorized_learner_converges_only_with_mutation():
    output = run_example("vectorized_learner.py").stdout
    with_mutation, without_mutation = map(float, re.findall("last iterate (.*)", output))
    assert with_mutation < 1e-6
    assert without_mutation > 0.5


def test_custom_game_is_analyzed_and_learned():
    # Two tasks on the edge server take 6 s, which only phone 0 can improve on.
    output = run_example("custom_game.py").stdout
    assert re.findall("Equilibrium: (.*)", output) == ["phone edge edge"]
    assert int(re.search(r"(\d+)%", output)[1]) >= 80
    assert run_cli_json("analyze", "custom_game:game", cwd=EXAMPLES)["actions"] == [3, 3, 3]


def test_custom_environment_beats_random_choice():
    # At random, a packet avoids the jammer and both other sensors with probability (3/4)³.
    output = run_example("custom_environment.py").stdout
    assert int(re.search(r"(\d+)%", output)[1]) > 1.5 * 90 * 0.75**3


@pytest.mark.parametrize("game", ["prisoners-dilemma", "battle-of-the-sexes"])
def test_minimal_agent_converges(game):
    with start_partial_session(game, "--rounds", 3000) as (coordinator, address):
        run_example("minimal_agent.py", address, 0)
        result = read_result(coordinator)
    assert (result["converged"], result["bits"], result["dropped_frames"]) == (1, [4, 1], 0)


def test_minimal_agent_reports_rejection_and_unsupported_settings():
    with start_partial_session("stag-hunt", "--batch", 2) as (coordinator, address):
        assert "player 7" in run_example("minimal_agent.py", address, 7, expect=1).stderr
        assert "does not support" in run_example("minimal_agent.py", address, 0, expect=1).stderr
        assert coordinator.wait() == 1


def test_minimal_agent_imports_only_msgpack_and_zmq():
    source = (EXAMPLES / "minimal_agent.py").read_text()
    modules = set(re.findall(r"^(?:import|from) (\w+)", source, re.MULTILINE))
    assert modules - sys.stdlib_module_names == {"msgpack", "zmq"}


def test_device_loop_overrides_its_learner_and_counts_losses():
    settings = ["prisoners-dilemma", "--rounds", 2000, "--loss", 0.2, "--trace"]
    with start_partial_session(*settings) as (coordinator, address):
        output = run_example("device_loop.py", address, 0).stdout
        result = read_result(coordinator)
    assert [profile[0] for profile in result["actions"][:20]] == [0, 1] * 10
    match = re.fullmatch(r"Received (\d+) of 2000 payoffs.\nFinal action: 1\n", output)
    assert int(match[1]) == pytest.approx(1600, abs=90)  # five standard deviations


def test_planned_bit_width_reaches_the_target(tmp_path):
    output = run_example("plan_bit_width.py", cwd=tmp_path).stdout
    values = dict(re.findall(r"^(\w[^:\n]*): (\S+)", output, re.MULTILINE))
    bits = float(values["Bits per device and slot"])
    assert bits < int(values["Bits that Theorem 1 requires"])
    assert 0 < int(values["Payload rate"].replace(",", "")) <= bits * 20 * 1000
    assert re.findall(r"(\d+)% lost: \d+% converge", output) == ["30", "60", "90"]

    # `simulate` plays the same experiment as the suggested `ftql run`.
    _, command, *arguments = shlex.split(output.splitlines()[-1])
    result = invoke_cli_json("simulate", *arguments)
    assert (command, set(result["bits"])) == ("run", {bits})
    assert result["converged"] >= 0.9
    assert values["Converged replicas"] == f"{result['converged']:.0%}"


def test_network_is_sized_from_a_trace(tmp_path):
    output = run_example("size_from_trace.py", cwd=tmp_path).stdout
    values = dict(re.findall(r"^(\w[^:\n]*): (\S+)", output, re.MULTILINE))
    # Three channels deliver about 92%. With 4 devices, two share one and lose a quarter of that,
    # so the best mean is 80%. With 5 devices it is 74%, below the required 75%.
    assert values["Devices supported"] == "4"
    assert float(values["Downlink messages per second"]) < 100
    result = invoke_cli_json("simulate", *shlex.split(output.splitlines()[-1])[2:])
    assert result["efficiency"] >= 0.85
    assert values["Efficiency"] == f"{result['efficiency']:.1%}"
