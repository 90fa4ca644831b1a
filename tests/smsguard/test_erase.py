import io

import pytest
from django.core.management import CommandError, call_command

from tests.support.caller import NUMBER, stored


def test_erase_asks_first(caller, monkeypatch, capsys):
    answer = caller.send()
    monkeypatch.setattr("sys.stdin", io.StringIO("\nyes\n"))

    with pytest.raises(CommandError, match="Nothing was erased"):
        call_command("erase", NUMBER)
    assert stored(answer).recipient == NUMBER
    assert "has 1 message" in capsys.readouterr().out

    call_command("erase", NUMBER)
    assert stored(answer).recipient == ""


def test_erase_runs_unattended_and_names_a_bad_number(processes, caller):
    caller.send()

    bad, good = processes.run("erase", "12", "--yes"), processes.run("erase", "+1 415 555 0142", "--yes")

    assert (bad.returncode, len(bad.stderr.splitlines())) == (2, 1)
    assert good.stdout.startswith("Erased 1 message")
