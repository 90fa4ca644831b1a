"""A SQLite ledger moves to a scratch database on the tests' PostgreSQL server."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import psycopg
import pytest
from django.contrib.auth.hashers import check_password

from ledger.errors import NotPossible
from ledger.models import Agent
from smsguard.copies import tables
from tests.support.caller import request
from tests.support.databases import SQLiteFile, empty_postgresql
from tests.support.processes import Processes, database_url
from tests.upgrade.old_ledger import RECORDED

INSTALL = "import django; django.setup(); from tests.upgrade import old_ledger; old_ledger.install()"
SETTINGS = """
[agents.billing]
sandbox = true
daily_spend = 12.10
quiet_start = "03:00"
quiet_end = "03:01"
urgent_purposes = ["escalation"]
"""
AWKWARD = "Tab\there, a line\nbreak, \\N and \\. ☃"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The recorded ledger of 0.1.0, upgraded, with a new user and agent. Gives its file, their password and key."""
    folder = tmp_path_factory.mktemp("original")
    ledger = SQLiteFile(folder / "ledger.sqlite3")
    (folder / "agents.toml").write_text(SETTINGS)
    with Processes(folder, {"DATABASE_URL": ledger.url, "DJANGO_SETTINGS_MODULE": "smsguard.settings"}) as processes:
        subprocess.run([sys.executable, "-c", INSTALL], env=processes.environment, check=True)
        assert processes.run("config", "apply", "agents.toml").returncode == 0
        password = processes.run("user", "add", "grace", "--role", "support").stdout.strip()
        key = processes.run("agent", "key", "billing").stdout.strip()
    ledger.run("PRAGMA wal_checkpoint(TRUNCATE)")
    return ledger.path, password, key


@pytest.fixture
def old(original, processes, tmp_path):
    ledger = SQLiteFile(shutil.copy(original[0], tmp_path / "ledger.sqlite3"))
    processes.environment["DATABASE_URL"] = ledger.url
    return ledger


@pytest.fixture
def new(db):
    with empty_postgresql(database_url()) as database:
        yield database


def send(server, key, **fields):
    headers = {"Authorization": f"Bearer {key}"}
    return httpx.post(f"{server.url}/v1/sms/send", json=request(**fields), headers=headers, timeout=60).json()


def counts(database):
    return {
        model._meta.db_table: database.run(f"SELECT count(*) FROM {model._meta.db_table}") for model in tables.models()
    }


def test_keys_dedupe_and_logins_survive_and_the_old_file_sends_no_more(processes, original, old, new):
    _, password, key = original
    server = processes.serve("--no-worker")
    first = send(server, key, purpose="escalation", text=AWKWARD)
    assert "Stop every smsguard server" in processes.run("move", new.url).stderr
    server.stop()

    moved = processes.run("move", new.url)

    assert (moved.returncode, moved.stderr) == (0, "")
    assert counts(new) == counts(old)
    assert len(new.run("SELECT id FROM ledger_message")) > len(RECORDED["tables"]["ledger_message"])
    assert check_password(password, new.run("SELECT password FROM auth_user WHERE username = 'grace'")[0][0])
    assert_same_indexes_and_constraints(new)
    server = processes.serve("--no-worker", SMSGUARD_DATABASE_URL=new.url)
    repeat, another = send(server, key, purpose="escalation"), send(server, key, purpose="escalation", run_id="next")
    assert (repeat["status"], repeat["id"], another["status"]) == ("already_sent", first["id"], "sent")
    assert new.run(f"SELECT text FROM ledger_message WHERE id = '{first['id']}'") == [(AWKWARD,)]
    assert processes.run("user", "add", "next", "--role", "support", SMSGUARD_DATABASE_URL=new.url).returncode == 0
    refused = processes.run("serve", "--port", 0)
    assert (refused.returncode, "has moved to the PostgreSQL database" in refused.stderr) == (2, True)
    with pytest.raises(sqlite3.IntegrityError, match="moved"):
        old.run("UPDATE ledger_tally SET held = 0")
    assert "already" in processes.run("move", new.url).stderr


def assert_same_indexes_and_constraints(database):
    query = """SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' UNION ALL
        SELECT conname || condeferred FROM pg_constraint WHERE connamespace = 'public'::regnamespace ORDER BY 1"""
    assert database.run(query) == type(database)(database_url()).run(query)


def test_a_database_that_is_not_empty_is_left_alone(processes, old, new, add_agent):
    new.run("CREATE TABLE orders (id integer)")
    add_agent("ours")

    for url in (new.url, database_url()):
        refused = processes.run("move", url)
        assert (refused.returncode, "is not empty" in refused.stderr) == (2, True)

    assert (new.tables(), Agent.objects.get().name) == ({"orders"}, "ours")
    assert "billing" in processes.run("agent", "list").stdout


def test_a_move_that_fails_loses_nothing_and_can_be_run_again(processes, old, new):
    old.run("UPDATE ledger_agent SET name = hex(zeroblob(200)) WHERE name = 'billing'")

    failed = processes.run("move", new.url)

    assert (failed.returncode, "too long" in failed.stderr) == (2, True)
    assert new.run("SELECT FROM ledger_message") == []
    old.run("UPDATE ledger_agent SET name = 'billing' WHERE length(name) = 400")
    assert processes.run("move", new.url).returncode == 0

    # As if the last commit had been lost: the file is retired, and the database has no rows.
    new.run(f"TRUNCATE {', '.join(model._meta.db_table for model in tables.models())}")
    with empty_postgresql(database_url()) as another:
        assert "A second copy" in processes.run("move", another.url).stderr
    assert processes.run("move", new.url).returncode == 0
    assert counts(new) == counts(old)


@pytest.mark.parametrize(
    "damage", ["UPDATE ledger_agent SET daily_spend = 12.11", "DELETE FROM ledger_agent WHERE name = 'billing'"]
)
def test_the_comparison_notices_a_changed_value_and_a_missing_row(original, db, damage):
    with closing(sqlite3.connect(original[0])) as source, closing(psycopg.connect(database_url())) as target:
        target.execute("SET LOCAL TIME ZONE 'UTC'")
        tables.copy(Agent, source, target)
        assert tables.compare(Agent, source, target) == len(RECORDED["tables"]["ledger_agent"]) + 1
        target.execute(damage)

        with pytest.raises(NotPossible, match="ledger_agent"):
            tables.compare(Agent, source, target)
