import pytest

from hcrf_jobs.main import COMMANDS


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=" ".join)
def test_help_shows_no_value_for_a_flag(run, command):
    shown = run(*command, "--help").out
    assert "--help" in shown
    assert "<bool>" not in shown.lower()
