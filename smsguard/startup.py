"""Brings the database up to date before anything uses it, however many processes start at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import ProgrammingError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from ledger import ids
from ledger.actions import sessions
from ledger.models import Installation
from smsguard import database_guard, environment
from smsguard.copies import restores
from smsguard.postgresql.locks import advisory_lock
from smsguard.processes import allow_many_sockets

_ADVISORY_LOCK = ids.short_digest("smsguard start-up")


@contextmanager
def exclusively() -> Iterator[None]:
    """Wait until no other process on this database is setting it up."""
    on_sqlite = connection.vendor == "sqlite"
    with FileLock(f"{connection.settings_dict['NAME']}.lock") if on_sqlite else advisory_lock(_ADVISORY_LOCK):
        yield


def connect() -> None:
    try:
        connection.ensure_connection()
    except ProgrammingError as error:
        raise ImproperlyConfigured(
            f"{environment.database_variable()} has a bad option: {str(error).strip()}."
        ) from None


def migrate() -> None:
    connect()
    with exclusively():
        if not is_up_to_date():
            call_command("migrate", verbosity=0, skip_checks=True)


def is_up_to_date() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def claim_database() -> None:
    """Make the ledger's tables before Django's, so that a set-up that is cut short is still known to be ours."""
    if not database_guard.has_ledger(connection):
        MigrationExecutor(connection).migrate([("ledger", "0001_initial")])


def prepare() -> None:
    """For a server or a worker, which must also agree with the others on this database."""
    # The adapters bring their HTTP clients, which other commands do not need.
    from ledger.providers import registry

    allow_many_sockets()
    registry.configured()
    migrate()
    digest = _secret_digest()
    installation, _ = Installation.objects.get_or_create(id=Installation.ID, defaults={"secret_digest": digest})
    if not installation.secret_digest:
        adopt_secret_key()
    elif installation.secret_digest != digest:
        raise ImproperlyConfigured(
            "this database was set up with another secret key. Set SMSGUARD_SECRET_KEY to the one that the "
            "other machines use, or run `smsguard rekey` to replace it for all of them."
        )
    restores.pause_if_restored()
    sessions.hold_to_settings()


def adopt_secret_key() -> None:
    Installation.objects.update_or_create(id=Installation.ID, defaults={"secret_digest": _secret_digest()})


def _secret_digest() -> str:
    return ids.digest("secret key", settings.SECRET_KEY).hex()
