"""Our database backend, against a real PostgreSQL behind a relay or a pooler."""

import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import psycopg
import pytest
from django.db import InternalError, OperationalError, connection

from smsguard.postgresql import base, session
from smsguard.postgresql.session import hurrying
from tests.crash.pooler import Pooler
from tests.crash.relay import Relay
from tests.support.processes import database_url, eventually

LOCK = "SELECT pg_advisory_xact_lock(1)"


@pytest.fixture(params=["direct", "pooler"])
def relay(request, db, monkeypatch):
    monkeypatch.setattr(session, "ASK_AFTER", 0.2)
    with ExitStack() as stack:
        url = stack.enter_context(Pooler(database_url())).url if request.param == "pooler" else database_url()
        yield stack.enter_context(Relay(url))


@pytest.fixture
def connect(relay, monkeypatch):
    monkeypatch.setattr(base, "_pools", {})

    def new(**settings):
        address = {"HOST": "127.0.0.1", "PORT": urlsplit(relay.url).port}
        wrapper = base.DatabaseWrapper(connection.settings_dict | address | settings)
        wrapper.ensure_connection()
        return wrapper

    return new


@pytest.fixture
def other(db):
    with psycopg.connect(database_url()) as direct:
        yield direct


def ask(wrapper, sql="SELECT 1"):
    with wrapper.cursor() as cursor:
        return cursor.execute(sql).fetchone()[0]


def waiters():
    return ask(
        connection,
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'",
    )


def test_statements_are_prepared_only_without_a_pooler(connect, request):
    assert (connect().connection.prepare_threshold is None) == (request.node.callspec.id == "pooler")


def test_a_long_statement_finishes(connect):
    with hurrying():
        assert ask(connect(), "SELECT 7 FROM pg_sleep(1)") == 7


def test_a_statement_that_runs_without_end_is_given_up_in_a_hurry(connect, monkeypatch):
    monkeypatch.setattr(session, "LONGEST_IN_A_HURRY", 0.5)
    with hurrying(), pytest.raises(OperationalError, match="ran for"):
        ask(connect(), "SELECT pg_sleep(100)")


@pytest.mark.parametrize("new_connections_work", [True, False])
def test_a_silent_connection_is_given_up_and_its_locks_are_freed(connect, relay, other, new_connections_work):
    silent = connect()
    silent.set_autocommit(False)
    ask(silent, LOCK)
    relay.fall_silent()
    if new_connections_work:
        relay.fail_over()

    with hurrying(), pytest.raises(OperationalError, match="stopped answering"):
        ask(silent)
    relay.fail_over()

    assert ask(connect()) == 1
    eventually(lambda: other.execute("SELECT pg_try_advisory_xact_lock(1)").fetchone()[0])


def test_a_lock_is_waited_out_unless_the_process_is_in_a_hurry(connect, other):
    other.execute(LOCK)
    with hurrying(), pytest.raises(OperationalError, match="for a lock"):
        ask(connect(), LOCK)
    patient = connect()
    eventually(lambda: not waiters())

    with ThreadPoolExecutor() as pool:
        pool.submit(other.execute, "SELECT pg_sleep(1); COMMIT")
        assert ask(patient, f"SELECT 7 FROM ({LOCK}) locked") == 7


def test_a_cursor_reads_every_row(connect):
    reader, bystander = connect(), connect()
    bystander.set_autocommit(False)
    with reader.chunked_cursor() as cursor:
        cursor.execute("SELECT generate_series(1, 4)")
        first = cursor.fetchmany(2)
        # Behind a pooler this takes the backend that the reader has just used.
        ask(bystander)

        assert first + cursor.fetchmany(2) == [(1,), (2,), (3,), (4,)]


@pytest.mark.parametrize("trouble", ["cut", "silent"])
def test_the_pool_hands_out_no_stale_connection(connect, relay, trouble):
    for wrapper in [connect(POOL_SIZE=3) for _ in range(3)]:
        wrapper.close()
    relay.cut() if trouble == "cut" else relay.fall_silent()
    relay.fail_over()

    assert [ask(wrapper) for wrapper in [connect(POOL_SIZE=3) for _ in range(3)]] == [1, 1, 1]


def test_the_pool_is_bounded_and_takes_back_what_a_thread_forgot(connect, monkeypatch):
    monkeypatch.setattr("smsguard.postgresql.pool.LONGEST_WAIT", 0.1)
    holder = connect(POOL_SIZE=1)
    name = holder.connection.name
    with pytest.raises(OperationalError, match="came free"):
        connect(POOL_SIZE=1)

    del holder
    gc.collect()

    assert connect(POOL_SIZE=1).connection.name == name


def test_a_connection_that_was_refused_a_write_is_not_kept(connect):
    wrapper = connect(POOL_SIZE=1)
    with pytest.raises(InternalError), wrapper.cursor() as cursor:
        cursor.execute(
            "BEGIN; SET default_transaction_read_only = on; SET TRANSACTION READ ONLY; DELETE FROM ledger_job"
        )

    assert wrapper.connection.closed
    wrapper.close()
    assert ask(wrapper, "SHOW transaction_read_only") == "off"


def test_a_session_shadows_nothing_of_psycopgs_but_its_wait():
    """An attribute named `read_only`, for one, would make every transaction override the server's read-only mode."""
    own = {name for name in vars(session.Session) if not name.startswith("__")}

    assert own & set(dir(psycopg.Connection)) == {"wait"}
