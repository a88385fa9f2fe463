"""The terminal text of `ftql analyze` for three or more players."""

from helpers.cli import invoke_cli


def test_traced_equilibrium_is_shown_with_its_nash_conv():
    output = " ".join(invoke_cli("analyze", "jordan").stdout.split())
    assert "Mixed equilibrium H 0.5, T 0.5 against H 0.5, T 0.5 against H 0.5, T 0.5" in output
    assert "one of possibly several, found by logit tracing; NashConv 0 " in output
    assert "Skipped" not in output
