"""The send path's SQL: a few prepared statements that read and write many rows at once.

An ORM query costs several times the CPU of a prepared statement, so this package alone bypasses it.
Sets of values travel as one JSON parameter, which keeps each statement's text constant.
"""

from django.db import DEFAULT_DB_ALIAS, connections

from ledger.core.store.base import Lane, StaleWrite, Standing, Store, table
from ledger.core.store.postgresql import PostgreSQLStore
from ledger.core.store.sqlite import SQLiteStore

__all__ = ["Lane", "StaleWrite", "Standing", "Store", "connect", "table"]


def connect() -> Store:
    connection = connections[DEFAULT_DB_ALIAS]
    connection.ensure_connection()
    return (PostgreSQLStore if connection.vendor == "postgresql" else SQLiteStore)(connection)
