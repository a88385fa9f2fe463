"""The command that a plan prints repeats its answer over sockets."""

import shlex

import ftql
from helpers.cli import invoke_cli, run_cli_json


def test_printed_command_has_the_digest_of_the_chosen_width(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    filename = "it's $a game.csv"
    (tmp_path / filename).write_text("-1,-2\n-3,-4\n")
    printed = invoke_cli(
        *("plan", filename, "-g", "payoffs=common", "--range", "-5,0"),
        *("--init", "0.6,0.4;0.5,0.5", "--learner", "ftql,exp3", "-l", "1:rate=2,0.5"),
        *("--loss", 0.1, "--rounds", 400, "--replicas", 5, "--target", 0.2, "--out", "plan"),
    )
    plan = ftql.Plan.load("plan")
    assert printed.stdout.splitlines()[-1] == plan.command
    program, *arguments = shlex.split(plan.command)
    assert (program, arguments[0]) == ("ftql", "run")
    assert run_cli_json(*arguments)["digest"] == plan.chosen_width.digest


def test_command_below_one_bit_confirms_the_answer():
    plan = ftql.plan("prisoners-dilemma", target=0.9, rounds=2000, replicas=16)
    result = run_cli_json(*shlex.split(plan.command)[1:])
    assert result["wire"]["per_active_round"]["payload_bits"] <= plan.bits < 1
    assert (result["digest"], result["converged"] >= 0.9) == (plan.chosen_width.digest, True)
