"""Moves a ledger from SQLite to PostgreSQL. At no moment can both send.

The copy is one transaction. The old file is retired before that commits, so a crash between the two leaves neither
in use, and the same command then starts again.
"""

import os
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import psycopg
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.db import connection

from ledger.errors import NotPossible
from smsguard import environment, startup
from smsguard.copies import tables
from smsguard.copies.tables import Target
from smsguard.database_guard import APPLICATION_TABLES, LEDGER_TABLES, MOVED_TABLE
from smsguard.database_settings import POSTGRESQL


def to_postgresql(url: str, say: Callable[[str], None]) -> None:
    if connection.vendor != "sqlite":
        raise NotPossible("This ledger is on PostgreSQL already. Run `move` with the settings of the SQLite one.")
    if environment.parse_database_url(url, "POSTGRES_URL")["ENGINE"] != POSTGRESQL:
        raise NotPossible("POSTGRES_URL must start with postgres://.")
    try:
        with closing(
            psycopg.connect(url, connect_timeout=10, client_encoding="utf8", prepare_threshold=None)
        ) as target:
            destination = f"the PostgreSQL database {target.info.dbname} at {target.info.host}:{target.info.port}"
            was_retired = _check_source(destination)
            if was_retired and _table_in_the_way(target):
                raise NotPossible(f"This ledger has moved to {destination} already. Set SMSGUARD_DATABASE_URL to it.")
            _check_empty(target)
            target.rollback()
            if not was_retired:
                startup.migrate()
            _make_tables(url)
            with _stopped_source() as source:
                _copy(source, target, say)
                _retire(source, destination)
                target.commit()
    except (psycopg.Error, sqlite3.Error) as error:
        # Later lines can quote a row.
        cause = str(error).splitlines()[0]
        raise NotPossible(
            f"The move did not finish, and nothing is lost: {cause}\nMend that, and run it again."
        ) from None


@contextmanager
def _stopped_source() -> Iterator[sqlite3.Connection]:
    """Keep the file to ourselves. SQLite allows that only while no other process has it open."""
    connection.close()
    with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=1, isolation_level=None)) as source:
        try:
            source.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        except sqlite3.OperationalError:
            raise NotPossible("The ledger is in use. Stop every smsguard server and worker first.") from None
        yield source


def _check_source(destination: str) -> bool:
    """Refuse a file that cannot be moved there, and say whether an earlier move has retired it."""
    with _stopped_source() as source:
        present = {name for (name,) in source.execute("SELECT name FROM sqlite_master")}
        if not LEDGER_TABLES.issubset(present):
            raise NotPossible(f"There is no ledger in {connection.settings_dict['NAME']}. Use the server's settings.")
        if MOVED_TABLE not in present:
            return False
        [earlier] = source.execute(f"SELECT destination FROM {MOVED_TABLE}").fetchone()
    if earlier != destination:
        raise NotPossible(f"This ledger has moved to {earlier}. A second copy could send the same texts again.")
    return True


def _check_empty(target: Target) -> None:
    table = _table_in_the_way(target)
    if table:
        raise NotPossible(f"The database {target.info.dbname} is not empty: see its table {table}. Nothing was moved.")


def _table_in_the_way(target: Target) -> str | None:
    """Our own tables are not in the way while they have no rows, as a move that was cut short leaves them."""
    filled_by_migrating = {"django_migrations", ContentType._meta.db_table, Permission._meta.db_table}
    present = {name for (name,) in target.execute(APPLICATION_TABLES)} - filled_by_migrating
    ours = {model._meta.db_table for model in tables.models()}
    for name in sorted(present):
        if name not in ours or target.execute(f'SELECT FROM "{name}" LIMIT 1').rowcount:
            return str(name)
    return None


def _make_tables(url: str) -> None:
    """In a process of its own, because a migration may use Django's default database."""
    command = [sys.executable, "-m", "smsguard", "migrate", "--skip-checks", "--verbosity=0"]
    migrating = subprocess.run(command, env=os.environ | {"SMSGUARD_DATABASE_URL": url}, capture_output=True, text=True)
    if migrating.returncode:
        cause = "\n".join(migrating.stderr.splitlines()[-3:])
        raise NotPossible(f"The tables could not be made, so nothing was moved:\n{cause}")


def _copy(source: sqlite3.Connection, target: Target, say: Callable[[str], None]) -> None:
    # SQLite's times have no zone. A limit that the server sets for statements is not meant for these.
    target.execute("SET LOCAL TIME ZONE 'UTC'; SET LOCAL statement_timeout = 0")
    target.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    every_table = ", ".join(f'"{model._meta.db_table}"' for model in tables.models())
    target.execute(f"LOCK TABLE {every_table}")
    _check_empty(target)
    target.execute(f"TRUNCATE {every_table}")
    with tables.without_indexes(target):
        for model in tables.models():
            tables.copy(model, source, target)
        say("Copied the rows. Building indexes, then comparing every row.")
    rows = {model: tables.compare(model, source, target) for model in tables.models()}
    target.execute(f"ANALYZE {every_table}")
    say(f"All {sum(rows.values()):,} rows of {len(rows)} tables are the same in both.")


def _retire(source: sqlite3.Connection, destination: str) -> None:
    """The table makes smsguard refuse the file by name. The triggers also stop a process that does not look for it."""
    source.execute("BEGIN")
    source.execute(f"CREATE TABLE IF NOT EXISTS {MOVED_TABLE} AS SELECT ? AS destination", [destination])
    for model in tables.models():
        for action in ("INSERT", "UPDATE", "DELETE"):
            table = model._meta.db_table
            source.execute(
                f'CREATE TRIGGER IF NOT EXISTS "moved_{action}_{table}" BEFORE {action} ON "{table}" '
                "BEGIN SELECT RAISE(ABORT, 'This ledger has moved to PostgreSQL.'); END"
            )
    source.execute("COMMIT")
