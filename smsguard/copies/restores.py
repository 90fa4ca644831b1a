"""Notices that the ledger has been restored from a backup, whose waiting messages may have gone out since."""

import logging
import sqlite3

from django.db import connection

from ledger.actions import pause
from ledger.models import Event, Installation

logger = logging.getLogger(__name__)

# In the header of a SQLite backup, as its `user_version`. A live ledger has 0.
_A_BACKUP = 1
_WHY = "The ledger was restored from a backup. Messages that wait in it may have gone out since."


def mark(backup: sqlite3.Connection) -> None:
    backup.execute(f"PRAGMA user_version = {_A_BACKUP}")


def pause_if_restored() -> None:
    """Pause all sending, once. The sign is removed only afterwards, so a crash in between misses nothing."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            if cursor.execute("PRAGMA user_version").fetchone()[0] == _A_BACKUP:
                _pause()
                cursor.execute("PRAGMA user_version = 0")
            return
        # pg_restore makes each table anew. A standby, point-in-time recovery and pg_upgrade keep its id.
        [table_oid] = cursor.execute("SELECT %s::regclass::oid::bigint", [Installation._meta.db_table]).fetchone()
    installation = Installation.objects.first()
    if installation and installation.table_oid != table_oid:
        if installation.table_oid:
            _pause()
        Installation.objects.update(table_oid=table_oid)


def _pause() -> None:
    pause.set_paused(None, paused=True, by=Event.BY_SMSGUARD, note=_WHY)
    logger.warning("paused_after_restore", extra={"ids": {"why": _WHY}})
