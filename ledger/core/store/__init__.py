"""The send path's SQL: a few prepared statements that read and write many rows at once.

An ORM query costs several times the CPU of a prepared statement, so the send path goes around it.
Sets of values travel as one JSON parameter, which keeps each statement's text constant.
"""

import threading

from django.db import DEFAULT_DB_ALIAS, connections

from ledger.core.store.base import StaleWrite, Standing, Store, Write
from ledger.core.store.postgresql import PostgreSQLStore, gave_up_on_a_lock
from ledger.core.store.sqlite import SQLiteStore
from ledger.core.store.tables import as_json, table

__all__ = ["StaleWrite", "Standing", "Store", "Write", "as_json", "connect", "gave_up_on_a_lock", "table"]

_this_thread = threading.local()


def connect() -> Store:
    """Return the store of this thread's connection."""
    connection = connections[DEFAULT_DB_ALIAS]
    connection.ensure_connection()
    store: Store | None = getattr(_this_thread, "store", None)
    if store is None or store.session is not connection.connection:
        store = _this_thread.store = (PostgreSQLStore if connection.vendor == "postgresql" else SQLiteStore)(connection)
    return store
