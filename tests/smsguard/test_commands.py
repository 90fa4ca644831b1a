import io
import re
from importlib.metadata import version

import pytest
from django.core.management import CommandError, call_command, get_commands
from django.db import connection

from ledger.models import Agent, ApiKey
from tests.support.caller import Caller, request
from tests.support.processes import free_port


def run(*arguments):
    output = io.StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue()


def test_agent_add_works_before_any_server_has_run_and_prints_only_the_key(processes, tmp_path):
    (tmp_path / ".env").write_bytes(f'\ufeffexport DATABASE_URL="sqlite:///{tmp_path}/new.db"\r\n'.encode())
    del processes.environment["DATABASE_URL"]
    result = processes.run("agent", "add", "support-bot", SMSGUARD_ENV_FILE=".env")

    assert (result.returncode, result.stderr, len(result.stdout.split())) == (0, "", 1)
    assert result.stdout.startswith("sg_live_")
    assert b"support-bot" in b"".join(path.read_bytes() for path in tmp_path.glob("new.db*"))


@pytest.mark.parametrize(
    "command", ["pause", "erase +14155550142 --yes", "opt-outs import list.csv", "config export", "reconcile", "rekey"]
)
def test_a_command_with_the_wrong_settings_does_not_start_a_ledger_and_report_success(processes, tmp_path, command):
    (tmp_path / "list.csv").write_text("phone\n+14155550142\n")

    result = processes.run(*command.split(), DATABASE_URL=f"sqlite:///{tmp_path}/other.db")

    assert (result.returncode, result.stdout) == (2, "")
    assert f"no ledger in {tmp_path}/other.db" in result.stderr


@pytest.mark.parametrize("command", ["pause", "backup copy", "agent add bot"])
def test_a_bad_option_in_the_database_url_is_named_in_one_line(processes, command):
    result = processes.run(*command.split(), DATABASE_URL=f"postgres://ada@127.0.0.1:{free_port()}/ledger?nonsense=1")

    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "DATABASE_URL has a bad option" in result.stderr


def test_help_lists_our_commands_and_neither_it_nor_the_version_needs_settings(processes):
    listed = re.findall(r"^  ([\w-]+)", processes.run("--help", DATABASE_URL="nonsense").stdout, re.MULTILINE)

    assert {*listed, "migrate"} == {name for name, app in get_commands().items() if app == "smsguard"}
    assert processes.run("--version", DATABASE_URL="nonsense").stdout == f"smsguard {version('smsguard')}\n"


def test_a_command_does_not_load_the_console(processes):
    imported = processes.run("agent", "list", PYTHONPROFILEIMPORTTIME="1").stderr

    assert ("ledger.actions.agents" in imported, "ledger.admin" in imported) == (True, False)


def test_loading_every_page_does_not_load_single_sign_on(processes):
    imported = processes.run("check", "--tag", "urls", PYTHONPROFILEIMPORTTIME="1").stderr

    assert [name in imported for name in ("ledger.admin.logins", "authlib", "segno")] == [True, False, False]


def test_keys_are_stored_hashed_and_can_be_rotated(db):
    first = run("agent", "add", "bot", "--test", "--budget", "2").strip()
    second = run("agent", "key", "bot").strip()
    run("agent", "revoke", "bot", first)
    agent = Agent.objects.get()

    assert Caller(agent, first).post("/v1/sms/send", request()).status_code == 401
    assert Caller(agent, second).send()["budget"]["limit"] == 2
    assert run("agent", "list") == f"bot\ttest\t{second[:16]}\n"
    assert second not in str(list(ApiKey.objects.values()))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("agent", "add", "bot"), "already"),
        (("agent", "add", "b", "--budget", "-1"), "budget"),
        (("pause", "x"), "no agent"),
    ],
)
def test_a_refusal_names_its_cause(add_agent, arguments, cause):
    add_agent("bot")

    with pytest.raises(CommandError, match=cause):
        run(*arguments)


@pytest.mark.parametrize("subject", [[], ["bot"]])
def test_pause_and_resume(add_agent, subject):
    caller = add_agent("bot", sandbox=True)
    assert str(connection.settings_dict["NAME"]) in run("pause", *subject, "--why", "An incident")
    assert caller.send_another()["status"] == "queued"

    run("resume", *subject)
    assert caller.send_another()["status"] == "sent"
