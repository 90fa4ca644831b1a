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


def test_erase_asks_whose_user_is_meant(add_agent):
    pushes = {}
    for name in ("shop", "bank"):
        tester = add_agent(name, sandbox=True)
        tester.register("phone", "token", user_id="42")
        pushes[name] = tester.push(user_id="42")

    with pytest.raises(CommandError, match=r"bank, shop.*--agent NAME"):
        call_command("erase", "42", "--push", "--yes")
    call_command("erase", "42", "--push", "--yes", "--agent", "shop")

    assert [stored(push).recipient for push in pushes.values()] == ["", "42"]
