"""An agent that sleeps through the end of a run learns that it is over."""

import signal

ARGUMENTS = ["--rounds", 300, "--period", 2, "--deadline", 1, "--out", "run"]


def test_suspended_and_disconnected_agents_exit_successfully(
    start_coordinator, start_agent, game_path, tmp_path
):
    coordinator = start_coordinator(game_path, *ARGUMENTS)
    _, suspended, disconnected = (start_agent(coordinator.address, player) for player in range(3))
    coordinator.wait_for_round(tmp_path / "run", 0)
    suspended.send_signal(signal.SIGSTOP)
    disconnected.kill()
    coordinator.wait_for_line("listening up to 10 s for agents that were asleep")
    assert (tmp_path / "run" / "result.json").exists()

    start_agent(coordinator.address, 2).wait_for_exit()
    coordinator.send_signal(signal.SIGINT)
    assert coordinator.read_result()["missed_rounds"][2] > 0
    suspended.send_signal(signal.SIGCONT)
    suspended.wait_for_exit()
