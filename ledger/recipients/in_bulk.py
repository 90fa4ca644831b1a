"""Passes many strings to the database as one JSON parameter. The ORM spends more on each than the database does."""

from collections.abc import Iterable, Mapping

import orjson
from django.db import connection
from django.db.models import Model
from django.db.models.expressions import RawSQL


def among(values: Iterable[str]) -> RawSQL:
    """Return the values as the right-hand side of an `__in` look-up."""
    elements = "json_each" if connection.vendor == "sqlite" else "json_array_elements_text"
    return RawSQL(f"SELECT value FROM {elements}(%s)", [orjson.dumps(list(values)).decode()])


def insert_copies(row: Model, pairs: Mapping[str, str], *columns: str, on_conflict: str = "") -> None:
    """Insert a copy of `row` for each pair, in order. The first column gets the key, and any second the value."""
    shared = [field for field in row._meta.concrete_fields if not field.primary_key and field.column not in columns]
    names = ", ".join(f'"{name}"' for name in [*columns, *(field.column for field in shared)])
    values = ", ".join(["key", "value"][: len(columns)] + ["%s"] * len(shared))
    each = "json_each" if connection.vendor == "sqlite" else "json_each_text"
    parameters = [field.get_db_prep_save(field.pre_save(row, add=True), connection) for field in shared]
    with connection.cursor() as cursor:
        # Without a WHERE, SQLite would take ON CONFLICT for the ON of a join.
        cursor.execute(
            f"INSERT INTO {row._meta.db_table} ({names}) SELECT {values} FROM {each}(%s) WHERE true {on_conflict}",
            [*parameters, orjson.dumps(pairs).decode()],
        )
