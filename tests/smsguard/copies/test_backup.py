import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import httpx
import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from smsguard.copies import backup
from tests.support.caller import number, request
from tests.support.databases import SQLiteFile, empty_database
from tests.support.processes import eventually


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups"


def restore(file, empty):
    if connection.vendor == "sqlite":
        return SQLiteFile(file)
    subprocess.run(["pg_restore", f"--dbname={empty.url}", file], check=True)
    return empty


def test_a_backup_taken_while_sending_is_whole_private_and_of_one_moment(processes, add_agent, folder, tmp_path):
    caller = add_agent("bot", sandbox=True, run_budget=10**6, daily_limit=10**6, recipient_limit=10**6)
    caller.send()
    with ThreadPoolExecutor(1) as pool:
        backing_up = pool.submit(processes.run, "backup", folder / "ledger")
        while not backing_up.done():
            caller.send_another()

    assert (backing_up.result().returncode, backing_up.result().stderr) == (0, "")
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {"ledger": 0o600}
    with empty_database(tmp_path) as empty:
        restored = restore(folder / "ledger", empty)
        [(messages,)] = restored.run("SELECT count(*) FROM ledger_message")
        assert messages > 0
        assert restored.run("SELECT count(*) FROM ledger_attempt") == [(messages,)]
        assert processes.run("agent", "list", DATABASE_URL=restored.url).stdout.startswith("bot\t")


def test_a_restored_ledger_does_not_send_its_queue_again_until_it_is_resumed(
    processes, caller, infrai, folder, tmp_path
):
    processes.serve("--no-worker", **infrai.env).stop()
    caller.send(wait=False)
    processes.run("backup", folder / "ledger")
    original = processes.serve(**infrai.env)
    infrai.wait_for_calls(1)
    original.stop()

    with empty_database(tmp_path) as empty:
        settings = {"DATABASE_URL": restore(folder / "ledger", empty).url} | infrai.env
        server = processes.serve(**settings)
        eventually(lambda: httpx.get(f"{server.url}/healthz").json()["worker"] == "running")
        fresh = httpx.post(f"{server.url}/v1/sms/send", json=request(to=number(1)), headers=caller.headers).json()
        server.stop()
        assert (fresh["status"], len(infrai.calls), "restored from a backup" in server.output) == ("queued", 1, True)

        processes.run("resume", **settings)
        server = processes.serve(**settings)
        eventually(lambda: number(1) in [call.to for call in infrai.calls])
        server.stop()


def test_an_earlier_backup_is_replaced_only_on_request_and_only_by_a_whole_one(db, folder, monkeypatch):
    file = folder / "ledger"
    file.write_text("earlier")

    with pytest.raises(CommandError, match="--overwrite"):
        call_command("backup", file)
    with monkeypatch.context() as patch:
        patch.setattr(backup, "_flush", Mock(side_effect=OSError(28, "No space left on device")))
        with pytest.raises(CommandError, match="No space left"):
            call_command("backup", file, "--overwrite")

    assert [path.read_text() for path in folder.iterdir()] == ["earlier"]
    call_command("backup", file, "--overwrite")
    assert file.stat().st_size > 10_000


@pytest.mark.parametrize(("name", "cause"), [("missing/ledger", "No such file"), (".", "not a file")])
def test_a_place_that_cannot_take_it_is_named(db, folder, name, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("backup", folder / name, "--overwrite")


def test_wrong_settings_give_no_empty_backup_and_the_ledger_is_never_overwritten(processes, folder, tmp_path):
    other = SQLiteFile(tmp_path / "other.sqlite3")
    assert "no ledger" in processes.run("backup", folder / "ledger", DATABASE_URL=other.url).stderr
    assert list(folder.iterdir()) == []

    for table in ("agent", "tally", "installation"):
        other.run(f"CREATE TABLE ledger_{table} (id integer)")
    assert "the ledger itself" in processes.run("backup", other.path, "--overwrite", DATABASE_URL=other.url).stderr
