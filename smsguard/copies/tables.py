"""Copies a table from SQLite to PostgreSQL and compares the two, a few rows at a time."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache
from itertools import zip_longest
from typing import Any

import psycopg
from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, Model

from ledger.errors import NotPossible

Target = psycopg.Connection[Any]
Column = Field[Any, Any]

ROWS_AT_A_TIME = 2000
# How to read what SQLite stores for these types, to get the value that psycopg gives. Others are equal as they are.
_READERS: dict[str, Callable[[Any], object]] = {
    "DateTimeField": lambda stored: datetime.fromisoformat(stored).replace(tzinfo=UTC),
    "DateField": date.fromisoformat,
    "TimeField": time.fromisoformat,
    "DecimalField": lambda stored: Decimal(str(stored)),
    "JSONField": lambda stored: json.loads(str(stored)),
}
# Each foreign key and plain index of our tables, as the statement that drops it and the one that makes it.
_INDEXES = """
    SELECT 'DROP INDEX ' || indexrelid::regclass, pg_get_indexdef(indexrelid)
    FROM pg_index WHERE indrelid = ANY(%(tables)s::regclass[]) AND NOT indisunique AND indpred IS NULL
    UNION ALL
    SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname),
        format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE conrelid = ANY(%(tables)s::regclass[]) AND contype = 'f'
"""


@cache
def models() -> list[type[Model]]:
    """Return a model for every table that the migrations make, so that a new table is moved without a word here."""
    every = MigrationLoader(None).project_state().apps.get_models(include_auto_created=True)
    return [model for model in every if model._meta.managed and not model._meta.proxy]


@contextmanager
def without_indexes(target: Target) -> Iterator[None]:
    """Build indexes and check foreign keys once, afterwards, which is much faster than for each row."""
    statements = target.execute(_INDEXES, {"tables": [model._meta.db_table for model in models()]}).fetchall()
    for drop, _ in statements:
        target.execute(drop)
    yield
    for _, make in statements:
        target.execute(make)


def copy(model: type[Model], source: sqlite3.Connection, target: Target) -> None:
    """PostgreSQL reads each value in the form in which SQLite stores it."""
    table = model._meta.db_table
    names = ", ".join(f'"{column.column}"' for column in model._meta.local_concrete_fields)
    with target.cursor().copy(f'COPY "{table}" ({names}) FROM STDIN') as rows:
        for row in source.execute(f'SELECT {names} FROM "{table}"'):
            rows.write_row(row)
    # The highest id ever given, not the highest that is left, so that none is given twice.
    for (last_id,) in source.execute("SELECT seq FROM sqlite_sequence WHERE name = ? AND seq > 0", [table]):
        target.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, model._meta.pk.column, last_id])


def compare(model: type[Model], source: sqlite3.Connection, target: Target) -> int:
    """Read a table back from both databases, and return its number of rows if every value is the same."""
    table, columns = model._meta.db_table, model._meta.local_concrete_fields
    readers = [(place, _READERS[kind]) for place, kind in enumerate(map(_kind, columns)) if kind in _READERS]
    keys = model._meta.pk_fields
    old_rows = source.execute(_select(table, [_name(one) for one in columns], [_name(key) for key in keys]))
    count = 0
    with target.cursor("comparison") as new_rows:
        new_rows.itersize = ROWS_AT_A_TIME
        new_rows.execute(_select(table, [_as_in_sqlite(one) for one in columns], [_in_byte_order(key) for key in keys]))
        for count, (old, new) in enumerate(zip_longest(old_rows, new_rows), 1):
            if old is None or _read(old, readers) != new:
                raise NotPossible(f"Row {count:,} of {table} did not arrive as it was, so nothing was moved.")
    return count


def _read(stored: tuple[Any, ...], readers: list[tuple[int, Callable[[Any], object]]]) -> tuple[Any, ...]:
    row = list(stored)
    for place, read in readers:
        if row[place] is not None:
            row[place] = read(row[place])
    return tuple(row)


def _select(table: str, columns: list[str], order: list[str]) -> str:
    return f'SELECT {", ".join(columns)} FROM "{table}" AS stored ORDER BY {", ".join(order)}'


def _kind(column: Column) -> str:
    target: Column | None = getattr(column, "target_field", None)
    return _kind(target) if target else column.get_internal_type()


def _name(column: Column) -> str:
    return f'stored."{column.column}"'


def _as_in_sqlite(column: Column) -> str:
    """SQLite has a UUID as 32 digits. Making an object of each would take longer than all the rest."""
    return f"replace({_name(column)}::text, '-', '')" if _kind(column) == "UUIDField" else _name(column)


def _in_byte_order(key: Column) -> str:
    is_text = _kind(key) in ("CharField", "SlugField", "TextField")
    return f'{_name(key)} COLLATE "C"' if is_text else _name(key)
