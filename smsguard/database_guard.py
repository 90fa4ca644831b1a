"""Refuses a database that is not this ledger's to write to, before any command or server can use it."""

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

# Several, because another project may well have an app named "ledger".
LEDGER_TABLES = frozenset({"ledger_agent", "ledger_tally", "ledger_installation"})
# `smsguard move` leaves this table in the old SQLite file. Its one row names the new database.
MOVED_TABLE = "smsguard_moved"

# Every table that an application made, in any schema: not PostgreSQL's own, and not an extension's.
APPLICATION_TABLES = """
    SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND nspname <> 'information_schema' AND nspname !~ '^pg_'
    AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e'
    )
"""

_accepted: set[str] = set()


def on_connect(connection: BaseDatabaseWrapper, **kwargs: object) -> None:
    """Check the database at a process's first connection, which Django's own commands cannot avoid either."""
    name = connection.settings_dict["NAME"]
    if connection.alias != DEFAULT_DB_ALIAS or name in _accepted:
        return
    try:
        _check(connection)
    except Exception:
        # Left open, it would be used again with no check.
        connection.close()
        raise
    if connection.vendor == "sqlite":
        _use_write_ahead_log(connection)
    _accepted.add(name)


def has_ledger(connection: BaseDatabaseWrapper) -> bool:
    return LEDGER_TABLES.issubset(connection.introspection.table_names())


def _check(connection: BaseDatabaseWrapper) -> None:
    """Another process may be setting this database up. It makes the ledger's tables first, so they are sought last."""
    migrated = bool(MigrationRecorder(connection).applied_migrations())
    everywhere = _tables_in_any_schema(connection) - {"django_migrations"}
    visible = set(connection.introspection.table_names())
    name = connection.settings_dict["NAME"]
    if MOVED_TABLE in visible:
        raise ImproperlyConfigured(
            f"the ledger in {name} has moved to {_new_home(connection)}. Set SMSGUARD_DATABASE_URL to that database."
        )
    if LEDGER_TABLES.issubset(visible):
        return
    if migrated or any(model._meta.db_table in visible for model in apps.get_models()):
        raise ImproperlyConfigured(
            f"the database {name} belongs to another Django project, which would share its logins with smsguard. "
            "Nothing was written. Set SMSGUARD_DATABASE_URL to a database of smsguard's own."
        )
    if everywhere and not settings.SMSGUARD_MAY_SHARE_DATABASE:
        raise ImproperlyConfigured(
            f"the database {name} has another application's tables, such as {min(everywhere)}, and none of smsguard's. "
            "Nothing was written. Set SMSGUARD_DATABASE_URL, which wins over DATABASE_URL, to a database of "
            "smsguard's own, or to this one if you mean to share it."
        )


def _use_write_ahead_log(connection: BaseDatabaseWrapper) -> None:
    """The file keeps this mode, so it is set only on one that is ours."""
    with connection.cursor() as cursor:
        if cursor.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            # Of two processes that change the mode at once, SQLite fails one instead of making it wait.
            with FileLock(f"{connection.settings_dict['NAME']}.lock"):
                cursor.execute("PRAGMA journal_mode=WAL")


def _tables_in_any_schema(connection: BaseDatabaseWrapper) -> set[str]:
    if connection.vendor == "sqlite":
        return set(connection.introspection.table_names())
    with connection.cursor() as cursor:
        cursor.execute(APPLICATION_TABLES)
        return {name for (name,) in cursor.fetchall()}


def _new_home(connection: BaseDatabaseWrapper) -> str:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT destination FROM {MOVED_TABLE}")
        return str(cursor.fetchone()[0])
